"""Virtual KITTI 2: the rgb, depth and textgt archives, unpacked together or side by side."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from md2e_core.camera import Camera
from md2e_core.data.readers.decode import Intrinsics, parsing, read_depth, read_fields, read_pair
from md2e_core.data.readers.pairs import find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample

CAMERA = Camera(1242, 375, 725.0087, 725.0087, 620.5, 187)
SKY = 65535


def _intrinsics(path: Path) -> dict[tuple[int, int], Intrinsics]:
    """By frame and camera."""
    with parsing(path):
        return {
            (int(frame), int(camera)): (float(fx), float(fy), float(cx), float(cy))
            for frame, camera, fx, fy, cx, cy in read_fields(path)[1:]
        }


def read_vkitti2(path: Path, source: Source) -> Iterator[Sample]:
    images, depths, tables = find_files(
        path,
        r".*/(Scene\d+)/([^/]+)/frames/rgb/Camera_(\d)/rgb_(\d+)\.jpg",
        r".*/(Scene\d+)/([^/]+)/frames/depth/Camera_(\d)/depth_(\d+)\.png",
        r".*/(Scene\d+)/([^/]+)/intrinsic\.txt",
    )
    lenses = {key: _intrinsics(table) for key, table in tables.items()}
    for (scene, variation, camera, frame), name, image, depth in pair_up(path, images, depths):
        lens = lenses.get((scene, variation), {}).get((int(frame), int(camera)), CAMERA)
        read = partial(read_pair, image, partial(read_depth, depth, 100, SKY), lens)
        # A scene's variations share their geometry, so they count as one scene.
        yield Sample(name, "vkitti2", scene, read, dense=True)
