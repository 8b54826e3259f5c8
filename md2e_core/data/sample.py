"""One picture with ground truth, as every reader delivers it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from md2e_core.camera import Camera
from md2e_core.errors import InputError


class Truth(NamedTuple):
    rgb: np.ndarray  # uint8 (H, W, 3).
    depth: np.ndarray  # float32 metres along z, same view at any size; NaN unknown, +Inf sky.
    camera: Camera | None = None  # At the picture's size.
    ground: np.ndarray | None = None  # float32 at depth's size: 1 ground, 0 not, NaN unknown.


@dataclass(frozen=True, slots=True)
class Sample:
    """Listing a sample opens none of its pixels."""

    name: str
    source: str
    scene: str
    read: Callable[[], Truth]
    dense: bool = False  # Exact boundaries, fit for edge labels.

    def load(self) -> Truth:
        try:
            rgb, depth, camera, ground = self.read()
        except (OSError, ValueError, KeyError, EOFError) as error:
            raise InputError(f"{self.name} cannot be read: {error}") from error
        if depth.ndim != 2:
            raise InputError(f"{self.name}: depth must have one channel, not shape {depth.shape}")
        if abs(depth.shape[1] / depth.shape[0] * rgb.shape[0] / rgb.shape[1] - 1) > 0.02:
            raise InputError(
                f"{self.name}: depth {depth.shape} and picture {rgb.shape[:2]} are not one view"
            )
        depth = np.where(depth > 0, depth, np.nan).astype(np.float32, copy=False)
        if not np.isfinite(depth).any():
            raise InputError(f"{self.name} has no pixel with depth")
        if ground is not None and ground.shape != depth.shape:
            raise InputError(f"{self.name}: ground is {ground.shape}, but depth is {depth.shape}")
        return Truth(rgb, depth, camera, ground)
