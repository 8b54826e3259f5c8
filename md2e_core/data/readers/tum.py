"""TUM RGB-D: colour and depth are listed apart, each with its own timestamps."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from md2e_core.camera import Camera
from md2e_core.data.readers.decode import parsing, read_depth, read_fields, read_pair
from md2e_core.data.readers.pairs import absolute, find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample

CAMERAS = {
    "1": Camera(640, 480, 517.3, 516.5, 318.6, 255.3),
    "2": Camera(640, 480, 520.9, 521.0, 325.1, 249.7),
    "3": Camera(640, 480, 535.4, 539.2, 320.1, 247.6),
}
MAX_GAP = 0.02  # Seconds.


def _nearest(stamps: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.searchsorted((others[:-1] + others[1:]) / 2, stamps)


def associate(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    """Indices into two ascending arrays of seconds: each other's nearest, within MAX_GAP."""
    if not len(first) or not len(second):
        return []
    forth, back = _nearest(first, second), _nearest(second, first)
    return [
        (i, int(j))
        for i, j in enumerate(forth)
        if back[j] == i and abs(first[i] - second[j]) <= MAX_GAP
    ]


def _read_list(path: Path) -> tuple[np.ndarray, list[Path]]:
    with parsing(path):
        rows = sorted((float(stamp), path.parent / name) for stamp, name in read_fields(path))
    return np.array([stamp for stamp, _ in rows]), [file for _, file in rows]


def read_tum(path: Path, source: Source) -> Iterator[Sample]:
    root = absolute(path)
    lists = find_files(path, r"(.*)/rgb\.txt", r"(.*)/depth\.txt")
    for _, _, image_list, depth_list in pair_up(path, *lists):
        image_stamps, images = _read_list(image_list)
        depth_stamps, depths = _read_list(depth_list)
        scene = image_list.parent.name
        sensor = re.search(r"(?:freiburg|fr)([123])", scene)
        camera = CAMERAS[sensor[1]] if sensor else None
        for i, j in associate(image_stamps, depth_stamps):
            read = partial(read_pair, images[i], partial(read_depth, depths[j], 5000), camera)
            yield Sample(os.path.relpath(images[i], root), "tum", scene, read)
