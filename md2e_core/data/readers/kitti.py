"""KITTI: the annotated depth maps, with the raw drives' pictures and calibration."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from md2e_core.data.readers.decode import Intrinsics, parsing, read_depth, read_fields, read_pair
from md2e_core.data.readers.pairs import find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample


def _intrinsics(day: Path, camera: str) -> Intrinsics | None:
    path = day / "calib_cam_to_cam.txt"
    if not path.is_file():
        return None
    with parsing(path):
        # The pictures are rectified, so K_xx does not describe them.
        matrix = {key: values for key, *values in read_fields(path)}[f"P_rect_{camera}:"]
        return float(matrix[0]), float(matrix[5]), float(matrix[2]), float(matrix[6])


def read_kitti(path: Path, source: Source) -> Iterator[Sample]:
    images, depths = find_files(
        path,
        r".*/([^/]+_sync)/image_(0[23])/data/(\d+)\.(?:png|jpg)",
        r".*/([^/]+_sync)/proj_depth/groundtruth/image_(0[23])/(\d+)\.png",
    )
    intrinsics = cache(_intrinsics)
    for (drive, camera, _), name, image, depth in pair_up(path, images, depths):
        lens = intrinsics(image.parents[3], camera)
        read = partial(read_pair, image, partial(read_depth, depth, 256), lens)
        yield Sample(name, "kitti", drive, read)
