"""The spectral quantile estimator: one number, t, from the spectrum of an edge map."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

BINS = 256
BIN_SPREAD = 1.5
SOFTNESS = 0.01
RANGES = {"quantile": (0.35, 0.65), "sharpness": (5, 80), "cutoff": (0.02, 0.10), "mix": (0, 1)}


class _Axis:
    """The DFT along one axis of length n, as real rows for the frequencies 0 to 1/2.

    TensorRT 10 has no DFT, and a real map's power depends on |fy| and |fx| alone once
    mirrored frequencies are summed, so a quarter of the plane is exact.
    """

    def __init__(self, n: int, device: torch.device) -> None:
        position = torch.arange(n, device=device, dtype=torch.float32)
        index = torch.arange(n // 2 + 1, device=device, dtype=torch.float32)
        turns = index[:, None] * position
        # Whole turns are removed first, which keeps the angle exact in float32.
        angle = (turns - torch.floor(turns / n) * n) / n * (2 * math.pi)
        self.basis = torch.cat([angle.cos(), angle.sin()])
        self.frequency = index / n
        self.copies = 1 + ((self.frequency > 0) & (self.frequency < 0.49999)).float()
        self.hann = 0.5 - 0.5 * torch.cos(position / n * (2 * math.pi))


class SpectralQuantileEstimator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(len(RANGES)))

    def scalars(self) -> list[Tensor]:
        shares = self.logits.sigmoid()
        return [low + (high - low) * shares[i] for i, (low, high) in enumerate(RANGES.values())]

    def forward(self, edges: Tensor) -> Tensor:
        """Float32 (N, H, W) to t, (N,). Blurrier edges give a larger t."""
        quantile, sharpness, cutoff, mix = self.scalars()
        count, height, width = edges.shape
        y, x = _Axis(height, edges.device), _Axis(width, edges.device)

        windowed = edges * (1 - mix + mix * y.hann[:, None] * x.hann)
        centred = windowed - windowed.mean((1, 2), keepdim=True)
        parts = (y.basis @ centred @ x.basis.T).square()
        power = parts.reshape(count, 2, height // 2 + 1, 2, width // 2 + 1).sum((1, 3))

        radius = (y.frequency[:, None].square() + x.frequency.square()).sqrt()
        largest = radius.amax((0, 1))
        passed = power * (1 - torch.exp(-(radius / cutoff).square())) + 1e-12
        passed = passed * (y.copies[:, None] * x.copies)

        bins = torch.arange(BINS, device=edges.device, dtype=torch.float32)
        offset = (radius.reshape(-1, 1) / largest * (BINS - 1) - bins) / BIN_SPREAD
        # The clamp keeps the tails clear of denormal floats, which CPUs handle very slowly.
        shares = (-0.5 * offset.square()).clamp(min=-40).softmax(1)
        rings = passed.flatten(1) @ shares

        # Before 10.8, TensorRT makes a loop of CumSum, which a CUDA graph may refuse to capture.
        cumulative = rings @ (bins[:, None] <= bins).float() / rings.sum(1, keepdim=True)
        choice = (-sharpness * (cumulative - quantile).abs()).softmax(1)
        frequency = (choice * bins).sum(1) * (largest / (BINS - 1))
        floor = 0.02 * largest
        return largest / (floor + SOFTNESS * F.softplus((frequency - floor) / SOFTNESS))
