"""Ray casting and shading: lamps or the sun, shadows, occlusion, shiny floors, sky and haze."""

from typing import NamedTuple

import cv2
import numpy as np
from embreex import mesh_construction, rtcore_scene

from md2e_core.camera import Camera
from md2e_core.data.render.meshes import face_normals, unit
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.textures import Atlas, noise, pattern
from md2e_core.picture.resize import resize_map

OCCLUSION_STEP, OCCLUSION_RAYS = 4, 6
GRAIN_TILE = 0.12  # Metres. From close by, no real surface is even.


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...i,...i->...", a, b))


def _area(a: np.ndarray) -> np.ndarray:
    """Twice the area of (N, 3, 2 or 3) triangles."""
    u, v = a[:, 1] - a[:, 0], a[:, 2] - a[:, 0]
    return np.asarray(np.sqrt(np.maximum(_dot(u, u) * _dot(v, v) - _dot(u, v) ** 2, 0)))


class View(NamedTuple):
    rgb: np.ndarray  # uint8 (H, W, 3).
    depth: np.ndarray  # Float32 metres along z; +Inf for sky.
    ground: np.ndarray  # Boolean.


class _Hits(NamedTuple):
    reach: np.ndarray
    points: np.ndarray  # Lifted off their surface.
    normal: np.ndarray
    albedo: np.ndarray
    glow: np.ndarray


