"""What a model says about itself, as stored in its model.json."""

from collections.abc import Mapping
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, ValidationError

from md2e_core.errors import InputError, describe

FORMAT_VERSION = 2  # 1 is the same without `weighed`.
OPSET = 18
PATCH = 14
OUTPUTS = ("depth", "edges", "sky", "error", "score", "focal")

SqeUse = bool | Literal["weighed"]  # `weighed`: training decides how much t counts.
S = TypeVar("S", bound="Strict")


class Strict(BaseModel):
    """Immutable, and a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls: type[S], fields: Mapping[str, object]) -> S:
        """From what a user gave, with any fault named in one line."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(describe(error)) from error


class Architecture(Strict):
    encoder: Literal["small", "base", "large"]
    taps: tuple[int, int, int, int]
    channels: tuple[int, int, int, int]
    block: Literal["residual", "convnext"]
    head_channels: PositiveInt
    output_stride: Literal[1, 2]
    max_depth: PositiveFloat = 200.0
    sqe: SqeUse = True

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
    sha256: dict[str, str]


PRESETS = {
    "small": Architecture(
        encoder="small",
        taps=(3, 6, 9, 12),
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
