"""What a backend provides."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from md2e_core.model.spec import OUTPUTS
from md2e_core.picture.resize import Shape

# Each backend's precisions, from the fastest to the safest.
PRECISIONS = {"tensorrt": ("fp16", "fp32"), "torch": ("fp16", "fp32"), "cpu": ("int8", "fp32")}


class Prediction(NamedTuple):
    """Maps are float32 (h, w) at the network's output size."""

    depth: np.ndarray  # Metres along z.
    edges: np.ndarray
    sky: np.ndarray
    error: np.ndarray  # Expected |log(depth / truth)|.
    score: float
    focal: float  # Focal length / sqrt(width * height).
    enlarged: np.ndarray | None = None  # Depth at the picture's size, if the device made it.

    @classmethod
    def of(cls, outputs: Mapping[str, np.ndarray]) -> "Prediction":
        """From the graph's outputs for a batch of one, copied out of the runtime's buffers."""
        depth, edges, sky, error, score, focal = (outputs[name][0].copy() for name in OUTPUTS)
        enlarged = outputs["enlarged"][0].copy() if "enlarged" in outputs else None
        return cls(depth, edges, sky, error, float(score), float(focal), enlarged)


class Engine(Protocol):
    """The network at one input shape and precision."""

    def __call__(self, rgb: np.ndarray) -> Prediction:
        """`rgb` is uint8 (H, W, 3) of any size."""


class Target(NamedTuple):
    backend: str
    precision: str
    shape: Shape

    def __str__(self) -> str:
        return f"{self.backend} {self.precision} at {self.shape[1]}x{self.shape[0]}"
