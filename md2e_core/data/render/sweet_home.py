"""Sweet Home 3D's furniture libraries (.sh3f), whose catalogue gives each piece's true size."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import numpy as np
import trimesh

from md2e_core.data.render.meshes import Mesh, bounds, parts_of, transformed

KINDS = {"Characters": "person", "Vehicles": "vehicle", "Exterior": "outdoor"}
Y_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])
MAX_BYTES = 2_500_000  # Of one mesh. Larger ones take seconds to read, and look no better.


def _read(archive: ZipFile, piece: dict[str, str]) -> Mesh:
    model = PurePosixPath(piece["model"].lstrip("/"))
    beside = {
        name.removeprefix(f"{model.parent}/"): io.BytesIO(archive.read(name))
        for name in archive.namelist()
        if name.startswith(f"{model.parent}/")
    }
    resolver = trimesh.resolvers.ZipResolver(beside)
    scene = trimesh.load_scene(beside[model.name], model.suffix[1:], resolver, process=False)
    turn = np.eye(4)
    if "modelRotation" in piece:
        turn[:3, :3] = np.array(piece["modelRotation"].split(), float).reshape(3, 3)
    mesh = transformed(parts_of(scene), Y_UP @ turn)
    metres = np.array([float(piece[side]) for side in ("width", "depth", "height")]) / 100
    return transformed(mesh, np.diag([*metres / np.ptp(bounds(mesh), axis=0).clip(1e-6), 1]))


def pieces(file: Path) -> Iterator[tuple[str, str | None, Callable[[], Mesh]]]:
    """Each piece's name, its kind if its size does not tell that, and a way to read it."""
    catalogue: defaultdict[str, dict[str, str]] = defaultdict(dict)
    with ZipFile(file) as archive:
        text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
        for key, number, value in re.findall(r"(?m)^(\w+)#(\d+)=(.*)$", text):
            catalogue[number][key] = value.strip()
        for piece in catalogue.values():
            if archive.getinfo(piece["model"].lstrip("/")).file_size > MAX_BYTES:
                continue
            kind = KINDS.get(piece.get("category", ""))
            if piece.get("doorOrWindow") == "true":
                kind = "door" if float(piece["height"]) > 190 else "hung"
            elif float(piece.get("elevation", 0)) > 100:
                kind = "hung"
            yield piece["model"], kind, partial(_read, archive, piece)
