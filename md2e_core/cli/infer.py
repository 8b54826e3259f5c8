"""Depth for pictures, folders, videos or a webcam."""

import io
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from md2e_core import Camera, DepthFrame, DepthStream, InputError, Masking, Note
from md2e_core.cli import options
from md2e_core.cli.inputs import Input, list_inputs
from md2e_core.messages.calibration_file import read_calibration
from md2e_core.messages.camera_info import decode_camera
from md2e_core.messages.settings import LensSettings
from md2e_core.outputs.clouds import CloudSettings, coloured_cloud, write_ply
from md2e_core.picture.files import read_picture, to_uint16, write_picture
from md2e_core.picture.lens_tags import read_tags, tagged_camera
from md2e_core.picture.preview import Span, depth_span, preview
from md2e_core.scale.evidence import StreamSettings
from md2e_core.system.note_tally import NoteTally
from md2e_core.system.prefetch import prefetched
from md2e_core.system.results import Results

ENDINGS = (".depth.npy", ".preview.png", ".depth.png", ".ply", ".color.png")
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
    parser.add_argument(
        "--camera", type=Path, metavar="FILE", help="a ROS calibration file, such as ost.yaml"
    )
    parser.add_argument(
        "--ignore-exif", action="store_true", help="do not take a photograph's lens from its tags"
    )
    options.add_settings(parser, CloudSettings, "stride", "voxel_size")
    options.add_estimator(parser)
    for group in (LensSettings, StreamSettings, Masking):
        options.add_settings(parser, group)


class _Result(NamedTuple):
    frame: DepthFrame
    stem: str
    undistorted: bool  # If so, depth matches the frame's colour and not the input's.
    stamp: float = 0.0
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


def _read(item: Input) -> tuple[np.ndarray, dict[int, float]] | None:
    path = Path(str(item.source))
    return None if item.moving else (read_picture(path), read_tags(path))


