"""What a model says about itself, as stored in its model.json."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from md2e_core.system.strict import Strict

FORMAT_VERSION = 2  # 1 is the same without `weighed`.
OPSET = 18
PATCH = 14
OUTPUTS = ("depth", "edges", "sky", "error", "score", "focal")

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
