"""Point clouds from masked depth."""

from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from md2e_core.camera import Camera
from md2e_core.frame import DepthFrame
from md2e_core.outputs.floor import on_floor
from md2e_core.outputs.masking import NINE_IN_TEN, Masking, expected_error
from md2e_core.picture.guided import BLEND_LIMIT, REACH
from md2e_core.picture.resize import resize_map
from md2e_core.system.strict import Strict

# Points along the longer side. The network sees no finer than the first.
CLOUD_CELLS, CLEARING_CELLS = 320, 80
REACHED = 0.9  # Of the way to the floor. Ground that is nearer lies on a ramp.


class CloudSettings(Strict):
    stride: int = Field(
        0,
        ge=0,
        le=64,
        description="Use every nth pixel of every nth row; 0 for about 320 points along the "
        "longer side.",
    )
    voxel_size: float = Field(
        0.0,
        ge=0,
        le=10,
        description="Keep one point in each cube of this many metres; 0 keeps all.",
    )
    organised: bool = Field(
        False,
        description="Keep the picture's grid, with NaN where depth is not known. Ignores the "
        "voxel size.",
    )
    clearing: bool = Field(False, description="Publish rays for clearing a costmap.")


def coloured_cloud(
    depth: np.ndarray, rgb: np.ndarray, camera: Camera, settings: CloudSettings
) -> np.ndarray:
    """Float32 (rows, columns, 4) in the optical frame; one row of finite points unless organised.

    The fourth value holds the bytes blue, green, red and zero, as PCL packs `rgb`.
    """
    stride = settings.stride or max(1, round(max(depth.shape) / CLOUD_CELLS))
    colours = cv2.cvtColor(_every(rgb, stride), cv2.COLOR_RGB2BGRA)
    cloud = np.empty((*colours.shape[:2], 4), np.float32)
    camera.unproject(depth, stride, cloud)
    # With the top byte clear, no colour reads as a NaN float.
    np.bitwise_and(colours.view(np.uint32)[..., 0], 0xFFFFFF, out=cloud.view(np.uint32)[..., 3])
    if settings.organised:
        return cloud
    points = cloud.reshape(-1, 4).compress(np.isfinite(cloud[..., 2]).ravel(), 0)
    return (_one_per_voxel(points, settings.voxel_size) if settings.voxel_size else points)[None]


def _every(rgb: np.ndarray, stride: int) -> np.ndarray:
    return rgb if stride == 1 else rgb[::stride].take(np.arange(0, rgb.shape[1], stride), 1)


def _one_per_voxel(points: np.ndarray, size: float) -> np.ndarray:
    """A real point of each voxel: an average could lie between two surfaces."""
    x, y, z = (np.floor(points[:, axis] / max(size, 1e-3)).astype(np.int64) for axis in range(3))
    keys = (x << 42) + (y << 21) + z
    # Neighbours in a row mostly share a voxel, and dropping them first leaves far less to sort.
    starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
    return points.take(starts[np.unique(keys[starts], return_index=True)[1]], 0)


def without_floor(frame: DepthFrame, masked: np.ndarray) -> np.ndarray:
    """`masked` depth, with NaN for the ground."""
    floor = on_floor(frame)
    # Enlarging gives some pixels of an obstacle's outermost cells to the floor behind it.
    beside = cv2.dilate(floor.view(np.uint8), REACH) > 0
    farthest = np.where(beside, frame.prediction.depth * BLEND_LIMIT**2, np.float32(np.inf))
    farthest[floor] = 0
    beyond = masked > resize_map(farthest, masked.shape, cv2.INTER_NEAREST_EXACT)
    return np.where(beyond, np.float32(np.nan), masked)


def clearing_cloud(frame: DepthFrame, masking: Masking) -> np.ndarray:
    """Float32 (1, N, 3): the ends of rays through space that is very likely free.

    Each stops short of the nearest surface around it by that surface's error, or reaches a floor
    whose place is known. There is none near an unknown pixel, and none into the sky.
    """
    prediction = frame.prediction
    depth, stride = prediction.depth, max(1, max(prediction.depth.shape) // CLEARING_CELLS)
    reach = depth * np.exp(-NINE_IN_TEN * expected_error(prediction))
    if frame.mount is not None:
        to_floor = frame.mounted().to_floor
        reach = np.where(
            on_floor(frame) & (depth > REACHED * to_floor), np.minimum(depth, to_floor), reach
        )
    known = (frame.marks(masking) == 0) & frame.seen_cells()
    reach *= known & (depth >= masking.min_range) & (frame.problem is None)
    ends = cv2.erode(reach, np.ones((stride | 1,) * 2, np.uint8))
    points = frame.camera.resized(*depth.shape[::-1]).unproject(ends, stride).reshape(-1, 3)
    return np.asarray(points[points[:, 2] > 0][None])


def write_ply(path: Path, cloud: np.ndarray) -> None:
    """A `coloured_cloud` as binary PLY."""
    vertices = cloud.reshape(-1, 4).view(np.uint8)[:, [*range(12), 14, 13, 12]]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment metres; x right, y down, z forward",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        "end_header\n",
    ]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())
