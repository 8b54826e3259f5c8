"""The 3-D models, whole worlds and photographs that scenes are made of. It may be empty."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from md2e_core.data.render.meshes import Mesh, bounds, parts_of, standing
from md2e_core.errors import InputError
from md2e_core.picture.files import PICTURE_SUFFIXES

MAX_TRIANGLES = 60_000  # Of one model; a world may have any number.
MESH_SUFFIXES = (".obj", ".glb")


def _kind_by_size(size: np.ndarray) -> str | None:
    (narrow, long), height = sorted(size[:2]), size[2]
    if 0.03 < size.max() < 0.45:
        return "small"
    if long < 2.6 and 0.2 < height < 2.4:
        return "furniture"
    if 3.4 < long < 13 and 1.5 < narrow < 3.1 and 1.2 < height < 4:
        return "vehicle"
    return "building" if 4 < height < 40 and narrow > 5 and long < 40 else None


def _found(folder: Path) -> Iterator[tuple[str, str | None, Callable[[], Mesh]]]:
    import trimesh

    from md2e_core.data.render import gazebo, sweet_home

    def plain(file: Path) -> Mesh:
        return list(parts_of(trimesh.load_scene(file, process=False)))

    logging.getLogger("trimesh").setLevel(logging.ERROR)  # A traceback for each absent bump map.
    files = sorted(folder.rglob("*"))
    models = {file.parent.name: file.parent for file in files if file.name == "model.sdf"}
    for file in files:
        if file.name == "model.sdf" or file.suffix == ".world":
            kind = "world" if file.suffix == ".world" else None
            yield str(file), kind, partial(gazebo.read_sdf, file, models)
        elif file.suffix == ".sh3f":
            yield from sweet_home.pieces(file)
        elif file.suffix in MESH_SUFFIXES and set(models.values()).isdisjoint(file.parents):
            yield str(file), None, partial(plain, file)


class Library:
    def __init__(self, models: Path | None = None, photographs: Path | None = None) -> None:
        self.meshes: defaultdict[str, list[Mesh]] = defaultdict(list)
        self.photographs: list[Path] = []
        if photographs:
            files = sorted(photographs.rglob("*"))
            self.photographs = [file for file in files if file.suffix.lower() in PICTURE_SUFFIXES]
            if not self.photographs:
                raise InputError(f"there is no picture under {photographs}")
        if models:
            self._read(models)
            if not self.meshes:
                raise InputError(f"there is no usable 3-D model under {models}")

    def _read(self, folder: Path) -> None:
        for name, kind, read in tqdm(_found(folder), "reading models", disable=None):
            try:
                mesh = read()
            except Exception as error:  # Each format's parser has errors of its own.
                logging.getLogger("md2e").warning("skipped %s: %r", name, error)
                continue
            if kind == "world" and mesh:
                self.meshes[kind].append(mesh)
            elif 0 < sum(len(part.triangles) for part in mesh) <= MAX_TRIANGLES:
                size = np.ptp(bounds(mesh), axis=0)
                if kind := kind or _kind_by_size(size):
                    self.meshes[kind].append(standing(mesh))
