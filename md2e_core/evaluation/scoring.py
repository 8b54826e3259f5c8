"""Measuring an estimator on samples with ground truth."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from md2e_core.data.ground import SPARSE_BELOW, with_ground
from md2e_core.data.sample import Sample, Truth
from md2e_core.errors import InputError
from md2e_core.estimator import DepthEstimator
from md2e_core.evaluation.metrics import boundary_f1, depth_errors
from md2e_core.frame import DepthFrame
from md2e_core.outputs.masking import SKY
from md2e_core.picture.resize import resize_map
from md2e_core.stream import DepthStream
from md2e_core.system.prefetch import prefetched

GROUND_HEIGHTS = (0.05, 3.0)
MIN_DENSITY = 0.7  # Share of pixels with depth that boundaries need.


class Score(NamedTuple):
    sample: Sample
    errors: dict[str, float]


def _ground_iou(frame: DepthFrame, truth: Truth) -> float:
    """Against labels or else a plane in the true depth, where the pixel's label is sure."""
    labels = with_ground(truth, GROUND_HEIGHTS).ground if truth.ground is None else truth.ground
    if labels is None or not (labels == 1).any() or np.isnan(frame.prediction.ground).any():
        return math.nan
    found = (resize_map(frame.prediction.ground, labels.shape) > 0.5) & ~np.isnan(labels)
    return float((found & (labels == 1)).sum() / (found | (labels == 1)).sum())


def _extras(frame: DepthFrame, truth: Truth) -> dict[str, float]:
    """How good the outputs beside depth are, on about 160 rows of the truth."""
    step = max(1, len(truth.depth) // 160)
    shape = (truth.depth.shape[0] // step, truth.depth.shape[1] // step)
    actual, depth, masked, bound = (
        resize_map(values, shape, cv2.INTER_NEAREST_EXACT)
        for values in (truth.depth, frame.depth, frame.masked_depth(), frame.error)
    )
    error, sky = resize_map(frame.prediction.error, shape), resize_map(frame.prediction.sky, shape)
    known = np.isfinite(actual)
    extras = {"t": frame.score, "fov_error": math.nan}
    if known.sum() >= 10:
        relative = np.abs(depth[known] / actual[known] - 1)
        doubtful = error[known] >= np.quantile(error[known], 0.8)
        extras |= {
            "abs_rel_doubtful": relative[doubtful].mean(),
            "abs_rel_confident": relative[~doubtful].mean() if not doubtful.all() else math.nan,
            "false_sky": (sky[known] > SKY).mean(),
            "kept": np.isfinite(masked[known]).mean(),
            "range": np.quantile(actual[known], 0.99),
        }
    if (published := known & np.isfinite(masked)).any():
        ratio = depth[published] / actual[published]
        extras["within_error"] = (np.abs(ratio - 1) <= bound[published]).mean()
        extras["twice_too_far"] = (ratio > 2).mean()
        extras["error"] = np.median(bound[published])
    extras["ground_iou"] = _ground_iou(
        frame, truth._replace(depth=actual) if known.mean() > SPARSE_BELOW else truth
    )
    if truth.camera:
        extras["fov_error"] = abs(
            frame.estimated_camera.horizontal_fov - truth.camera.horizontal_fov
        )
        extras["focal_over_width"] = truth.camera.fx / truth.camera.width
    if np.isnan(actual).mean() < 1 - MIN_DENSITY:
        extras["boundary_f1"] = boundary_f1(depth, actual)
    return {name: float(value) for name, value in extras.items()}


def score_samples(
    estimator: DepthEstimator, samples: Sequence[Sample], calibrated: bool = False
) -> list[Score]:
    """Intrinsics are given only if `calibrated`. An unreadable sample is named and left out."""
    scores = []
    for sample, loading in tqdm(
        prefetched(Sample.load, samples),
        "measuring",
        len(samples),
        leave=False,
        disable=None,
        unit="frame",
    ):
        try:
            truth = loading.result()
            frame = DepthStream(estimator, steady=False).step(
                truth.rgb, 0, truth.camera if calibrated else None
            )
        except InputError as error:
            logging.getLogger("md2e").warning("skipped: %s", error)
            continue
        if errors := depth_errors(frame.depth, truth.depth, sample.source):
            scores.append(Score(sample, errors | _extras(frame, truth)))
    if not scores:
        raise InputError("no sample could be measured")
    return scores


def means(scores: Sequence[Score]) -> dict[str, float]:
    """Each figure's mean over the pictures that have it."""
    columns = defaultdict(list)
    for score in scores:
        for name, value in score.errors.items():
            if math.isfinite(value):
                columns[name].append(value)
    return {"frames": len(scores)} | {
        name: float(np.mean(values)) for name, values in columns.items()
    }


def by_source(scores: Sequence[Score]) -> dict[str, dict[str, float]]:
    sources = dict.fromkeys(score.sample.source for score in scores)
    return {source: means([s for s in scores if s.sample.source == source]) for source in sources}


def score_fit(scores: Sequence[Score]) -> dict[str, float] | None:
    """The paper's fit, t = a (fx / W) ** 0.1 + b sqrt(range) + c, if the cameras vary."""
    names = ("t", "focal_over_width", "range")
    rows = np.array(
        [[s.errors[name] for name in names] for s in scores if set(names) <= s.errors.keys()]
    )
    if len(rows) < 4 or (np.ptp(rows, axis=0) < 1e-6).any():
        return None
    t, focal, reach = rows[:, 0], rows[:, 1] ** 0.1, np.sqrt(rows[:, 2])
    design = np.column_stack([focal, reach, np.ones_like(t)])
    a, b, c = weights = np.linalg.lstsq(design, t, rcond=None)[0]
    _, with_fit, with_focal, with_range = np.corrcoef([t, design @ weights, focal, reach])[0]
    fit = {
        "a": a,
        "b": b,
        "c": c,
        "r": with_fit,
        "r_focal": with_focal,
        "r_range": with_range,
        "t_spread": t.std() / t.mean(),
    }
    return {name: float(value) for name, value in fit.items()}
