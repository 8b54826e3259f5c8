"""What anchors and steadiness do for accuracy, and what they cost."""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from simulated_anchors import landmarks, scan_line

from md2e_core import Camera, DepthEstimator, DepthFrame, DepthStream
from md2e_core.data.readers import Source, list_samples
from md2e_core.data.readers.index import read_rows
from md2e_core.data.render import places
from md2e_core.data.render.frames import OPTICAL_TO_WORLD, rendered_frames
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer
from md2e_core.data.sample import Truth
from md2e_core.evaluation.metrics import depth_errors
from md2e_core.evaluation.tables import table

KITTI_HEIGHT = 1.65
NEW_SEED = 4321  # Neither trained nor tuned on.


class Remembering(DepthEstimator):
    """Runs the network once for a picture that several streams are given in a row."""

    last: DepthFrame | None = None

    def __call__(self, rgb: np.ndarray, camera: Camera | None = None) -> DepthFrame:
        if self.last is None or self.last.rgb is not rgb:
            self.last = super().__call__(rgb, camera)
        return self.last


def _errors(frame: DepthFrame, truth: np.ndarray, source: str = "") -> tuple[float, float]:
    errors = depth_errors(frame.depth, truth, source)
    return errors["abs_rel"], errors["scale"]


def anchor_row(estimator: DepthEstimator, truths: Iterable[Truth], source: str) -> list[object]:
    rng, rows = np.random.default_rng(0), []
    for rgb, truth, camera in truths:
        assert camera is not None
        frame = estimator(rgb, camera)
        by_focal = (
            frame.corrected((camera.fx / frame.estimated_camera.fx) ** 0.5),
            frame.corrected(camera.fx / frame.estimated_camera.fx),
        )
        row = [_errors(each, truth, source)[0] for each in (frame, *by_focal)]
        for simulate in (landmarks, scan_line):
            points, rest = simulate(truth, camera, rng)
            row.append(
                _errors(DepthStream(estimator).step(rgb, 0, camera, points), rest, source)[0]
            )
        rows.append(row)
    return [source, *np.mean(rows, 0)]


def height_row(
    estimator: DepthEstimator, truths: Iterable[tuple[Truth, float]], source: str
) -> list[object]:
    rows = []
    for (rgb, truth, camera), height in truths:
        stream = DepthStream(estimator, camera_height=height)
        frames = estimator(rgb, camera), stream.step(rgb, 0, camera)
        used = "floor" in stream.anchor_status and stream.anchor_status["floor"].state == "active"
        rows.append([*(abs(_errors(frame, truth, source)[1] - 1) for frame in frames), used])
    alone, anchored, used = np.array(rows).T
    return [
        source,
        np.median(alone),
        np.median(anchored),
        used.mean(),
        np.median(anchored[used > 0]),
        (anchored > alone + 0.1).mean(),
    ]


def drive_at_a_wall() -> Iterator[tuple[Truth, float]]:
    """A rendered room at 0.75 m/s, with sensor noise."""
    scene, camera, rng = (
        Scene(np.random.default_rng(NEW_SEED)),
        Camera.from_fov(512, 384, 65),
        np.random.default_rng(0),
    )
    start = places.room(scene).y[0]
    renderer = Renderer(scene)
    for number, y in enumerate(np.arange(start, -start - 0.5, 0.025)):
        renderer.rng = np.random.default_rng(0)  # The same light in every frame.
        rgb, depth = renderer.render(camera, np.array([0, y, 1.8]), OPTICAL_TO_WORLD)
        yield Truth(rng.normal(rgb, 2).clip(0, 255).astype(np.uint8), depth, camera), number / 30


def steadiness_row(
    estimator: DepthEstimator, clip: Iterable[tuple[Truth, float]], name: str
) -> list[object]:
    stream = DepthStream(estimator)
    rows = np.array(
        [
            [_errors(frame, truth) for frame in (estimator(rgb), stream.step(rgb, stamp))]
            for (rgb, truth, _), stamp in clip
        ]
    )
    return [
        name,
        *np.abs(np.diff(np.log(rows[..., 1]), axis=0)).mean(0) * 100,
        *rows[..., 0].mean(0),
    ]


def cost(estimator: DepthEstimator, clip: list[tuple[Truth, float]]) -> str:
    rng, rows = np.random.default_rng(0), []
    steady, anchored = DepthStream(estimator), DepthStream(estimator, camera_height=1.3)
    for (rgb, truth, camera), stamp in clip:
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
    times = 1000 * np.median(np.diff(rows), axis=0)
    return "{:.1f} ms a frame; {:.1f} steadied; {:.1f} with landmarks and floor too".format(*times)


def read_clip(path: Path) -> list[tuple[Truth, float]]:
    stamps = [float(row["timestamp"]) for _, row in read_rows(path / "index.csv")]
    return [
        (sample.load(), stamp)
        for sample, stamp in zip(list_samples(Source(path=path)), stamps, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("validation", type=Path, help="a folder with an index.csv")
    parser.add_argument("clip", type=Path, help="the same, of a video, with a timestamp column")
    arguments = parser.parse_args()
    estimator, clip = Remembering(), read_clip(arguments.clip)

    def truths(source: str) -> Iterator[Truth]:
        return (
            sample.load()
            for sample in list_samples(Source(path=arguments.validation, only=(source,)))
        )

    rows = [
        anchor_row(estimator, truths(source), source)
        for source in ("sunrgbd", "middlebury", "ddad")
    ]
    rows.append(anchor_row(estimator, (truth for truth, _ in clip), "clip"))
    print(
        table(
            ["AbsRel", "No anchor", "√focal ratio", "Focal ratio", "60 landmarks", "Scan line"],
            rows,
        ),
        end="\n\n",
    )
    rendered = ((Truth(f.rgb, f.depth, f.camera), f.height) for f in rendered_frames(NEW_SEED, 90))
    rows = [
        height_row(estimator, ((truth, KITTI_HEIGHT) for truth in truths("kitti")), "kitti"),
        height_row(estimator, rendered, "rendered"),
    ]
    print(
        table(
            [
                "Median scale error",
                "No anchor",
                "Height",
                "Floor used",
                "Where used",
                "Made 0.1 worse",
            ],
            rows,
        ),
        end="\n\n",
    )
    rows = [
        steadiness_row(estimator, clip, "clip"),
        steadiness_row(estimator, drive_at_a_wall(), "drive at a wall"),
    ]
    print(
        table(["Video", "Flicker alone, %", "steadied", "AbsRel alone", "steadied"], rows),
        end="\n\n",
    )
    print(cost(DepthEstimator(), clip))


if __name__ == "__main__":
    main()
