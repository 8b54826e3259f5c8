"""The paper's four losses, and the terms for this project's extra outputs."""

import math
from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat as Weight
from torch import Tensor, nn
from torch.nn import functional as F

from md2e_core.model.depth_to_edge import DepthToEdge, edge_labels, edge_strength
from md2e_core.model.network import Network, Raw
from md2e_core.system.strict import Strict

SCALE_INVARIANCE = 0.85
SCALE_ERROR_SHARE = 0.3  # It shares a head with the focal length, and would swamp it.
RIM = 2  # Cells.
LARGEST_RIPPLE = 0.1  # A sharper bend in inverse depth is taken for a real edge.


class LossWeights(Strict):
    """A weight of zero switches a term off. The first four defaults are the paper's."""

    edge: Weight = 0.1
    score: Weight = 1.0
    depth: Weight = 100.0
    consistency: Weight = 1.0
    absolute: Weight = 0.0
    relative: Weight = 0.0
    shape: Weight = 0.0
    gradient: Weight = 0.0
    flatness: Weight = 0.0
    own_edge: Weight = 0.0
    sky: Weight = 1.0
    ground: Weight = 1.0
    error: Weight = 1.0
    focal: Weight = 1.0
    min_edge_jump: Weight = 0.05


class Batch(NamedTuple):
    rgb: Tensor  # uint8 (N, H, W, 3).
    depth: Tensor  # (N, H / stride, W / stride) metres; NaN unknown, +Inf sky.
    dense: Tensor  # Boolean (N,).
    log_focal: Tensor  # (N,), NaN where the camera is unknown.
    ground: Tensor  # At depth's size: 1, 0 or NaN.
    scale_trust: Tensor = torch.ones(1)  # (N,).
    tokens: Tensor = torch.empty(0)  # The encoder's, if they were cached.


