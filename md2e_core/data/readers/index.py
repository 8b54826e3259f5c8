"""The index.csv form: one row a frame, with paths relative to the file."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from md2e_core.data.readers.decode import Intrinsics, read_depth, read_pair, read_stored
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample, Truth
from md2e_core.errors import InputError

REQUIRED = ("image", "depth", "depth_scale")
FILES = ("image", "depth", "ground")
UNKNOWN_GROUND = 128
_GROUND = np.array([0, *[np.nan] * 254, 1], np.float32)
INTRINSICS = ("fx", "fy", "cx", "cy")
FLAGS = {
    "": False,
    "0": False,
    "0.0": False,
    "false": False,
    "no": False,
    "1": True,
    "1.0": True,
    "true": True,
    "yes": True,
}


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its column names."""
    # Spreadsheets separate by semicolons or tabs in many locales, and may add rows on top.
    for number, line in enumerate(lines[:10], 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = ["_".join(cell.lower().split()) for cell in cells]
            if set(REQUIRED) <= set(header):
                if twice := {name for name in header if name and header.count(name) > 1}:
                    raise InputError(f"{path} has more than one column named {min(twice)}")
                return number, delimiter, header
    raise InputError(f"{path} has no header row with the columns {', '.join(REQUIRED)}")


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number, under lower-case column names."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    line = 1
    try:
        top, delimiter, header = _find_header(path, lines)
        # Strict, or a quote left open would swallow every later row.
        reader = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True, strict=True)
        line = top + 1
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise InputError(f"{path}, line {line}: more cells than columns")
            if any(cells):
                yield line, dict(zip(header, cells, strict=False))
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: check its quotation marks ({error})") from error


def _number(row: dict[str, str], column: str) -> float:
    text = row.get(column, "")
    try:
        value = float(text)
    except ValueError:
        raise InputError(
            f"{column} is {text!r}: write a number with a decimal point and no separators"
        ) from None
    if not math.isfinite(value) or (value <= 0 and column not in ("cx", "cy")):
        raise InputError(f"{column} is {text!r}: it must be a positive number")
    # In many locales a point separates thousands.
    if column in ("depth_scale", "sky_value") and re.fullmatch(r"[1-9]\d?\.\d{3}", text):
        raise InputError(f"{column} {text!r} is ambiguous: write {value * 1000:g} or {text}0")
    return value


def _label(row: dict[str, str], column: str) -> str:
    return unicodedata.normalize("NFC", row.get(column, ""))


def _read(
    folder: Path,
    image: str,
    depth: str,
    ground: str,
    scale: float,
    sky: float | None,
    lens: Intrinsics | None,
) -> Truth:
    truth = read_pair(folder / image, partial(read_depth, folder / depth, scale, sky), lens)
    if not ground:
        return truth
    return truth._replace(ground=_GROUND.take(read_stored(folder / ground)[..., 0]))


def _sample(folder: Path, row: dict[str, str]) -> Sample:
    image, depth, ground = (row.get(column, "").replace("\\", "/") for column in FILES)
    if not image or not depth:
        raise InputError("the image or depth cell is empty")
    lens = None
    if any(row.get(column) for column in INTRINSICS):
        fx, fy, cx, cy = (_number(row, column) for column in INTRINSICS)
        lens = (fx, fy, cx, cy)
    if (dense := FLAGS.get(row.get("dense", "").lower())) is None:
        raise InputError(f"dense is {row['dense']!r}: write 1 or 0")
    sky = _number(row, "sky_value") if row.get("sky_value") else None
    read = partial(_read, folder, image, depth, ground, _number(row, "depth_scale"), sky, lens)
    return Sample(image, _label(row, "source") or "index", _label(row, "scene"), read, dense)


def read_index(path: Path, source: Source) -> Iterator[Sample]:
    path = path / "index.csv" if path.is_dir() else path
    folder = path.parent
    spellings: dict[str, str] = {}
    for line, row in read_rows(path):
        try:
            sample = _sample(folder, row)
            # Two spellings would split one source in `only` and in the scores.
            first = spellings.setdefault(sample.source.casefold().rstrip("."), sample.source)
            if first != sample.source:
                raise InputError(f"source {sample.source!r} is spelt {first!r} further up")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        yield sample
