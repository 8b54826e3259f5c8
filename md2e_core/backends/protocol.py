"""What a backend provides."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from md2e_core.model.spec import ADDED_OUTPUTS, OUTPUTS
from md2e_core.picture.resize import Shape

# Each backend's precisions, from the fastest to the safest.
PRECISIONS = {"tensorrt": ("fp16", "fp32"), "torch": ("fp16", "fp32"), "cpu": ("int8", "fp32")}
UNKNOWN = 100.0  # The `error` of a cell of which nothing is known.


class Prediction(NamedTuple):
    """Maps are float32 (h, w) at the network's output size."""

    depth: np.ndarray  # Metres along z.
    edges: np.ndarray
    sky: np.ndarray
    error: np.ndarray  # Expected |log(depth / truth)| once scale is right.
    ground: np.ndarray
    score: float
    focal: float  # Focal length / sqrt(width * height).
    focal_power: float  # Depth grows with this power of true over estimated focal length.
    scale_error: float  # Expected |log(scale / true scale)|.
    enlarged: np.ndarray | None = None  # Depth at the picture's size, if the device made it.

    @classmethod
    def of(cls, outputs: Mapping[str, np.ndarray]) -> "Prediction":
        """From the graph's outputs for a batch of one, copied out of the runtime's buffers."""
        values: dict[str, Any] = {
            name: value[0].copy() if value.ndim > 1 else float(value[0])
            for name, value in outputs.items()
            if name in (*OUTPUTS, "enlarged")
        }
        if "ground" not in values:
            ground = np.full_like(values["depth"], ADDED_OUTPUTS["ground"])
            values |= ADDED_OUTPUTS | {"ground": ground}
        return cls(**values)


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
