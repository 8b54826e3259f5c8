"""Comparing an engine with reference outputs: wrong engines run without complaint."""

from pathlib import Path

import numpy as np

from md2e_core.backends.protocol import Engine, Prediction
from md2e_core.errors import BackendError
from md2e_core.model.folder import REFERENCE, ModelFolder
from md2e_core.model.spec import OUTPUTS
from md2e_core.picture.files import read_picture
from md2e_core.picture.resize import Shape, resize_image

PICTURE = Path(__file__).with_name("self_check.png")  # A rendered room.
# The largest mean difference of any output; relative, except for probabilities.
TOLERANCES = {"fp32": 0.002, "fp16": 0.02, "bf16": 0.02, "int8": 0.08}


class SelfCheckError(BackendError):
    """The engine runs, and is wrong."""


def check_picture(shape: Shape | None = None) -> np.ndarray:
    """The stored picture, or its middle at `shape`."""
    rgb = read_picture(PICTURE)
    if shape is None:
        return rgb
    scale = min(rgb.shape[0] / shape[0], rgb.shape[1] / shape[1])
    top, left = (round((rgb.shape[i] - scale * shape[i]) / 2) for i in (0, 1))
    return resize_image(rgb[top : rgb.shape[0] - top, left : rgb.shape[1] - left], shape)


def stored_reference(folder: ModelFolder) -> tuple[np.ndarray, Prediction]:
    """The network's input when the model was made, and torch's outputs for it."""
    tensors = folder.read(REFERENCE)
    return tensors["image"][0], Prediction.of(tensors)


def check(engine: Engine, image: np.ndarray, expected: Prediction, precision: str) -> None:
    """`expected` is of `image`, which is doubled so that the engine's resize is checked too."""
    compare(engine(image.repeat(2, 0).repeat(2, 1)), expected, precision)


def compare(actual: Prediction, expected: Prediction, precision: str) -> None:
    for name in OUTPUTS:
        value, reference = getattr(actual, name), getattr(expected, name)
        unit = 1 if name in ("edges", "sky", "ground", "focal_power") else reference
        difference = float(np.mean(np.abs(value - reference) / unit))
        if not difference <= TOLERANCES[precision]:  # Also true of NaN.
            raise SelfCheckError(
                f"it failed its self-check: {name} is off by {difference:.1%}, "
                f"and the limit is {TOLERANCES[precision]:.1%}"
            )
