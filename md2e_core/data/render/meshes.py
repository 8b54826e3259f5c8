"""Textured meshes from files, through trimesh. Metres, with z up."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from md2e_core.data.render.textures import Texture, texture_of

SMOOTH_ABOVE = 0.8  # Cosine between a corner's normal and its face's. Under it lies a crease.


class Part(NamedTuple):
    triangles: np.ndarray  # Float32 (N, 3, 3).
    normals: np.ndarray  # Float32 (N, 3, 3), at the corners.
    uv: np.ndarray  # Float32 (N, 3, 2), with v down.
    colour: np.ndarray  # (3,) in 0..1, for a part with no texture.
    texture: Texture | None


Mesh = list[Part]


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors) + 1e-30)
    return np.asarray(vectors / lengths[..., None], np.float32)


def face_normals(triangles: np.ndarray) -> np.ndarray:
    return unit(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))


def transformed(mesh: Iterable[Part], matrix: np.ndarray) -> Mesh:
    linear, shift = matrix[:3, :3].T.astype(np.float32), matrix[:3, 3].astype(np.float32)
    for_normals = np.linalg.inv(linear).T
    return [
        part._replace(
            triangles=(part.triangles.reshape(-1, 3) @ linear + shift).reshape(-1, 3, 3),
            normals=(part.normals.reshape(-1, 3) @ for_normals).reshape(-1, 3, 3),
        )
        for part in mesh
    ]


def bounds(mesh: Mesh) -> np.ndarray:
    """(2, 3): the lowest and the highest corner."""
    corners = np.concatenate([part.triangles.reshape(-1, 3) for part in mesh])
    return np.array([corners.min(0), corners.max(0)])


def standing(mesh: Mesh) -> Mesh:
    """With the middle of its underside at the origin."""
    (low, high), matrix = bounds(mesh), np.eye(4)
    matrix[:3, 3] = *-(low + high)[:2] / 2, -low[2]
    return transformed(mesh, matrix)


def parts_of(scene: Any) -> Iterator[Part]:
    """The parts of a trimesh scene, in its own units and axes."""
    textures: dict[int, Texture] = {}
    for node in scene.graph.nodes_geometry:
        matrix, name = scene.graph[node]
        shape = scene.geometry[name]
        if not len(getattr(shape, "faces", ())):
            continue
        triangles = np.asarray(shape.triangles, np.float32)
        flat, smooth = face_normals(triangles)[:, None], shape.vertex_normals[shape.faces]
        rounded = (flat * smooth).sum(2, keepdims=True) > SMOOTH_ABOVE
        material = getattr(shape.visual, "material", None)
        image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
        uv, texture = np.zeros((len(triangles), 3, 2)), None
        if image and min(image.size) > 2 and shape.visual.uv is not None:
            uv = np.nan_to_num(shape.visual.uv[shape.faces]) * (1, -1)
            if id(image) not in textures:
                textures[id(image)] = texture_of(np.asarray(image.convert("RGB")))
            texture = textures[id(image)]
        colour = (shape.visual if material is None else material).main_color[:3] / 255
        normals = np.where(rounded, smooth, flat).astype(np.float32)
        part = Part(triangles, normals, uv.astype(np.float32), colour, texture)
        yield from transformed([part], matrix)
