"""What a model says about itself, as stored in its model.json."""

from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt, model_validator

from md2e_core.system.strict import Strict

FORMAT_VERSION = 3  # 2 lacks the outputs of `ADDED_OUTPUTS`, and 1 also `weighed`.
FINE_TUNED_TERMS = "Fine-tuned on its owner's recording."
OPSET = 18
PATCH = 14
MAPS = ("depth", "edges", "sky", "error", "ground")
OUTPUTS = (*MAPS, "score", "focal", "focal_power", "scale_error")
# What stands in for them in an older model, and where training starts them.
ADDED_OUTPUTS = {"ground": 0.001, "focal_power": 0.5, "scale_error": 0.15}

SqeUse = bool | Literal["weighed"]  # `weighed`: training decides how much t counts.


class Architecture(Strict):
    encoder: Literal["small", "base", "large"]
    taps: tuple[int, int, int, int]
    channels: tuple[int, int, int, int]
    block: Literal["residual", "convnext"]
    head_channels: PositiveInt
    output_stride: Literal[1, 2]
    max_depth: PositiveFloat = 200.0
    sqe: SqeUse = True
    class_token: bool = (
        True  # Whether it and the mean token reach depth, as its offset and context.
    )

    @property
    def encoder_name(self) -> str:
        return f"vit_{self.encoder}_patch14_reg4_dinov2"


class ModelSpec(Strict):
    format_version: int = FORMAT_VERSION
    architecture: Architecture
    tokens: dict[str, PositiveInt]  # The resize policy: patches per picture, by setting.
    sources: tuple[str, ...]
    terms: str
    relative_error: PositiveFloat  # Nine pixels in ten were no further off, as a share of depth.
    finds_ground: bool = False  # Whether it was trained with labels of ground.
    own_camera: bool = False  # Whether it was fitted to one camera, and so knows its lens.
    sha256: dict[str, str]

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, fields: Any) -> Any:
        """Before format 3, only its terms told that a model was fine-tuned."""
        tuned = str(fields.get("terms")).startswith(FINE_TUNED_TERMS)
        return {"own_camera": tuned, **fields}


PRESETS = {
    "small": Architecture(
        encoder="small",
        taps=(3, 6, 9, 12),
        channels=(32, 64, 96, 96),
        block="residual",
        head_channels=16,
        output_stride=2,
    ),
    "large_light": Architecture(
        encoder="large",
        taps=(9, 15, 20, 24),
        channels=(32, 64, 96, 96),
        block="residual",
        head_channels=16,
        output_stride=2,
    ),
    "large": Architecture(
        encoder="large",
        taps=(6, 12, 18, 24),
        channels=(256, 512, 1024, 1024),
        block="convnext",
        head_channels=32,
        output_stride=1,
    ),
}
