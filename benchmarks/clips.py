"""Videos with true depth, for the benchmarks of streams."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from md2e_core import Camera, DepthEstimator
from md2e_core.backends.protocol import Prediction
from md2e_core.data.readers import Source, list_samples
from md2e_core.data.readers.index import read_rows
from md2e_core.data.render import places
from md2e_core.data.render.frames import OPTICAL_TO_WORLD
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer
from md2e_core.data.sample import Truth
from md2e_core.messages.transforms import transform_matrix
from md2e_core.picture.framing import with_maps

Clip = list[tuple[Truth, float]]  # With stamps in seconds.
NEW_SEED = 4321  # Not trained on.
STOPS_AT = 0.6  # Metres from what is ahead.


class Remembering(DepthEstimator):
    """Runs the network once for a picture that several streams are given in a row."""

    last: tuple[np.ndarray, Prediction] | None = None

    def _predict(self, rgb: np.ndarray, *how: Any) -> Prediction:
        if self.last is None or self.last[0] is not rgb:
            self.last = rgb, super()._predict(rgb, *how)
        return with_maps(self.last[1], np.copy)


def read_clip(path: Path) -> Clip:
    stamps = [float(row["timestamp"]) for _, row in read_rows(path / "index.csv")]
    samples = list_samples(Source(path=path))
    return [(sample.load(), stamp) for sample, stamp in zip(samples, stamps, strict=True)]


def read_poses(path: Path) -> list[np.ndarray]:
    """From the optical frame to the world's."""
    rows = [row for _, row in read_rows(path / "index.csv")]

    def part(row: dict[str, str], prefix: str, axes: str) -> SimpleNamespace:
        return SimpleNamespace(**{axis: float(row[prefix + axis]) for axis in axes})

    return [
        transform_matrix(
            SimpleNamespace(translation=part(r, "t", "xyz"), rotation=part(r, "q", "xyzw"))
        )
        for r in rows
    ]


def drive_at_a_wall(seed: int = NEW_SEED) -> Clip:
    """A rendered room at 0.75 m/s, with sensor noise."""
    scene, rng, clip = Scene(np.random.default_rng(seed)), np.random.default_rng(0), []
    start = np.array([0, places.room(scene).y[0], 1.8])
    renderer, camera = Renderer(scene), Camera.from_fov(512, 384, 65)
    ahead = OPTICAL_TO_WORLD[:, 2]
    for number, way in enumerate(
        np.arange(0, renderer.cast(start, ahead[None])[0] - STOPS_AT, 0.025)
    ):
        renderer.rng = np.random.default_rng(0)  # The same light in every frame.
        rgb, depth, _ = renderer.render(camera, start + way * ahead, OPTICAL_TO_WORLD, start)
        noisy = rng.normal(rgb, 2).clip(0, 255).astype(np.uint8)
        clip.append((Truth(noisy, depth, camera), number / 30))
    return clip
