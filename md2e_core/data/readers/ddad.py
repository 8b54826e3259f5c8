"""DDAD, once its lidar has been projected into depth maps beside the pictures."""

import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from md2e_core.data.readers.decode import Intrinsics, parsing, read_depth, read_pair
from md2e_core.data.readers.pairs import find_files, pair_up, stated_scale
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample


def _intrinsics(scene: Path) -> dict[str, Intrinsics]:
    """By camera. With several calibrations, a picture's path does not say which is its own."""
    paths = list(scene.glob("calibration/[!.]*.json"))
    if len(paths) != 1:
        return {}
    with parsing(paths[0]):
        calibration = json.loads(paths[0].read_bytes())
        return {
            name: (lens["fx"], lens["fy"], lens["cx"], lens["cy"])
            for name, lens in zip(calibration["names"], calibration["intrinsics"], strict=True)
            if lens.get("fx")  # The lidar is listed too, without a lens.
        }


def read_ddad(path: Path, source: Source) -> Iterator[Sample]:
    images, depths = find_files(
        path,
        r"(.*)/rgb/(CAMERA_\d+)/([^/]+)\.(?:png|jpg)",
        r"(.*)/depth/(?:(?i:lidar)/)?(CAMERA_\d+)/([^/]+)\.(?:npz|npy|png)",
    )
    intrinsics = cache(_intrinsics)
    for (_, camera, _), name, image, depth in pair_up(path, images, depths):
        # Only the authors' own export, to .npz, is known to be in metres.
        scale = (source.depth_scale or 1) if depth.suffix == ".npz" else stated_scale(depth, source)
        scene = image.parents[2]
        lens = intrinsics(scene).get(camera)
        read = partial(read_pair, image, partial(read_depth, depth, scale), lens)
        yield Sample(name, "ddad", scene.name, read)