class Renderer:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.rng = scene, scene.rng
        triangles, normals, uv = (
            np.concatenate([surface[i] for surface in scene.surfaces], dtype=np.float32)
            for i in range(3)
        )
        self.embree = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self.embree, triangles)
        self.faces, self.corners = face_normals(triangles), np.concatenate([unit(normals), uv], 2)
        self.uv_per_metre = np.sqrt(_area(uv) / (_area(triangles) + 1e-12))
        self.material_of = np.repeat(
            [surface.material for surface in scene.surfaces],
            [len(surface.triangles) for surface in scene.surfaces],
        )
        self.colours = np.array([[*m.first, *m.second, m.glow] for m in scene.materials], "f4")
        self.atlas = Atlas([*(m.texture for m in scene.materials), pattern("grain", 0)])

    def _run(self, origins: np.ndarray, directions: np.ndarray) -> dict[str, np.ndarray]:
        origins, directions = np.broadcast_arrays(origins, directions)
        flat = [np.array(part, np.float32).reshape(-1, 3) for part in (origins, directions)]
        hits = self.embree.run(*flat, output=1)
        missed = hits["geomID"] < 0
        for name, value in (("tfar", np.inf), ("primID", 0), ("u", 0), ("v", 0)):
            hits[name][missed] = value
        return {k: hits[k].reshape(directions.shape[:-1]) for k in ("tfar", "primID", "u", "v")}

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """How many direction lengths away each ray hits; +Inf if it does not."""
        return self._run(origins, directions)["tfar"]

    def _hits(self, origins: np.ndarray, rays: np.ndarray, focal: float) -> _Hits:
        found = self._run(origins, rays)
        reach, triangle = found["tfar"], found["primID"]
        z, face = np.where(np.isinf(reach), 1, reach), self.faces.take(triangle, 0)
        facing = _dot(face, rays)
        side = -np.sign(facing)[..., None]
        points = origins + z[..., None] * rays + (3e-4 + 1e-4 * z[..., None]) * side * face
        weights = np.stack([1 - found["u"] - found["v"], found["u"], found["v"]], -1)
        blended = np.einsum("...i,...ij->...j", weights, self.corners.take(triangle, 0))
        normal = blended[..., :3] * (side * np.sign(_dot(blended[..., :3], face))[..., None])

        material = self.material_of.take(triangle)
        colours = self.colours.take(material, 0)
        footprint = z / focal / np.sqrt(np.maximum(abs(facing), 0.01))
        mix = self.atlas.sample(
            material, blended[..., 3:], footprint * self.uv_per_metre.take(triangle)
        )
        slant = np.array([[0.9, 0.3], [-0.3, 0.9], [0.6, -0.7]], np.float32) / GRAIN_TILE
        grain = self.atlas.sample(
            np.full_like(material, -1), points @ slant, footprint / GRAIN_TILE
        )
        albedo = colours[..., :3] + (colours[..., 3:6] - colours[..., :3]) * mix
        albedo *= 1 + self.rng.uniform(0, 0.3) * (grain - 0.3)
        return _Hits(reach, points, normal, albedo * albedo, colours[..., 6:])

    def render(
        self,
        camera: Camera,
        position: np.ndarray,
        rotation: np.ndarray,
        lit_from: np.ndarray | None = None,
    ) -> View:
        """`rotation` is camera to world. The lamp is in sight of `lit_from`, else the camera."""
        rays, position = camera.rays() @ rotation.T.astype(np.float32), position.astype(np.float32)
        hits = self._hits(position, rays, camera.fx)
        sky = np.isinf(hits.reach)
        ground = (
            ~sky & (hits.points[..., 2] < self.scene.ground_below) & (hits.normal[..., 2] > 0.9)
        )
        light = self._light(hits, rays, position if lit_from is None else lit_from)
        colour = hits.albedo * (light + hits.glow)
        if not self.scene.outdoors and self.rng.random() < 0.5:
            colour += self._sheen(hits, rays, camera.fx) * (ground[..., None] * light.mean())
        mean = float(colour[~sky].mean()) if not sky.all() else 1.0
        colour *= self.rng.uniform(0.1, 0.32) / max(mean, 1e-3)
        if self.scene.outdoors:
            backdrop, horizon = self._sky(unit(rays))
            haze = 1 - np.exp(-hits.reach / self.rng.uniform(700, 4000))
            colour += (horizon - colour) * haze[..., None]
            colour[sky] = backdrop[sky]
        picture = cv2.pow(np.maximum(colour / (0.8 + 0.25 * colour), 0), 1 / 2.1)
        picture = cv2.GaussianBlur(picture, (3, 3), self.rng.uniform(0.45, 0.7))
        return View(cv2.convertScaleAbs(picture, alpha=255), hits.reach, ground)

    def _sheen(self, hits: _Hits, rays: np.ndarray, focal: float) -> np.ndarray:
        """What a level surface would mirror. To a low camera, most hard floors shine."""
        upward = rays[1::3, 1::3] * np.array([1, 1, -1], np.float32)
        mirrored = self._hits(hits.points[1::3, 1::3], upward, focal / 3)
        fresnel = 0.04 + self.rng.uniform(0.1, 0.7) * (1 - abs(unit(upward)[..., 2:])) ** 5
        spread = self.rng.uniform(0.4, 2.5)
        seen = mirrored.albedo * (0.8 + mirrored.glow) * fresnel
        return resize_map(cv2.GaussianBlur(seen, (0, 0), spread, None, 2 * spread), rays.shape[:2])

    def _lamp(self, position: np.ndarray) -> np.ndarray:
        """A place in free space that is in sight of `position`."""
        directions = unit(self.rng.normal((0, 0, 0.7), 1, (6, 3)))
        directions[:, 2] = abs(directions[:, 2])
        reach = np.minimum(self.cast(position, directions), 5)
        return np.asarray(position + 0.7 * reach.max() * directions[reach.argmax()], np.float32)

    def _light(self, hits: _Hits, rays: np.ndarray, position: np.ndarray) -> np.ndarray:
        points, normal = hits.points, hits.normal
        if self.scene.outdoors:
            sun = unit(np.array([*self.rng.normal(size=2), self.rng.uniform(0.5, 2)]))
            offset = np.broadcast_to(1000 * sun, points.shape)
            power = self.rng.choice([0.2, 1.5, 3]).item()
        else:
            offset = self._lamp(position) - points
            power = self.rng.uniform(0.3, 2.2) / (1 + _dot(offset, offset) / 12)
        towards = unit(offset)
        lit = (self.cast(points[::2, ::2], offset[::2, ::2]) > 1).astype(np.float32)
        softness = 0.6 if self.scene.outdoors else self.rng.uniform(0.7, 4)
        lit = resize_map(cv2.GaussianBlur(lit, (0, 0), softness), points.shape[:2])
        gloss = self.rng.uniform(0, 1) * _dot(normal, unit(towards - unit(rays))).clip(0.5, 1) ** 30
        direct = (power * lit * (_dot(normal, towards).clip(0) + gloss)).astype(np.float32)
        slant = self.rng.normal((0, 0, 0.12), 0.1).astype(np.float32)
        ambient = self._openness(points, normal) * (0.8 + normal @ slant)
        warmth = 1 + self.rng.uniform(-0.05, 0.2) * np.array([1, 0, -1], np.float32)
        return np.asarray(direct[..., None] * warmth + ambient[..., None])

    def _openness(self, points: np.ndarray, normal: np.ndarray) -> np.ndarray:
        coarse = (slice(OCCLUSION_STEP // 2, None, OCCLUSION_STEP),) * 2
        spread = unit(self.rng.standard_normal((OCCLUSION_RAYS, *points[coarse].shape), np.float32))
        reach = self.cast(points[coarse], unit(normal[coarse] + 0.98 * spread))
        free = np.minimum(reach / (3.0 if self.scene.outdoors else 0.7), 1).mean(0)
        return 0.15 + 0.85 * resize_map(cv2.GaussianBlur(free, (0, 0), 1.5), points.shape[:2])

    def _sky(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sky's colour along each direction, and at the horizon."""
        rng, up = self.rng, directions[..., 2:].clip(0, 1)
        zenith = np.array(
            [rng.uniform(0.08, 0.35), rng.uniform(0.3, 0.5), rng.uniform(0.7, 1)], np.float32
        )
        horizon = np.array([1, 0.7, 0.45] if rng.random() < 0.1 else [0.7, 0.82, 0.95], np.float32)
        clear = horizon + (zenith - horizon) * up ** rng.uniform(0.3, 0.8)
        where = directions[..., :2] / (up + 0.15) * rng.uniform(15, 45)
        field = cv2.remap(
            noise(rng, 1.6, size=256),
            where[..., 0].astype(np.float32),
            where[..., 1].astype(np.float32),
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_WRAP,
        )[..., None]
        cover = (rng.uniform(0.4, 1.5) * (field + rng.uniform(-3, 3.5))).clip(0, 1)
        cloud = rng.uniform(0.55, 1.1) * (1 - rng.uniform(0, 0.15) * field)
        return (clear + (cloud - clear) * cover) * rng.choice([0.7, 1, 1, 1.5, 3]).item(), horizon
