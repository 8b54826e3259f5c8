"""ETH3D's high-resolution scenes: the original DSLR pictures, which its depth maps match."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from md2e_core.data.readers.decode import Intrinsics, camera_of, parsing, read_fields, read_stored
from md2e_core.data.readers.pairs import find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample, Truth
from md2e_core.errors import InputError


def _intrinsics(scene: Path) -> dict[str, Intrinsics]:
    """By picture name, from COLMAP's text files."""
    folder = scene / "dslr_calibration_jpg"
    if not folder.is_dir():
        return {}
    with parsing(folder):
        cameras = {}
        for words in read_fields(folder / "cameras.txt"):
            fx, fy, cx, cy = map(float, words[4:8])
            # COLMAP puts the first pixel's centre at 0.5.
            cameras[words[0]] = (fx, fy, cx - 0.5, cy - 0.5)
        # Every other line lists key points in threes, so it never has ten words.
        views = (words for words in read_fields(folder / "images.txt") if len(words) == 10)
        return {Path(name).name: cameras[camera] for *_, camera, name in views}


def _read(image: Path, depth: Path, lens: Intrinsics | None) -> Truth:
    rgb = read_stored(image)
    height, width = rgb.shape[:2]
    if depth.stat().st_size != 4 * height * width:
        raise InputError(
            f"{depth} is not {width}x{height} bare float32 values, as its picture needs"
        )
    metres = np.fromfile(depth, "<f4").reshape(height, width)
    metres[np.isinf(metres)] = np.nan  # No scan point, which need not be sky.
    return Truth(rgb, metres, camera_of(rgb, lens))


def read_eth3d(path: Path, source: Source) -> Iterator[Sample]:
    images, depths = find_files(
        path,
        r".*/([^/]+)/images/dslr_images/([^/]+)\.JPG",
        r".*/([^/]+)/ground_truth_depth/dslr_images/([^/]+)\.JPG",
    )
    intrinsics = cache(_intrinsics)
    for (scene, _), name, image, depth in pair_up(path, images, depths):
        lens = intrinsics(image.parents[2]).get(image.name)
        yield Sample(name, "eth3d", scene, partial(_read, image, depth, lens))
