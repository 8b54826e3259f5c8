"""NYU Depth v2: the labelled .mat file, or pictures extracted from it or from the videos."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from md2e_core.camera import Camera
from md2e_core.data.readers.decode import camera_of, parsing, read_depth, read_pair
from md2e_core.data.readers.pairs import find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample, Truth

CAMERA = Camera(640, 480, 518.8579, 519.4696, 325.5824, 253.7362)
LABELLED = "nyu_depth_v2_labeled.mat"


def _read_frame(path: Path, index: int) -> Truth:
    import h5py

    with h5py.File(path, "r") as file:
        # `depths` is in-painted. The extracted PNG files hold the measurements too.
        depths = file["rawDepths" if "rawDepths" in file else "depths"]
        # MATLAB stores its axes in the reverse order.
        rgb = np.ascontiguousarray(file["images"][index].T)
        depth = np.ascontiguousarray(depths[index].T, np.float32)
    return Truth(rgb, depth, camera_of(rgb, CAMERA))


def _list_labelled(path: Path) -> Iterator[Sample]:
    import h5py

    with parsing(path), h5py.File(path, "r") as file:
        scenes = ["".join(map(chr, file[cell][()].flat)) for cell in file["scenes"][()].flat]
    for index, scene in enumerate(scenes):
        yield Sample(f"nyu/{index + 1:04d}", "nyu", scene, partial(_read_frame, path, index))


def read_nyu(path: Path, source: Source) -> Iterator[Sample]:
    images, depths = find_files(path, r"(.*)/rgb_(\d+)\.jpg", r"(.*)/sync_depth_(\d+)\.png")
    for _, name, image, depth in pair_up(path, images, depths):
        read = partial(read_pair, image, partial(read_depth, depth, 1000), CAMERA)
        yield Sample(name, "nyu", image.parent.name, read)
    labelled = path / LABELLED if path.is_dir() else path
    if not images and labelled.is_file():
        yield from _list_labelled(labelled)