def _mean_of_each(values: Tensor, mask: Tensor) -> Tensor:
    counts = mask.sum((1, 2), keepdim=True)
    return values.where(mask, 0).sum((1, 2), keepdim=True) / counts.clamp(min=1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Each picture counts the same, or sparse lidar frames would count for nothing."""
    return _mean_of_each(values, mask).sum() / mask.any((1, 2)).sum().clamp(min=1)


def laplace(miss: Tensor, log_expected: Tensor) -> Tensor:
    """Least where the expected size of a miss is its true mean size. It trains only that."""
    return miss.detach().abs() * (-log_expected).exp() + log_expected


def scale_invariant(log_error: Tensor, known: Tensor) -> Tensor:
    mean = masked_mean(log_error, known)
    return masked_mean(log_error.square(), known) - SCALE_INVARIANCE * mean.square()


def balanced_cross_entropy(logit: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """Edges and the rest weigh half each."""
    on_edges = masked_mean(F.softplus(-logit), known & labels)
    return (on_edges + masked_mean(F.softplus(logit), known & ~labels)) / 2


def gradient_mismatch(log_error: Tensor, known: Tensor) -> Tensor:
    """How much the log error changes between pixels 1, 2, 4 and 8 apart."""
    terms = []
    for step in (1, 2, 4, 8):
        error, valid = log_error[:, ::step, ::step], known[:, ::step, ::step]
        terms.append(masked_mean(error.diff(dim=1).abs(), valid[:, 1:] & valid[:, :-1]))
        terms.append(masked_mean(error.diff(dim=2).abs(), valid[:, :, 1:] & valid[:, :, :-1]))
    return torch.stack(terms).mean()


def relative_error(log_error: Tensor) -> Tensor:
    """AbsRel, which is harder on too far than on too near. Past e times too far it grows slowly."""
    return log_error.clamp(max=1).expm1().abs() + math.e * (log_error - 1).relu()


def ripple(depth: Tensor) -> Tensor:
    """How far (N, H, W) depth bends away from planes, on which inverse depth is linear."""
    inverse, terms = 1 / depth, []
    for lines in (inverse, inverse.mT):
        before, middle, after = lines[:, :-4], lines[:, 2:-2], lines[:, 4:]
        terms.append(((before + after) / middle - 2).abs().clamp(max=LARGEST_RIPPLE).mean())
    return torch.stack(terms).mean()


class Objective(nn.Module):
    """The network with its losses, as one module so that DDP sees every parameter."""

    def __init__(
        self, network: Network, weights: LossWeights, autocast: torch.dtype | None
    ) -> None:
        super().__init__()
        self.network, self.weights, self.autocast = network, weights, autocast
        self.depth_to_edge = DepthToEdge()

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor], Raw]:
        with torch.autocast(batch.rgb.device.type, self.autocast, enabled=bool(self.autocast)):
            raw = self.network(batch.rgb, batch.tokens if batch.tokens.numel() else None)
        terms = self._depth_terms(raw, batch) | self._edge_terms(raw, batch)
        if self.weights.own_edge:
            terms["own_edge"] = self._own_edge_term(raw, batch)
        total = torch.stack([getattr(self.weights, name) * term for name, term in terms.items()])
        return total.sum(), terms, raw

    def _depth_terms(self, raw: Raw, batch: Batch) -> dict[str, Tensor]:
        limit = self.network.architecture.max_depth
        known, sky = batch.depth < limit, batch.depth.isinf()
        log_depth = raw.depth.log()
        log_error = log_depth - batch.depth.where(known, 1).log()
        labelled = ~batch.depth.isnan()
        sky_loss = F.binary_cross_entropy_with_logits(raw.sky_logit, sky.float(), reduction="none")
        # Sky that escapes the mask should at least be far away.
        sky_loss = sky_loss + 0.1 * sky * (math.log(limit / 2) - log_depth).relu()
        scale = (
            log_error.where(known, torch.nan).flatten(1).nanmedian(1).values.nan_to_num().detach()
        )
        misshape = log_error - scale[:, None, None]
        calibrated = ~batch.log_focal.isnan() & known.any((1, 2))
        focal_miss = (batch.log_focal - raw.log_focal).where(calibrated, 0)
        corrected = scale + raw.focal_power * focal_miss.detach()
        trust = batch.scale_trust
        log_error = log_error - ((1 - trust) * scale)[:, None, None]
        ground_loss = F.binary_cross_entropy_with_logits(
            raw.ground_logit, batch.ground.nan_to_num(), reduction="none"
        )
        return {
            "depth": scale_invariant(log_error, known),
            "absolute": masked_mean(log_error.abs(), known),
            "relative": masked_mean(relative_error(log_error), known),
            "shape": masked_mean((log_error - _mean_of_each(log_error, known)).abs(), known),
            "ground": masked_mean(ground_loss, ~batch.ground.isnan()),
            "gradient": gradient_mismatch(log_error, known),
            "flatness": ripple(raw.depth),
            "sky": masked_mean(sky_loss, labelled),
            "error": masked_mean(laplace(misshape, raw.log_error), known)
            + SCALE_ERROR_SHARE * laplace(scale, raw.log_scale_error).mean(),
            "focal": (
                trust * (focal_miss.abs() + (trust == 1) * calibrated * corrected.abs())
            ).mean(),
        }

    def _own_edge_term(self, raw: Raw, batch: Batch) -> Tensor:
        """For frames with no edge labels, which are nearly all the real ones."""
        # The convolutions' padding bends depth at the rim, and that is no edge.
        depth = F.pad(raw.depth.detach()[:, RIM:-RIM, RIM:-RIM], (RIM,) * 4, value=torch.nan)
        labels = edge_labels(depth, self.weights.min_edge_jump)
        unlabelled = ~batch.dense[:, None, None].expand_as(labels)
        return balanced_cross_entropy(raw.edge_logit, labels, unlabelled)

    def _edge_terms(self, raw: Raw, batch: Batch) -> dict[str, Tensor]:
        if not batch.dense.any():
            return {}
        truth, logit = batch.depth[batch.dense], raw.edge_logit[batch.dense]
        known, edges = ~truth.isnan(), logit.sigmoid()
        labels = edge_labels(truth, self.weights.min_edge_jump)
        terms = {"edge": balanced_cross_entropy(logit, labels, known)}
        # Not when `weighed`: the network meets this loss by painting dots into the edge map.
        if self.network.architecture.sqe is True and self.weights.score:
            predicted, labelled = self.network.sqe(
                torch.cat([edges * known, labels.float()])
            ).chunk(2)
            # A map with no edge has no spectrum to match.
            terms["score"] = ((predicted - labelled).abs() * labels.any((1, 2))).mean()
        if self.weights.consistency:
            strength = edge_strength(raw.depth[batch.dense])
            derived = self.depth_to_edge(strength, learn=False).sigmoid()
            fit = balanced_cross_entropy(self.depth_to_edge(strength, learn=True), labels, known)
            # The second part is zero in value: it only trains the 1x1 convolution.
            terms["consistency"] = (
                masked_mean((edges - derived).square(), known) + fit - fit.detach()
            )
        return terms
