"""MD2E: picture to metric depth and edges, with sky, ground, expected errors and the lens."""

import math
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from md2e_core.model.decoder import Decoder, conv3, resized_like
from md2e_core.model.folder import ModelFolder
from md2e_core.model.spec import ADDED_OUTPUTS, PATCH, Architecture
from md2e_core.model.sqe import SpectralQuantileEstimator
from md2e_core.model.view_head import ViewHead

ADDED_LAYERS = ("ground_head.", "ground_coarse.", "view_head.")  # Absent before format 3.
START_DEPTH = 3.0
TYPICAL_SCORE = 6.0  # Also stands in for t when the SQE is switched off.


class Raw(NamedTuple):
    """Maps are float32 (N, H / stride, W / stride); the last four are (N,)."""

    depth: Tensor  # Metres along z.
    edge_logit: Tensor
    sky_logit: Tensor
    log_error: Tensor  # Log of the expected |log(depth / truth)| once scale is right.
    ground_logit: Tensor
    score: Tensor
    log_focal: Tensor  # Log of focal length / sqrt(width * height).
    focal_power: Tensor  # Depth grows with this power of true over estimated focal length.
    log_scale_error: Tensor  # Log of the expected |log(scale / true scale)|.

    def outputs(self) -> tuple[Tensor, ...]:
        """In the order of `spec.OUTPUTS`."""
        return (
            self.depth,
            self.edge_logit.sigmoid(),
            self.sky_logit.sigmoid(),
            self.log_error.exp(),
            self.ground_logit.sigmoid(),
            self.score,
            self.log_focal.exp(),
            self.focal_power,
            self.log_scale_error.exp(),
        )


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
        self.view_head = ViewHead(width)
        self.ground_coarse = nn.Conv2d(architecture.channels[0], 1, 1)
        self.ground_head = nn.Conv2d(fine, 1, 1)
        for layer in (self.offset, self.coarse, self.ground_coarse, self.ground_head):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]

    @classmethod
    def load(cls, folder: ModelFolder) -> "Network":
        network = cls(folder.spec.architecture)
        weights = {name: torch.from_numpy(value) for name, value in folder.weights().items()}
        if folder.spec.format_version < 3:
            weights |= {k: v for k, v in network.state_dict().items() if k.startswith(ADDED_LAYERS)}
        network.load_state_dict(weights)
        return network.eval().requires_grad_(False)

    def unfuse_attention(self) -> None:
        for block in self.encoder.blocks:
            block.attn.fused_attn = False

    def round_layers(self, kind: torch.dtype) -> None:
        """For inference under autocast, which would otherwise convert the weights at every call."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(kind)

    def _normalised(self, rgb: Tensor) -> Tensor:
        return ((rgb.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)

    def encode(self, rgb: Tensor) -> Tensor:
        """(N, taps, prefix + patches, width), which `forward` takes in the encoder's place."""
        return torch.stack(self._encode(self._normalised(rgb)), 1)

    def _encode(self, image: Tensor) -> list[Tensor]:
        rows, columns = image.shape[2] // PATCH, image.shape[3] // PATCH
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

    def forward(self, rgb: Tensor, encoded: Tensor | None = None) -> Raw:
        """`rgb` is uint8 (N, H, W, 3), with H and W multiples of the patch size."""
        rows, columns = rgb.shape[1] // PATCH, rgb.shape[2] // PATCH
        image = self._normalised(rgb)

        tokens = self._encode(image) if encoded is None else encoded.unbind(1)
        taps = [tap[:, self.encoder.num_prefix_tokens :] for tap in tokens]
        pooled = torch.cat([*(tap.mean(1) for tap in taps), tokens[-1][:, 0]], 1)
        summary = pooled[:, 3 * self.encoder.embed_dim :] if self.architecture.class_token else None
        features = self.decoder(taps, summary, rows, columns)

        detail = self.detail(image)
        fine = (detail + resized_like(self.narrow(features), detail)).relu()
        heads = (self.depth_head, self.edge_head, self.trust_head, self.ground_head)
        coarse = torch.cat([self.coarse(features), self.ground_coarse(features)], 1)
        refinement = torch.cat([head(fine) for head in heads], 1)
        maps = resized_like(coarse, detail).float() + refinement.float()
        offset = 0 if summary is None else 0.1 * self.offset(summary).float()[..., None]
        # Detached, so that depth is learnt with no camera parameters.
        view = self.view_head(torch.cat(taps[1::2], 2).detach(), rows, columns)
        log_focal = 0.1 * self.fov_head(pooled.detach()).float()[:, 0] + view[:, 0]

        with torch.autocast(rgb.device.type, enabled=False):  # 1% in t is 5% in depth at 1 m.
            edge_logit = maps[:, 1] - 1
            depth, score = self._calibrate(maps[:, 0] + offset, edge_logit)
        return Raw(
            depth,
            edge_logit,
            maps[:, 2] - 4,
            maps[:, 3] - 2,
            maps[:, 4] + math.log(ADDED_OUTPUTS["ground"]),
            score,
            log_focal,
            view[:, 1].sigmoid(),
            view[:, 2] + math.log(ADDED_OUTPUTS["scale_error"]),
        )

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
