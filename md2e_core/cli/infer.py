"""Depth for pictures, folders, videos or a webcam."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from md2e_core import Camera, DepthFrame, DepthStream, InputError, Masking, Note
from md2e_core.cli import options
from md2e_core.cli.inputs import Input, Video, list_inputs
from md2e_core.cli.note_tally import NoteTally
from md2e_core.messages.settings import LensSettings
from md2e_core.outputs.clouds import CloudSettings, coloured_cloud, write_ply
from md2e_core.picture.files import read_picture, to_uint16, write_picture
from md2e_core.picture.preview import Span, depth_span, preview
from md2e_core.scale.evidence import StreamSettings
from md2e_core.system.prefetch import prefetched

TAPE_WINDOW = 3  # Pixels on each side of a measured one.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a picture, a folder, a video or a webcam's number",
    )
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        required=True,
        help="the folder for STEM.depth.npy and STEM.preview.png",
    )
    parser.add_argument(
        "--png",
        action="store_true",
        help="also write STEM.depth.png: 16-bit millimetres, 0 unknown",
    )
    parser.add_argument("--ply", action="store_true", help="also write STEM.ply, a coloured cloud")
    parser.add_argument(
        "--masked",
        action="store_true",
        help="put NaN (unknown) and +Inf (sky) in the .npy too, as in the other files",
    )
    parser.add_argument(
        "--max-frames", type=options.positive, metavar="N", help="stop each video after this many"
    )
    parser.add_argument(
        "--tape",
        nargs=3,
        type=float,
        metavar=("COLUMN", "ROW", "METRES"),
        help="print the depth_scale that puts this pixel at this distance from the lens",
    )
    options.add_estimator(parser)
    for group in (LensSettings, StreamSettings, Masking):
        options.add_settings(parser, group)


class _Result(NamedTuple):
    frame: DepthFrame
    path: Path  # Of its files, less their endings.
    span: Span | None = None


def scale_from_tape(frame: DepthFrame, column: float, row: float, metres: float) -> float:
    """The factor on depth that puts this pixel `metres` from the lens, in a straight line."""
    if not (0 <= column < frame.camera.width and 0 <= row < frame.camera.height and metres > 0):
        raise InputError("--tape needs a pixel inside the picture and a positive distance")
    window = tuple(
        slice(max(0, int(at) - TAPE_WINDOW), int(at) + TAPE_WINDOW + 1) for at in (row, column)
    )
    distances = np.linalg.norm(frame.points()[window], axis=-1)
    if not np.isfinite(distances).all() or distances.max() > 1.15 * distances.min():
        raise InputError("depth at the --tape pixel is uncertain: choose the middle of a surface")
    return metres / float(np.median(distances))


class _Job:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments, self.failures = arguments, 0
        self.masking = options.settings(arguments, Masking)
        self.settings = options.settings(arguments, StreamSettings)
        self.fov = options.settings(arguments, LensSettings).horizontal_fov
        self.stream = DepthStream(options.estimator(arguments))

    def results(self, inputs: list[Input]) -> Iterator[_Result]:
        reading = prefetched(
            lambda item: None if item.moving else read_picture(Path(str(item.source))), inputs
        )
        for item, picture in tqdm(reading, total=len(inputs), unit="file", disable=None):
            self.stream.reset()
            self.notes = NoteTally()
            self.stream.settings = (
                self.settings if item.moving else self.settings.model_copy(update={"steady": False})
            )
            try:
                if (rgb := picture.result()) is None:
                    yield from self._video(item)
                else:
                    yield from self._picture(item, rgb)
            except InputError as error:
                self.failures += 1
                tqdm.write(f"md2e: {item.source}: {error}", sys.stderr)
            self.notes.say(f"{item.source}: ")

    def _step(self, rgb: np.ndarray, stamp: float) -> DepthFrame:
        camera = Camera.from_fov(rgb.shape[1], rgb.shape[0], self.fov) if self.fov else None
        frame = self.stream.step(rgb, stamp, camera)
        self.notes.add(frame.notes)
        return frame

    def _picture(self, item: Input, rgb: np.ndarray) -> Iterator[_Result]:
        frame = self._step(rgb, 0.0)
        yield _Result(frame, self.arguments.output / item.stem)
        if self.arguments.tape:
            scale = self.stream.scale * scale_from_tape(frame, *self.arguments.tape)
            tqdm.write(f"{item.source}: depth_scale {scale:.3f}")

    def _video(self, item: Input) -> Iterator[_Result]:
        video, folder, limit = (
            Video(item.source),
            self.arguments.output / item.stem,
            self.arguments.max_frames,
        )
        folder.mkdir(exist_ok=True)
        if self.arguments.tape:
            self.notes.add([Note("tape", "--tape is not used, as it needs a photograph")])
        span, total = None, min(filter(None, (video.length, limit)), default=None)
        for number, (rgb, stamp) in enumerate(
            tqdm(islice(video, limit), item.stem, total, leave=False, disable=None, unit="frame")
        ):
            frame = self._step(rgb, stamp)
            # A colour keeps its distance from frame to frame, and the scale only ever widens.
            near, far = depth_span(frame.prediction.depth)
            span = (min(near, span[0]), max(far, span[1])) if span else (near, far)
            yield _Result(frame, folder / f"{number:06}", span)

    def write(self, result: _Result) -> None:
        frame, arguments = result.frame, self.arguments
        masked = frame.masked_depth(self.masking)
        np.save(
            f"{result.path}.depth.npy", masked if arguments.masked or frame.problem else frame.depth
        )
        write_picture(Path(f"{result.path}.preview.png"), preview(masked, result.span))
        if arguments.png:
            write_picture(Path(f"{result.path}.depth.png"), to_uint16(masked))
        if arguments.ply:
            write_ply(
                Path(f"{result.path}.ply"),
                coloured_cloud(masked, frame.rgb, frame.camera, CloudSettings(stride=1)),
            )


def run(arguments: Namespace) -> int:
    if not (inputs := list_inputs(arguments.inputs)):
        raise InputError(f"there is no picture or video in {', '.join(arguments.inputs)}")
    job = _Job(arguments)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for item in inputs:
        if isinstance(item.source, Path) and item.stem != item.source.stem:
            print(
                f"{item.source} shares its name with another input, and is saved as {item.stem}",
                file=sys.stderr,
            )
    for _, writing in prefetched(job.write, job.results(inputs)):
        writing.result()
    return int(job.failures > 0)
