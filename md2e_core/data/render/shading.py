"""Ray casting and shading: direct light with shadows, ambient occlusion, sky and haze."""

import cv2
import numpy as np
from embreex import mesh_construction, rtcore_scene

from md2e_core.camera import Camera
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.textures import LEVELS, SIZE, noise, texture_bank
from md2e_core.picture.resize import resize_map

OCCLUSION_STEP, OCCLUSION_RAYS = 4, 6


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...i,...i->...", a, b))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.sqrt(_dot(vectors, vectors) + 1e-30)[..., None], np.float32)


class Renderer:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.rng = scene, scene.rng
        triangles = np.concatenate(scene.triangles).astype(np.float32)
        self.embree = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self.embree, triangles)
        self.normals = _unit(
            np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        )
        self.material_of = np.repeat(scene.material_of, [len(part) for part in scene.triangles])
        self.materials = np.array(scene.materials, np.float32)

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The triangle that each ray hits, and how many direction lengths away; +Inf if none."""
        flat = [
            np.array(part, np.float32).reshape(-1, 3)
            for part in np.broadcast_arrays(origins, directions)
        ]
        hits = self.embree.run(*flat, output=1)
        reach = np.where(hits["geomID"] < 0, np.inf, hits["tfar"]).astype(np.float32)
        return hits["primID"].reshape(directions.shape[:-1]), reach.reshape(directions.shape[:-1])

    def render(
        self, camera: Camera, position: np.ndarray, rotation: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """uint8 RGB, and float32 depth along z with +Inf for sky. `rotation` is camera to world."""
        rays = camera.rays() @ rotation.T.astype(np.float32)
        triangle, depth = self.cast(position, rays)
        sky = np.isinf(depth)
        z = np.where(sky, 1, depth)
        normal = self.normals.take(triangle, 0)
        facing = _dot(normal, rays)
        normal *= -np.sign(facing)[..., None]
        points = position.astype(np.float32) + z[..., None] * rays
        points += (1e-3 + 1e-4 * z[..., None]) * normal

        material = self.materials.take(self.material_of.take(triangle), 0)
        footprint = z / camera.fx / np.sqrt(np.maximum(abs(facing), 0.01))
        light = self._light(points, normal, rays) + material[..., 8:]
        colour = self._albedo(points, normal, material, footprint) * light
        colour *= self.rng.uniform(0.13, 0.3) / max(
            colour[~sky].mean() if not sky.all() else 1, 1e-3
        )
        if self.scene.outdoors:
            backdrop, horizon = self._sky(_unit(rays))
            colour += (horizon - colour) * (1 - np.exp(-z / self.rng.uniform(700, 4000)))[..., None]
            colour[sky] = backdrop[sky]
        picture = cv2.pow(colour / (0.8 + 0.25 * colour), 1 / 2.2)
        picture = cv2.GaussianBlur(picture, (3, 3), self.rng.uniform(0.45, 0.7))
        return cv2.convertScaleAbs(picture, alpha=255), depth

    def _albedo(
        self, points: np.ndarray, normal: np.ndarray, material: np.ndarray, footprint: np.ndarray
    ) -> np.ndarray:
        x, y, z = np.moveaxis(points, -1, 0)
        level = abs(normal[..., 2]) > 0.7
        u, v = np.where(~level & (abs(normal[..., 0]) > 0.7), y, x), np.where(level, y, z)
        density = SIZE / material[..., 7]
        blur = np.log2(np.maximum(footprint * density, 1)).round().clip(0, LEVELS - 1).astype(int)
        row, column = (np.floor(w * density).astype(int) & (SIZE - 1) for w in (v, u))
        mix = texture_bank()[material[..., 6].astype(int), blur, row, column]
        return np.asarray(
            material[..., :3] + (material[..., 3:6] - material[..., :3]) * mix[..., None]
        )

    def _light(self, points: np.ndarray, normal: np.ndarray, rays: np.ndarray) -> np.ndarray:
        if self.scene.outdoors:
            sun = _unit(np.array([*self.rng.normal(size=2), self.rng.uniform(0.5, 2)]))
            offset, power = (
                np.broadcast_to(1000 * sun, points.shape),
                self.rng.choice([0.2, 1.5, 3]),
            )
        else:
            lamps = np.array(self.scene.lamps, np.float32)
            offset = (
                lamps[
                    np.argmin(np.linalg.norm(lamps - np.median(points[::9, ::9], (0, 1)), axis=1))
                ]
                - points
            )
            power = self.rng.uniform(0.4, 1.8) / (1 + _dot(offset, offset) / 12)
        towards = _unit(offset)
        lit = (self.cast(points[::2, ::2], offset[::2, ::2])[1] > 1).astype(np.float32)
        lit = resize_map(
            cv2.GaussianBlur(lit, (0, 0), 0.6 if self.scene.outdoors else 1.5), points.shape[:2]
        )
        gloss = (
            self.rng.uniform(0, 1) * _dot(normal, _unit(towards - _unit(rays))).clip(0.5, 1) ** 30
        )
        direct = (power * lit * (_dot(normal, towards).clip(0) + gloss)).astype(np.float32)
        ambient = self._openness(points, normal) * (
            0.8 + normal @ np.array([0.1, 0.05, 0.12], np.float32)
        )
        warmth = 1 + self.rng.uniform(0, 0.2) * np.array([1, 0, -1], np.float32)
        return np.asarray(direct[..., None] * warmth + ambient[..., None])

    def _openness(self, points: np.ndarray, normal: np.ndarray) -> np.ndarray:
        coarse = (slice(OCCLUSION_STEP // 2, None, OCCLUSION_STEP),) * 2
        spread = _unit(
            self.rng.standard_normal((OCCLUSION_RAYS, *points[coarse].shape), np.float32)
        )
        reach = self.cast(points[coarse], _unit(normal[coarse] + 0.98 * spread))[1]
        free = np.minimum(reach / (3.0 if self.scene.outdoors else 0.7), 1).mean(0)
        return 0.2 + 0.8 * resize_map(cv2.GaussianBlur(free, (0, 0), 1.3), points.shape[:2])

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
