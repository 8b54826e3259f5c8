"""The scan and the floor's depth, on frames that show a floor.

A plane fitted to the sensor's depth stands in for the robot's description.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from clips import Remembering

from md2e_core import DepthEstimator, DepthStream
from md2e_core.data.ground import ground_plane
from md2e_core.data.readers import Source, list_samples
from md2e_core.data.sample import Truth
from md2e_core.evaluation.metrics import depth_errors
from md2e_core.evaluation.tables import table
from md2e_core.outputs.scan import BEARINGS, Scanner

WITHIN, WRONG, HEIGHTS, MIN_POINTS = 2.5, 0.25, (0.1, 1.0), 8
# A table top may be the lowest plane in view. These sources' cameras are never so near a floor.
LEAST_HEIGHT = defaultdict(lambda: 0.9, low=0.1, lingbot=0.1)


def mount_on(plane: np.ndarray) -> np.ndarray:
    up = -plane / np.linalg.norm(plane)
    ahead = np.array([0, 0, 1]) - up[2] * up
    ahead /= np.linalg.norm(ahead)
    mount = np.eye(4)
    mount[:3, :3], mount[2, 3] = (ahead, np.cross(up, ahead), up), 1 / np.linalg.norm(plane)
    return mount


def mismounted(mount: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One degree of pitch and one centimetre of height off."""
    pitch, lift = rng.choice([-1, 1], 2)
    wrong = mount.copy()
    wrong[:3, :3] = cv2.Rodrigues(np.array([0, math.radians(pitch), 0]))[0] @ mount[:3, :3]
    wrong[2, 3] += 0.01 * lift
    return wrong


def true_scan(truth: Truth, mount: np.ndarray) -> np.ndarray:
    """The nearest obstacle in each two of our bearings; NaN where the sensor saw nothing."""
    assert truth.camera is not None
    points = truth.camera.resized(*truth.depth.shape[::-1]).unproject(truth.depth).reshape(-1, 3)
    x, y, z = (points[np.isfinite(points[:, 2])] @ mount[:3, :3].T + mount[:3, 3]).T
    bins = np.rint(np.degrees(np.arctan2(y, x)) + 180).astype(int) % BEARINGS // 2
    ranges, scan = np.hypot(x, y), np.full(BEARINGS // 2, np.nan)
    least = round(MIN_POINTS * truth.depth.size / 640 / 480) + 1
    for number in np.flatnonzero(np.bincount(bins) > 20 * least):
        found = np.sort(ranges[(bins == number) & (z > HEIGHTS[0]) & (z < HEIGHTS[1])])
        scan[number] = found[least] if len(found) > least else np.inf
    return scan


def counts(
    estimator: DepthEstimator, truth: Truth, mount: np.ndarray, told: np.ndarray
) -> list[float]:
    frame = DepthStream(estimator).step(truth.rgb, 0, truth.camera, mount=told)
    ours = np.fmin(*Scanner()(frame).reshape(-1, 2).T)
    true = true_scan(truth, mount)
    obstacles, marks = true < WITHIN, (ours < WITHIN) & ~np.isnan(true)
    missed, false = obstacles & ~(ours < true + WRONG), marks & (ours < true - WRONG)
    near = np.where(truth.depth < 3, truth.depth, np.nan)
    error = depth_errors(frame.depth, near, "").get("abs_rel", math.nan)
    return [*(float(each.sum()) for each in (missed, obstacles, false, marks)), error]


def floored(data: Path, source: str) -> Iterator[tuple[Truth, np.ndarray]]:
    for sample in list_samples(Source(path=data, only=(source,))):
        plane = ground_plane(truth := sample.load())
        if plane is not None and (mount := mount_on(plane))[2, 3] > LEAST_HEIGHT[source]:
            yield truth, mount


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("validation", type=Path, help="a folder with an index.csv")
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    estimator, rng, results = Remembering(arguments.model), np.random.default_rng(0), {}
    for source in arguments.sources:
        if frames := list(floored(arguments.validation, source)):
            results[source] = np.array(
                [
                    [counts(estimator, t, m, told) for told in (m, mismounted(m, rng))]
                    for t, m in frames
                ]
            )
    results["all"] = np.concatenate(list(results.values()))
    rows = []
    for source, result in results.items():
        for name, part in zip(("exact", "1° and 1 cm off"), result.transpose(1, 0, 2), strict=True):
            missed, obstacles, false, marks = part[:, :4].sum(0)
            shares = missed / max(obstacles, 1), false / max(marks, 1)
            rows.append([source, len(part), name, *shares, np.nanmean(part[:, 4])])
    header = [
        "Source",
        "Frames",
        "Mounting",
        "Missed or too far",
        "False or too near",
        "AbsRel within 3 m",
    ]
    print(table(header, rows))


if __name__ == "__main__":
    main()
