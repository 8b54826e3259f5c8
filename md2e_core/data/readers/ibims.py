"""iBims-1, from its ibims1_core_raw archive."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from md2e_core.data.readers.decode import (
    Intrinsics,
    masked,
    parsing,
    read_depth,
    read_pair,
    read_stored,
)
from md2e_core.data.readers.pairs import find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample

UNITS_PER_METRE = 65535 / 50


def _intrinsics(path: Path) -> Intrinsics | None:
    if not path.is_file():
        return None
    with parsing(path):
        fx, fy, cx, cy = map(float, path.read_text(encoding="utf-8-sig").split(","))
    return fx, fy, cx, cy


def _read_depth(path: Path) -> np.ndarray:
    depth = read_depth(path, UNITS_PER_METRE)
    # Despite their names, both masks are non-zero where depth is good.
    for mask in ("mask_invalid", "mask_transp"):
        depth = masked(depth, read_stored(path.parents[1] / mask / path.name)[..., 0])
    return depth


def read_ibims(path: Path, source: Source) -> Iterator[Sample]:
    images, depths = find_files(path, r"(.*)/rgb/([^/]+)\.png", r"(.*)/depth/([^/]+)\.png")
    for (folder, frame), name, image, depth in pair_up(path, images, depths):
        lens = _intrinsics(Path(folder, "calib", f"{frame}.txt"))
        read = partial(read_pair, image, partial(_read_depth, depth), lens)
        # Names give only the kind of room, and one room may be in several frames.
        yield Sample(name, "ibims", frame.rsplit("_", 1)[0], read)
