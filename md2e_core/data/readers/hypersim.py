"""Hypersim: linear colour to be tone-mapped, and distances along rays to be turned into z."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from md2e_core.camera import Camera
from md2e_core.data.readers.decode import camera_of, parsing, read_stored
from md2e_core.data.readers.pairs import absolute, find_files, pair_up
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample, Truth

NOMINAL = Camera.from_fov(1024, 768, 60)
CAMERA_TABLE = "metadata_camera_parameters.csv"


def _camera(row: dict[str, str]) -> Camera:
    width, height = (int(float(row[f"settings_output_img_{side}"])) for side in ("width", "height"))
    ray_from_uv = np.array([[float(row[f"M_cam_from_uv_{i}{j}"]) for j in "012"] for i in "012"])
    uv_from_pixel = [[2 / width, 0, 1 / width - 1], [0, -2 / height, 1 - 1 / height], [0, 0, 1]]
    # A tilted lens is a pinhole turned a little. QR takes the turn out and leaves the inverse of K.
    _, inverse = np.linalg.qr(ray_from_uv @ np.array(uv_from_pixel))
    matrix = np.linalg.inv(inverse * np.sign(np.diag(inverse))[:, None])
    (fx, _, cx), (_, fy, cy), _ = (matrix / matrix[2, 2]).tolist()
    return Camera(width, height, fx, fy, cx, cy)


def _camera_rows(path: Path) -> tuple[Path, dict[str, dict[str, str]]]:
    """The table in `path` or, when that is one scene's folder, beside it."""
    for table in (path / CAMERA_TABLE, absolute(path).parent / CAMERA_TABLE):
        if table.is_file():
            with parsing(table), table.open(encoding="utf-8-sig", newline="") as file:
                return table, {row["scene_name"]: row for row in csv.DictReader(file)}
    return path, {}


def _read_array(path: Path) -> np.ndarray:
    import h5py

    with h5py.File(path, "r") as file:
        return np.asarray(file["dataset"], np.float32)


def _tone_map(linear: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """The authors' exposure: nine tenths of the surfaces come out darker than 0.8."""
    linear = np.nan_to_num(linear, posinf=65504).clip(0)
    brightness = (linear @ np.array([0.3, 0.59, 0.11], np.float32))[surface]
    bright = max(float(np.percentile(brightness, 90)), 1e-4) if brightness.size else 1.0
    shown = 0.8 * (linear / bright) ** (1 / 2.2)
    return np.asarray(np.rint(255 * shown.clip(0, 1)), np.uint8)


def _read(image: Path, depth: Path, camera: Camera) -> Truth:
    distance = _read_array(depth)
    surface = np.isfinite(distance)
    rgb = _tone_map(_read_array(image), surface) if image.suffix == ".hdf5" else read_stored(image)
    x, y = camera.fitted(distance.shape[1], distance.shape[0]).slopes()
    z = np.where(surface, distance / np.sqrt(1 + x * x + y * y), np.float32(np.nan))
    return Truth(rgb, z, camera_of(rgb, camera))


def read_hypersim(path: Path, source: Source) -> Iterator[Sample]:
    trajectory = r".*/([^/]+)/images/scene_(cam_\d+)"
    previews, colours, depths = find_files(
        path,
        trajectory + r"_final_preview/frame\.(\d+)\.tonemap\.jpg",
        trajectory + r"_final_hdf5/frame\.(\d+)\.color\.hdf5",
        trajectory + r"_geometry_hdf5/frame\.(\d+)\.depth_meters\.hdf5",
    )
    table, rows = _camera_rows(path)
    with parsing(table):
        scenes = {scene for scene, _, _ in depths}
        cameras = {scene: _camera(rows[scene]) if rows else NOMINAL for scene in scenes}
    for (scene, _, _), name, image, depth in pair_up(path, previews | colours, depths):
        read = partial(_read, image, depth, cameras[scene])
        yield Sample(name, "hypersim", scene, read, dense=True)