class _Job:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments, self.failures, self.output = arguments, 0, Results(arguments.output)
        self.masking = options.settings(arguments, Masking)
        self.cloud = options.settings(arguments, CloudSettings)
        self.settings = options.settings(arguments, StreamSettings)
        self.fov = options.settings(arguments, LensSettings).horizontal_fov
        self.info = arguments.camera and read_calibration(arguments.camera)
        self.estimator = options.estimator(arguments)

    def fail(self, source: object, error: Exception) -> None:
        self.failures += 1
        tqdm.write(f"md2e: {source}: {error}", sys.stderr)

    def pictures(self, inputs: list[Input]) -> Iterator[_Result]:
        """Each picture's result, which is still to be written. Videos are done on the way."""
        for item, reading in tqdm(prefetched(_read, inputs), total=len(inputs), disable=None):
            self.stream, self.notes = DepthStream(self.estimator), NoteTally()
            self.stream.settings = (
                self.settings if item.moving else self.settings.model_copy(update={"steady": False})
            )
            try:
                if picture := reading.result():
                    yield from self._picture(item, *picture)
                else:
                    self._video(item)
            except InputError as error:
                self.fail(item.source, error)
            self.notes.say(f"{item.source}: ")

    def _camera(self, width: int, height: int, tags: dict[int, float]) -> Camera | None:
        if self.info:
            return decode_camera(self.info, width, height)
        if self.fov:
            return Camera.from_fov(width, height, self.fov)
        camera, notes = tagged_camera({} if self.arguments.ignore_exif else tags, width, height)
        self.notes.add(notes)
        return camera

    def _step(self, rgb: np.ndarray, stamp: float, stem: str, tags: dict[int, float]) -> _Result:
        camera = self._camera(rgb.shape[1], rgb.shape[0], tags)
        frame = self.stream.step(rgb, stamp, camera)
        frame = frame.with_doubt_noted(self.masking)
        return _Result(frame, stem, bool(camera and not camera.is_pinhole), stamp)

    def _picture(self, item: Input, rgb: np.ndarray, tags: dict[int, float]) -> Iterator[_Result]:
        yield (result := self._step(rgb, 0.0, item.stem, tags))
        self.notes.add(result.frame.notes)
        if self.arguments.tape:
            scale = self.stream.scale * scale_from_tape(result.frame, *self.arguments.tape)
            tqdm.write(f"{item.source}: depth_scale {scale:.3f}")

    def _frames(self, item: Input) -> Iterator[_Result]:
        from md2e_core.cli.video import video_frames, webcam_frames

        source, span = item.source, None
        frames = webcam_frames(source) if isinstance(source, int) else video_frames(source)
        wanted = islice(frames, self.arguments.max_frames)
        for number, (rgb, stamp, invented) in enumerate(
            tqdm(wanted, item.stem, leave=False, disable=None, unit="frame")
        ):
            result = self._step(rgb, stamp, f"{number:06}", {})
            frame = result.frame
            if invented:
                frame = replace(frame, problem="the video is damaged here")
            self.notes.add(frame.notes)
            # A colour keeps its distance from frame to frame, and the scale only ever widens.
            near, far = depth_span(frame.prediction.depth)
            span = (min(near, span[0]), max(far, span[1])) if span else (near, far)
            yield result._replace(frame=frame, span=span)

    def _video(self, item: Input) -> None:
        from md2e_core.cli.video import movie_at

        if self.arguments.tape:
            self.notes.add([Note("tape", "--tape is not used, as it needs a photograph")])
        self.output.check([item.stem])
        names, faults = (item.stem, f"{item.stem}.incomplete"), list[InputError]()

        def readable() -> Iterator[_Result]:
            try:
                yield from self._frames(item)
            except InputError as error:
                faults.append(error)

        def write(result: _Result) -> None:
            movie.add(self._write_maps(result, folder), result.stamp)

        # Ctrl-C is how a webcam's recording ends.
        stops = (KeyboardInterrupt,) if isinstance(item.source, int) else ()
        with self.output.replacing(names) as new:
            (folder := new / item.stem).mkdir()
            with (
                movie_at(folder / "preview.mp4") as movie,
                suppress(*stops),
                closing(prefetched(write, readable())) as writings,
            ):
                for _, writing in writings:
                    writing.result()
            if faults and not any(folder.glob("*.npy")):
                raise faults[0]
            if faults:
                folder.rename(new / names[1])
        if faults:
            raise InputError(f"{faults[0]}; the rest is in {self.output.folder / names[1]}")

    def _write_maps(self, result: _Result, folder: Path) -> np.ndarray:
        """All files but the preview, which is returned."""
        frame, arguments, stem = result.frame, self.arguments, result.stem
        depth = masked = frame.masked_depth(self.masking)
        if not (arguments.masked or frame.problem):
            depth = (
                frame.depth if frame.unseen is None else np.where(frame.unseen, np.nan, frame.depth)
            )
        np.save(stored := io.BytesIO(), depth)  # Given a file, NumPy hides why a write failed.
        (folder / f"{stem}.depth.npy").write_bytes(stored.getbuffer())
        if arguments.png:
            write_picture(folder / f"{stem}.depth.png", to_uint16(masked))
        if arguments.ply:
            cloud = coloured_cloud(masked, frame.rgb, frame.camera, self.cloud)
            write_ply(folder / f"{stem}.ply", cloud)
        if result.undistorted:
            write_picture(folder / f"{stem}.color.png", frame.rgb)
        return preview(masked, result.span)

    def write_picture(self, result: _Result) -> None:
        with self.output.replacing([result.stem + ending for ending in ENDINGS]) as new:
            write_picture(new / f"{result.stem}.preview.png", self._write_maps(result, new))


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
    for result, writing in prefetched(job.write_picture, job.pictures(inputs)):
        try:
            writing.result()
        except InputError as error:
            job.fail(result.stem, error)
    return int(job.failures > 0)
