"""Frames from a video or a webcam, and previews to a movie."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from md2e_core.errors import InputError
from md2e_core.picture.files import check_size
from md2e_core.picture.resize import resize_image
from md2e_core.picture.upright import turned

MILLISECOND = Fraction(1, 1000)
END_WITHIN = 0.5  # Seconds. A container that counts no frames knows its length only so well.


class VideoFrame(NamedTuple):
    rgb: np.ndarray
    stamp: float  # Seconds.
    invented: bool = False  # Whether the decoder had to make up part of it.


def webcam_frames(number: int) -> Iterator[VideoFrame]:
    capture = cv2.VideoCapture(number)
    if not capture.isOpened():
        raise InputError("it cannot be opened as a webcam")
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
    while (bgr := capture.read()[1]) is not None:
        yield VideoFrame(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), time.monotonic())
    raise InputError("the webcam gives no more pictures")


def video_frames(path: Path) -> Iterator[VideoFrame]:
    """Upright. Damage is raised after the last frame that can be read."""
    try:
        # FFmpeg is handed the open file, as it would take some names for protocols or patterns.
        with path.open("rb") as file, av.open(file, "r") as container:
            if not container.streams.video:
                raise InputError("it holds no video")
            yield from _decoded(container, container.streams.video[0])
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"it cannot be read as a video: {error.strerror}") from error


def _decoded(container: Any, stream: Any) -> Iterator[VideoFrame]:
    if stream.codec_context is None:
        raise InputError("its codec is unknown")
    check_size(stream.codec_context.width, stream.codec_context.height)
    rate = float(stream.average_rate or 30)
    numbers, broken, packets, times, tainted = count(), 0, 0, [], False
    for packet in container.demux(stream):
        if packet.size:
            packets += 1
            times.append(float((packet.pts or packet.dts or 0) * stream.time_base))
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            broken, tainted = broken + 1, True
            continue
        broken += packet.is_corrupt
        for frame in frames:
            # Later frames copy from a damaged one, up to the next that stands alone.
            tainted = frame.is_corrupt or packet.is_corrupt or (tainted and not frame.key_frame)
            broken += frame.is_corrupt
            stamp = next(numbers) / rate
            rgb = turned(frame.to_ndarray(format="rgb24"), -round(frame.rotation / 90) * 90)
            yield VideoFrame(rgb, stamp if frame.time is None else frame.time, tainted)
    read, span = next(numbers), np.ptp(times or [0]) + 1 / rate
    if stream.frames:  # An AVI counts the frames that its writer dropped, so time is asked too.
        whole = packets >= stream.frames or round(span * rate) >= stream.frames
    else:
        alone = len(container.streams) == 1  # Sound may go on after the pictures.
        whole = not alone or span > (container.duration or 0) / av.time_base - END_WITHIN
    if not (read and whole):
        expected = stream.frames or round((container.duration or 0) / av.time_base * rate)
        raise InputError(f"it is cut short: only {read} of {expected} frames could be read")
    if broken:
        raise InputError("it is damaged: some frames are lost, or have no depth")


class Movie:
    """H.264 in MP4, at the frames' own times."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._stream = container.add_stream("h264", 30, {"preset": "veryfast"})
        self._stream.codec_context.time_base = MILLISECOND
        self._start: float | None = None
        self._last = -1

    def add(self, rgb: np.ndarray, stamp: float) -> None:
        codec = self._stream.codec_context
        if self._start is None:
            self._start = stamp
            codec.height, codec.width = (side + side % 2 for side in rgb.shape[:2])
        frame = av.VideoFrame.from_ndarray(resize_image(rgb, (codec.height, codec.width)), "rgb24")
        self._last = max(self._last + 1, round(1000 * (stamp - self._start)))
        frame.pts, frame.time_base = self._last, MILLISECOND
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        if self._start is not None:
            self._container.mux(self._stream.encode())


@contextmanager
def movie_at(path: Path) -> Iterator[Movie]:
    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        yield (movie := Movie(container))
        movie.finish()
