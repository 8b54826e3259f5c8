"""What `md2e infer` reads: pictures, folders, videos and webcams."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from md2e_core.picture.files import PICTURE_SUFFIXES

VIDEO_SUFFIXES = {
    ".mp4",
    ".avi",
    ".mkv",
    ".mov",
    ".webm",
    ".m4v",
    ".mpg",
    ".mpeg",
    ".3gp",
    ".mts",
    ".ts",
    ".wmv",
    ".flv",
}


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
        if file.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES
        and not file.name.startswith(".")
        and not file.name.endswith((".preview.png", ".depth.png", ".color.png"))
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
