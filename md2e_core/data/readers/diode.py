"""DIODE: laser scans cut into views, indoors and outdoors."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from md2e_core.camera import Camera
from md2e_core.data.readers.decode import masked, read_depth, read_pair, read_units
from md2e_core.data.readers.pairs import find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample

CAMERA = Camera(1024, 768, 886.81, 927.06, 512, 384)
SOURCES = {"indoors": "diode_indoor", "outdoor": "diode_outdoor"}


def _read_depth(path: Path) -> np.ndarray:
    return masked(read_depth(path, 1), read_units(path.with_name(f"{path.stem}_mask.npy")))


def read_diode(path: Path, source: Source) -> Iterator[Sample]:
    view = r"(.*/(indoors|outdoor)/([^/]+)/[^/]+/[^/]+)"
    images, depths = find_files(path, view + r"\.png", view + r"_depth\.npy")
    for (_, kind, scene), name, image, depth in pair_up(path, images, depths):
        read = partial(read_pair, image, partial(_read_depth, depth), CAMERA)
        yield Sample(name, SOURCES[kind], scene, read)
