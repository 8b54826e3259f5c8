"""MD2E: picture to metric depth, edges, sky, expected error, the score t and focal length."""

import math
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from md2e_core.model.decoder import Decoder, conv3, resized_like
from md2e_core.model.folder import ModelFolder
from md2e_core.model.spec import PATCH, Architecture
from md2e_core.model.sqe import SpectralQuantileEstimator

START_DEPTH = 3.0
TYPICAL_SCORE = 6.0  # Also stands in for t when the SQE is switched off.


class Raw(NamedTuple):
    """Maps are float32 (N, H / stride, W / stride); the last two are (N,)."""

    depth: Tensor  # Metres along z.
    edge_logit: Tensor
    sky_logit: Tensor
    log_error: Tensor  # Log of the expected |log(depth / truth)|.
    score: Tensor
    log_focal: Tensor  # Log of focal length / sqrt(width * height).

    def outputs(self) -> tuple[Tensor, ...]:
        """In the order of `spec.OUTPUTS`."""
        edges, sky = self.edge_logit.sigmoid(), self.sky_logit.sigmoid()
        return self.depth, edges, sky, self.log_error.exp(), self.score, self.log_focal.exp()


def _head(channels: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv3(channels, channels), nn.ReLU(), nn.Conv2d(channels, outputs, 1))


class Network(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.recompute = False  # Gradient checkpointing.
        encoder: Any = timm.create_model(architecture.encoder_name, weight_init="skip")
        self.encoder = encoder
        width, fine = encoder.embed_dim, architecture.head_channels
        stride = architecture.output_stride
        self.decoder = Decoder(width, architecture)
        self.coarse = nn.Conv2d(architecture.channels[0], 4, 1)
        self.narrow = nn.Conv2d(architecture.channels[0], fine, 1)
        self.detail = nn.Conv2d(3, fine, 2 + stride, stride, 1)
        self.depth_head, self.edge_head = _head(fine, 1), _head(fine, 1)
        self.trust_head = nn.Conv2d(fine, 2, 1)
        self.offset = nn.Linear(2 * width, 1)
        self.fov_head = nn.Sequential(nn.Linear(5 * width, 128), nn.ReLU(), nn.Linear(128, 1))
        self.sqe = SpectralQuantileEstimator()
        if architecture.sqe == "weighed":
            self.score_power = nn.Parameter(torch.zeros(1))
        self.mean = nn.Buffer(torch.tensor([123.675, 116.28, 103.53]), persistent=False)
        self.deviation = nn.Buffer(torch.tensor([58.395, 57.12, 57.375]), persistent=False)
        for layer in (self.offset, self.coarse):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]

    @classmethod
    def load(cls, folder: ModelFolder) -> "Network":
        network = cls(folder.spec.architecture)
        network.load_state_dict({k: torch.from_numpy(v) for k, v in folder.weights().items()})
        return network.eval().requires_grad_(False)

    def _encode(self, image: Tensor, rows: int, columns: int) -> list[Tensor]:
        """Normalised tokens at each tap, (N, prefix + rows * columns, width)."""
        vit = self.encoder
        # Not timm's own resampling: that antialiases, which TensorRT 10 and Metric3D do not.
        grid = vit.pos_embed.reshape(1, *vit.patch_embed.grid_size, -1).permute(0, 3, 1, 2)
        positions = F.interpolate(grid, size=(rows, columns), mode="bicubic")
        patches = (vit.patch_embed.proj(image) + positions).flatten(2).transpose(1, 2)
        prefix = torch.cat([vit.cls_token, vit.reg_token], 1).expand(image.shape[0], -1, -1)
        tokens, taps = torch.cat([prefix, patches], 1), []
        for number, block in enumerate(vit.blocks, 1):
            tokens = (
                checkpoint(block, tokens, use_reentrant=False) if self.recompute else block(tokens)
            )
            if number in self.architecture.taps:
                taps.append(vit.norm(tokens))
        return taps

    def forward(self, rgb: Tensor) -> Raw:
        """`rgb` is uint8 (N, H, W, 3), with H and W multiples of the patch size."""
        rows, columns = rgb.shape[1] // PATCH, rgb.shape[2] // PATCH
        image = ((rgb.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)

        tokens = self._encode(image, rows, columns)
        taps = [tap[:, self.encoder.num_prefix_tokens :] for tap in tokens]
        pooled = torch.cat([*(tap.mean(1) for tap in taps), tokens[-1][:, 0]], 1)
        summary = pooled[:, 3 * self.encoder.embed_dim :]
        features = self.decoder(taps, summary, rows, columns)

        detail = self.detail(image)
        fine = (detail + resized_like(self.narrow(features), detail)).relu()
        refinement = torch.cat(
            [self.depth_head(fine), self.edge_head(fine), self.trust_head(fine)], 1
        )
        maps = resized_like(self.coarse(features), detail).float() + refinement.float()
        offset = 0.1 * self.offset(summary).float()
        # Detached, so that depth is learnt with no camera parameters.
        log_focal = 0.1 * self.fov_head(pooled.detach()).float()[:, 0]

        with torch.autocast(rgb.device.type, enabled=False):  # 1% in t is 5% in depth at 1 m.
            edge_logit = maps[:, 1] - 1
            depth, score = self._calibrate(maps[:, 0] + offset[..., None], edge_logit)
        return Raw(depth, edge_logit, maps[:, 2] - 4, maps[:, 3] - 2, score, log_focal)

    def _calibrate(self, head: Tensor, edge_logit: Tensor) -> tuple[Tensor, Tensor]:
        limit = self.architecture.max_depth
        z = (head + math.log(START_DEPTH / (limit - START_DEPTH))) / TYPICAL_SCORE
        if self.architecture.sqe == "weighed":
            # Detached, or depth's loss has the network paint false edges that hold t still.
            score = self.sqe(edge_logit.detach().sigmoid())
            factor = TYPICAL_SCORE * (self.score_power * (score / TYPICAL_SCORE).log()).exp()
        elif self.architecture.sqe:
            score = factor = self.sqe(edge_logit.sigmoid())
        else:
            score = factor = torch.full_like(z[:, 0, 0], TYPICAL_SCORE)
        return limit * (z * factor[:, None, None]).clamp(min=-12).sigmoid(), score
