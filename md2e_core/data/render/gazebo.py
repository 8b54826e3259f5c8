"""The visible meshes of Gazebo's models and worlds (SDFormat). Other shapes are left out."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh

from md2e_core.data.render.meshes import Mesh, parts_of, transformed

MAX_NESTING = 12


def _pose(element: ElementTree.Element) -> np.ndarray:
    values = np.array((element.findtext("pose") or "").split() or ["0"] * 6, float)
    return np.asarray(trimesh.transformations.compose_matrix(None, None, values[3:], values[:3]))


class _Resolver(trimesh.resolvers.FilePathResolver):
    """Gazebo also looks for a mesh's textures elsewhere in its model's folder."""

    def __init__(self, mesh: Path) -> None:
        super().__init__(str(mesh))
        self.files = {file.name: file for file in mesh.parents[1].rglob("*")}

    def get(self, name: str) -> bytes:
        return self.files[name.strip().replace("\\", "/").rpartition("/")[2]].read_bytes()


@lru_cache(256)
def _mesh(file: Path) -> Mesh:
    mesh = list(parts_of(trimesh.load_scene(file, resolver=_Resolver(file), process=False)))
    if file.suffix.lower() != ".dae":
        return mesh
    # Gazebo applies COLLADA's unit, and ignores its up axis.
    metres = re.search(rb'<unit[^>]*meter="([^"]+)"', file.read_bytes())
    return transformed(mesh, np.diag([float(metres[1]) if metres else 1] * 3 + [1]))


def read_sdf(file: Path, models: Mapping[str, Path], nesting: int = 0) -> Mesh:
    """`models` gives each model's folder by name. What is not among them is left out."""

    def resolved(uri: str | None) -> Path | None:
        name, _, rest = (uri or "").strip().rpartition("://")[2].partition("/")
        if name == "models":
            name, _, rest = rest.partition("/")
        return models[name] / rest if name in models else None

    def visible(element: ElementTree.Element) -> Mesh:
        mesh: Mesh = []
        if element.tag == "include" and (folder := resolved(element.findtext("uri"))):
            mesh = read_sdf(folder / "model.sdf", models, nesting + 1)
        elif element.tag == "visual":
            path = resolved(element.findtext("geometry/mesh/uri"))
            if path and path.is_file() and element.find("geometry/mesh/submesh") is None:
                scale = (element.findtext("geometry/mesh/scale") or "1 1 1").split()
                mesh = transformed(_mesh(path), np.diag([*map(float, scale), 1]))
        elif element.tag in ("sdf", "world", "model", "link"):
            mesh = [part for child in element for part in visible(child)]
        return transformed(mesh, _pose(element)) if mesh else mesh

    return visible(ElementTree.parse(file).getroot()) if nesting < MAX_NESTING else []
