"""What `md2e infer` reads: pictures, folders, videos and webcams."""

import itertools
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.errors import InputError
from md2e_core.picture.files import PICTURE_SUFFIXES, check_size

VIDEO_SUFFIXES = {".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg"}
# Not readable, but photographs all the same: a folder's are named, not passed over in silence.
PHONE_SUFFIXES = {".heic", ".heif", ".avif"}


class Input(NamedTuple):
    source: Path | int  # A file, or a webcam's number.
    stem: str  # Of its outputs; no two inputs share one.

    @property
    def moving(self) -> bool:
        return isinstance(self.source, int) or self.source.suffix.lower() in VIDEO_SUFFIXES


def _expand(text: str) -> list[Path | int]:
    path = Path(text)
    if (webcam := re.fullmatch(r"(?:/dev/video)?(\d+)", text)) and not (
        path.is_file() or path.is_dir()
    ):
        return [int(webcam[1])]
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES | PHONE_SUFFIXES
        and not file.name.startswith(".")
        and not file.name.endswith((".preview.png", ".depth.png"))
    ]


def list_inputs(texts: Sequence[str]) -> list[Input]:
    sources = dict.fromkeys(source for text in texts for source in _expand(text))
    stems = [f"webcam{source}" if isinstance(source, int) else source.stem for source in sources]
    # Folded, since many file systems ignore case.
    natural, taken, inputs = {stem.casefold() for stem in stems}, set(), []
    for source, stem in zip(sources, stems, strict=True):
        if stem.casefold() in taken:
            numbered = (f"{stem}-{number}" for number in itertools.count(2))
            stem = next(
                name
                for name in numbered
                if name.casefold() not in natural and name.casefold() not in taken
            )
        taken.add(stem.casefold())
        inputs.append(Input(source, stem))
    return inputs


class Video:
    def __init__(self, source: Path | int) -> None:
        self._live = isinstance(source, int)
        self._capture = (
            cv2.VideoCapture(source)
            if isinstance(source, int)
            else cv2.VideoCapture(str(source.resolve()))
        )
        if not self._capture.isOpened():
            raise InputError("it cannot be opened as a " + ("webcam" if self._live else "video"))
        check_size(
            *(
                int(self._capture.get(side))
                for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
            )
        )
        self.length = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self._capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)

    def __iter__(self) -> Iterator[tuple[np.ndarray, float]]:
        """RGB frames with their times in seconds."""
        for number in itertools.count():
            read, bgr = self._capture.read()
            if not read:
                # Containers only estimate their length, so a few missing frames mean nothing.
                if number == 0 or number < 0.9 * self.length - 2:
                    raise InputError(
                        f"it is damaged: only {number} of {self.length} frames could be read"
                    )
                return
            stamp = (
                time.monotonic() if self._live else self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            )
            yield cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), stamp
