"""Cityscapes: stereo disparity, made metric by each frame's camera file."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from md2e_core.data.readers.decode import parsing, read_pair, read_units
from md2e_core.data.readers.pairs import find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample, Truth
from md2e_core.errors import InputError


def _read_depth(path: Path, focal_baseline: float) -> np.ndarray:
    stored = read_units(path).astype(np.float32)
    stored[stored == 0] = np.nan
    with np.errstate(divide="ignore"):  # A stored 1 is no disparity: infinitely far.
        return np.asarray(np.float32(256 * focal_baseline) / (stored - 1))


def _read(image: Path, disparity: Path, camera: Path) -> Truth:
    with parsing(camera):
        calibration = json.loads(camera.read_bytes())
        fx, fy, cx, cy = (float(calibration["intrinsic"][key]) for key in ("fx", "fy", "u0", "v0"))
        baseline = float(calibration["extrinsic"]["baseline"])
    return read_pair(image, partial(_read_depth, disparity, fx * baseline), (fx, fy, cx, cy))


def read_cityscapes(path: Path, source: Source) -> Iterator[Sample]:
    frame = r".*/([^/]+)_(\d{6}_\d{6})"
    images, disparities, cameras = find_files(
        path, frame + r"_leftImg8bit\.png", frame + r"_disparity\.png", frame + r"_camera\.json"
    )
    for key, name, image, disparity in pair_up(path, images, disparities):
        if key not in cameras:
            raise InputError(
                f"{path} has no {'_'.join(key)}_camera.json, without which disparity has no "
                "scale: unpack the camera archive there"
            )
        # The official splits are by city.
        yield Sample(name, "cityscapes", key[0], partial(_read, image, disparity, cameras[key]))
