"""A model's margins of error, measured on frames that it was not trained on."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from md2e_core.data.sample import Sample
from md2e_core.model.network import Network
from md2e_core.outputs.masking import NINE_IN_TEN
from md2e_core.picture.resize import resize_map
from md2e_core.train.monitor import predictions

QUANTILES = np.linspace(0.0025, 0.9975, 200)


@torch.no_grad()
def widen_margins(network: Network, tokens: int, samples: Sequence[Sample]) -> None:
    """Training sees only the errors on its own frames, which are too small. None is narrowed."""
    of_shape, of_scale = defaultdict(list), defaultdict(list)
    for sample, prediction, truth in predictions(network, tokens, samples):
        known = np.isfinite(truth)
        misses = np.log(resize_map(prediction.depth, truth.shape)[known] / truth[known])
        scale, expected = np.median(misses), resize_map(prediction.error, truth.shape)[known]
        of_shape[sample.source].append(np.quantile(abs(misses - scale) / expected, QUANTILES))
        of_scale[sample.source].append(abs(scale) / prediction.scale_error)
    if of_shape:
        shape = np.mean([np.quantile(part, 0.9) for part in of_shape.values()]) / NINE_IN_TEN
        # There are too few pictures for a quantile, so their mean is matched.
        scale = np.mean([np.mean(part) for part in of_scale.values()])
        network.trust_head.bias[1] += math.log(max(shape, 1))  # type: ignore[index]
        network.view_head.last.bias[2] += math.log(max(scale, 1))


def relative_error(network: Network, tokens: int, samples: Sequence[Sample]) -> float:
    """The 90th percentile of |depth - truth| / depth, in the source where it is largest."""
    by_source = defaultdict(list)
    for sample, prediction, truth in predictions(network, tokens, samples):
        errors = np.abs(1 - truth / resize_map(prediction.depth, truth.shape))[np.isfinite(truth)]
        by_source[sample.source].append(np.quantile(errors, QUANTILES))
    worst = max((np.quantile(errors, 0.9) for errors in by_source.values()), default=1.0)
    return round(float(worst), 3)
