"""What anchors and steadiness do for accuracy, and what they cost. All through `DepthStream`."""

import argparse
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
from clips import Clip, Remembering, drive_at_a_wall, read_clip
from simulated_anchors import landmarks, scan_line

from md2e_core import DepthEstimator, DepthFrame, DepthStream
from md2e_core.data.ground import ground_plane
from md2e_core.data.readers import Source, list_samples
from md2e_core.data.sample import Truth
from md2e_core.evaluation.metrics import depth_errors
from md2e_core.evaluation.tables import table
from md2e_core.picture.upright import turned, turned_camera


def _errors(frame: DepthFrame, truth: np.ndarray, source: str = "") -> tuple[float, float]:
    errors = depth_errors(frame.depth, truth, source)
    return errors["abs_rel"], errors["scale"]


def blurred_and_close(truth: Truth) -> Truth:
    """The middle half of the picture, out of focus."""
    assert truth.camera is not None
    rgb, depth = (
        a[len(a) // 4 : -len(a) // 4, a.shape[1] // 4 : -a.shape[1] // 4]
        for a in truth[:2]
        if isinstance(a, np.ndarray)
    )
    camera = truth.camera.cropped(
        truth.camera.width // 4, truth.camera.height // 4, *rgb.shape[1::-1]
    )
    return Truth(cv2.GaussianBlur(rgb, (0, 0), 4), depth, camera)


def anchor_row(estimator: DepthEstimator, truths: Iterable[Truth], source: str) -> list[object]:
    """Each picture by itself."""
    rng, rows = np.random.default_rng(0), []
    for rgb, truth, camera, _ in truths:
        assert camera is not None
        anchored = [(camera, *each(truth, camera, rng)) for each in (landmarks, scan_line)]
        cases = [(None, None, truth), (camera, None, truth), *anchored]
        rows.append(
            [
                _errors(DepthStream(estimator).step(rgb, 0, lens, points), rest, source)[0]
                for lens, points, rest in cases
            ]
        )
    return [source, *np.mean(rows, 0), np.max(rows, 0)[2]]


def height_row(estimator: DepthEstimator, truths: Iterable[Truth], source: str) -> list[object]:
    """The height is that above a plane fitted to the true depth."""
    rows = []
    for truth in truths:
        if (plane := ground_plane(truth)) is not None:
            streams = [
                DepthStream(estimator, camera_height=h) for h in (0, 1 / np.linalg.norm(plane))
            ]
            frames = (stream.step(truth.rgb, 0, truth.camera) for stream in streams)
            errors = [_errors(frame, truth.depth, source)[0] for frame in frames]
            rows.append([*errors, streams[1].anchor_status["floor"].state == "active"])
    alone, anchored, used = np.array(rows).T
    return [source, len(rows), alone.mean(), anchored.mean(), used.mean(), (anchored - alone).max()]


def steadiness_rows(estimator: DepthEstimator, clip: Clip, name: str) -> list[list[object]]:
    cases = ("single frames", "stream", "calibrated, single", "calibrated stream", "60 landmarks")
    streams, rng, rows = [DepthStream(estimator) for _ in cases], np.random.default_rng(0), []
    for (rgb, truth, camera, _), stamp in clip:
        assert camera is not None
        for single in streams[0], streams[2]:
            single.reset()
        points, rest = landmarks(truth, camera, rng)
        given = zip(
            streams, (None, None, camera, camera, camera), (*[None] * 4, points), strict=True
        )
        rows.append([_errors(s.step(rgb, stamp, lens, known), rest) for s, lens, known in given])
    errors, scales = np.transpose(rows)
    steps = 100 * np.abs(np.diff(np.log(scales)))
    return [
        [name, case, s.mean(), s.max(), e.mean()]
        for case, s, e in zip(cases, steps, errors, strict=True)
    ]


def turned_cameras(estimator: DepthEstimator, truths: Iterable[Truth]) -> str:
    worst = 0.0
    for rgb, _, camera, _ in truths:
        assert camera is not None
        upright = DepthStream(estimator).step(rgb, 0, camera).depth
        for degrees in (90, 180, 270):
            stream = DepthStream(estimator, rotation=degrees)
            frame = stream.step(turned(rgb, -degrees), 0, turned_camera(camera, -degrees))
            worst = max(worst, np.abs(turned(frame.depth, degrees) / upright - 1).mean())
    return f"A turned camera differs from an upright one by at most {worst:.2%}."


def cost(estimator: DepthEstimator, clip: Clip) -> str:
    rng, rows = np.random.default_rng(0), []
    steady, anchored = (DepthStream(estimator, network_rate=0, camera_height=h) for h in (0, 1.3))
    for (rgb, truth, camera, _), stamp in clip:
        assert camera is not None
        points = landmarks(truth, camera, rng)[0]
        calls: list[tuple[Callable[..., DepthFrame], tuple[object, ...]]] = [
            (estimator, (rgb, camera)),
            (steady.step, (rgb, stamp, camera)),
            (anchored.step, (rgb, stamp, camera, points)),
        ]
        rows.append([time.perf_counter()])
        for call, arguments in calls:
            _ = call(*arguments).depth
            rows[-1].append(time.perf_counter())
    alone, *others = 1000 * np.median(np.diff(rows), axis=0)
    return "Steadying adds {:.1f} ms, and {:.1f} with landmarks and the floor.".format(
        *others - alone
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("validation", type=Path, help="a folder with an index.csv")
    parser.add_argument("clips", type=Path, nargs="+", help="the same, with a timestamp column")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    estimator = Remembering(arguments.model)
    clips = {path.name: read_clip(path) for path in arguments.clips}
    first = next(iter(clips.values()))

    def truths(source: str) -> list[Truth]:
        samples = list_samples(Source(path=arguments.validation, only=(source,)))
        return [truth for sample in samples if (truth := sample.load()).camera]

    sets = {source: truths(source) for source in ("sunrgbd", "middlebury", "ddad", "low", "near")}
    sets |= {name: [truth for truth, _ in clip] for name, clip in clips.items()}
    sets["sunrgbd, blurred and close"] = [blurred_and_close(truth) for truth in sets["sunrgbd"]]
    header = ["AbsRel", "Picture", "Focal length", "Landmarks", "Scan line", "Landmarks, worst"]
    print(table(header, (anchor_row(estimator, t, name) for name, t in sets.items())), end="\n\n")
    header = ["AbsRel", "Frames with a floor", "Focal length", "Height", "Used", "Worst harm"]
    rows = (height_row(estimator, truths(name), name) for name in ("kitti", "sunrgbd", "low"))
    print(table(header, rows), end="\n\n")
    clips["at a wall"] = drive_at_a_wall()
    header = ["Video", "As", "Mean step of scale, %", "Worst step, %", "AbsRel"]
    rows = (row for name, clip in clips.items() for row in steadiness_rows(estimator, clip, name))
    print(table(header, rows), end="\n\n")
    print(turned_cameras(estimator, sets["middlebury"]))
    print(cost(DepthEstimator(arguments.model), first))


if __name__ == "__main__":
    main()
