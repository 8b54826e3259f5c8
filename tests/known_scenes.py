"""Frames whose geometry is known exactly."""

import numpy as np

from md2e_core import Camera, DepthEstimator, DepthFrame
from md2e_core.backends.protocol import Prediction
from md2e_core.picture.framing import with_maps

CAMERA = Camera.from_fov(160, 120, 65)


def frame_of(depth, size=1, scale_error=0.01, **maps):
    """A frame whose network output is `depth`, (120, 160), for a picture `size` times as large."""
    depth = np.asarray(depth, np.float32)
    zero = np.zeros_like(depth)
    maps = {"edges": zero, "sky": zero, "error": zero + 0.05, "ground": zero * np.nan} | maps
    camera = CAMERA.resized(160 * size, 120 * size)
    rgb = np.zeros((*camera.shape, 3), np.uint8)
    whole = {"score": 5.0, "focal": 0.9, "focal_power": 0.5, "scale_error": scale_error}
    return DepthFrame(rgb, camera, Prediction(depth, **maps, **whole))


def room(height=1.0, wall=5.0):
    """A level camera `height` above a floor that ends at a wall."""
    down = np.maximum(CAMERA.rays()[..., 1], 1e-6)
    return np.minimum(height / down, wall)


class Told(DepthEstimator):
    """In the network's place, gives the depth that it was told. All after that is the product's."""

    def told(self, depth, **maps):
        self.model.spec = self.model.spec.model_copy(update={"finds_ground": True})
        self.prediction = frame_of(depth, scale_error=0.15, **maps).prediction
        return self

    def _predict(self, *_):
        return with_maps(self.prediction, np.copy)


def landmarks(truth, count=60, wrong=0.1, camera=CAMERA, seed=1):
    rng = np.random.default_rng(seed)
    points = camera.unproject(truth.astype(np.float32)).reshape(-1, 3)
    factors = rng.normal(1, 0.02, count)
    factors[: int(wrong * count)] = np.exp(rng.uniform(-1, 1, int(wrong * count)))
    return points[rng.choice(truth.size, count, replace=False)] * factors[:, None]
