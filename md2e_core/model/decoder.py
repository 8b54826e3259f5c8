"""A DPT-style decoder: four encoder taps, fused from coarse to fine."""

from timm.models.convnext import ConvNeXtBlock
from torch import Tensor, nn
from torch.nn import functional as F

from md2e_core.model.spec import Architecture

ENLARGEMENTS = (4, 2, 1, 1)  # Of each tap, relative to the patch grid.


def conv3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def resized_like(features: Tensor, other: Tensor) -> Tensor:
    return F.interpolate(features, size=other.shape[2:], mode="bilinear")


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = conv3(channels, channels), conv3(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features).relu())


class Decoder(nn.Module):
    def __init__(self, width: int, architecture: Architecture) -> None:
        super().__init__()
        channels = architecture.channels
        block = ResidualBlock if architecture.block == "residual" else ConvNeXtBlock
        self.reassemble = nn.ModuleList(
            nn.Linear(width, count * factor**2)
            for count, factor in zip(channels, ENLARGEMENTS, strict=True)
        )
        self.context = nn.Linear(2 * width, channels[-1])
        self.narrow = nn.ModuleList(nn.Conv2d(channels[i + 1], channels[i], 1) for i in range(3))
        self.blocks = nn.ModuleList(block(count) for count in channels)

    def forward(
        self, taps: list[Tensor], summary: Tensor | None, rows: int, columns: int
    ) -> Tensor:
        """Four (N, rows * columns, width) and (N, 2 width) to (N, channels, 4 rows, 4 columns)."""
        levels = []
        for tap, layer, factor in zip(taps, self.reassemble, ENLARGEMENTS, strict=True):
            cells = (
                layer(tap).reshape(tap.shape[0], rows, columns, factor, factor, -1).transpose(2, 3)
            )
            levels.append(cells.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2))
        context = 0 if summary is None else self.context(summary)[..., None, None]
        fused: Tensor = self.blocks[3](levels[3] + context)
        for i in (2, 1, 0):
            fused = self.narrow[i](fused)
            if ENLARGEMENTS[i] != ENLARGEMENTS[i + 1]:
                fused = resized_like(fused, levels[i])
            fused = self.blocks[i](fused + levels[i])
        return fused
