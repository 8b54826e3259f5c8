"""Ground labels from a plane fitted to true depth."""

import numpy as np

from md2e_core.data.sample import Truth
from md2e_core.scale.floor import find_floor
from md2e_core.scale.plane import lowest_plane

SPARSE_BELOW = 0.3  # Share of pixels with depth under which a frame is taken for a lidar's.
LIDAR_POINTS = 1200
SLACK, SLACK_PER_METRE = 0.025, 0.01  # Metres that ground may lie off its plane.
STEEP_DOWN = np.array([0, 0.94, 0.34], np.float32)  # For a camera that looks down by 20 degrees.


def ground_plane(truth: Truth) -> np.ndarray | None:
    if truth.camera is None:
        return None
    camera, known = truth.camera.resized(*truth.depth.shape[::-1]), np.isfinite(truth.depth)
    if known.mean() >= SPARSE_BELOW:
        floor = find_floor(truth.depth, camera)
        return floor.plane if floor else None
    points = camera.rays()[known] * truth.depth[known, None]
    points = points[:: len(points) // LIDAR_POINTS | 1]
    return lowest_plane(points, points[:, 1] > 0, 0.1 * len(points))


def with_ground(truth: Truth, heights: tuple[float, float]) -> Truth:
    """A plane is ground only if the camera's height above it lies within `heights`."""
    if truth.camera is None:
        return truth
    depth, plane = truth.depth, ground_plane(truth)
    rays = truth.camera.resized(*depth.shape[::-1]).rays()
    ground = np.full_like(depth, np.nan)
    if plane is not None and heights[0] <= (height := 1 / np.linalg.norm(plane)) <= heights[1]:
        with np.errstate(invalid="ignore"):
            above = (1 - depth * (rays @ plane.astype(np.float32))) * height
            slacks = above / (SLACK + SLACK_PER_METRE * depth)
        ground[abs(slacks) < 1], ground[slacks > 2] = 1, 0
    else:  # Little ground is in view, if any, and it cannot be this high.
        ground[depth * (rays @ STEEP_DOWN) < 0.8 * heights[0]] = 0
        ground[: len(ground) // 3] = 0
    return truth._replace(ground=ground)
