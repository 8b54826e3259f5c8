"""What `md2e evaluate` prints and saves."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from md2e_core.estimator import DepthEstimator
from md2e_core.evaluation.metrics import BANDS
from md2e_core.evaluation.scoring import Score, by_source, score_fit
from md2e_core.evaluation.tables import table
from md2e_core.picture.files import write_picture
from md2e_core.picture.preview import depth_span, preview
from md2e_core.picture.resize import resize_image, resize_map
from md2e_core.system.files import atomic

WORST = 8
ERRORS = {
    "frames": "Frames",
    "abs_rel": "AbsRel",
    "rmse": "RMSE (m)",
    "log10": "log10",
    "delta1": "δ1",
    "delta2": "δ2",
    "delta3": "δ3",
    "abs_rel_aligned": "AbsRel if aligned",
}
BY_DISTANCE = {f"band_{near}": f"from {near} m" for near in BANDS}
EXTRAS = {
    "boundary_f1": "Boundary F1",
    "fov_error": "FOV error (°)",
    "abs_rel_doubtful": "AbsRel, least confident fifth",
    "abs_rel_confident": "AbsRel, the rest",
    "false_sky": "Called sky",
    "kept": "Kept by the mask",
    "error": "Median `error`",
    "within_error": "Kept, within it",
    "twice_too_far": "Kept, twice too far",
    "ground_iou": "Ground IoU",
}


def source_table(scores: Sequence[Score], columns: Mapping[str, str] = ERRORS) -> str:
    rows = ([source, *map(figures.get, columns)] for source, figures in by_source(scores).items())
    return table(["Source", *columns.values()], rows)


def _comparison(estimator: DepthEstimator, score: Score) -> np.ndarray:
    rgb, truth, *_ = score.sample.load()
    shape, span = (round(480 * rgb.shape[0] / rgb.shape[1]), 480), depth_span(truth)
    maps = [
        preview(resize_map(depth, shape, cv2.INTER_NEAREST), span)
        for depth in (truth, estimator(rgb).depth)
    ]
    picture = np.pad(
        resize_image(rgb, shape),
        ((0, len(maps[0]) - shape[0]), (0, 0), (0, 0)),
        constant_values=255,
    )
    return np.hstack([picture, *maps])


def write_report(
    output: Path, estimator: DepthEstimator, scores: Sequence[Score], calibrated: bool
) -> None:
    worst, fit = (
        sorted(scores, key=lambda score: -score.errors["abs_rel"])[:WORST],
        score_fit(scores),
    )
    sections = [
        f"# Evaluation\n\nOn {estimator.backend} {estimator.precision}, "
        f"with {'the true' if calibrated else 'no'} intrinsics. "
        "Means over pictures, "
        "with no scale alignment except in the column that says so.",
        source_table(scores),
        "## AbsRel by true distance",
        source_table(scores, BY_DISTANCE),
        "## Edges, field of view, confidence and sky",
        source_table(scores, EXTRAS),
        "## The fit t = a (fx / W)^0.1 + b √range + c",
        table(list(fit), [list(fit.values())])
        if fit
        else "It needs several cameras with known intrinsics.",
        "## The worst frames",
        table(
            ["Frame", "AbsRel", "Depth / truth"],
            ([s.sample.name, s.errors["abs_rel"], s.errors["scale"]] for s in worst),
        ),
        "![Picture, truth and prediction](worst.png)\n",
    ]
    with atomic(output) as folder:
        folder.mkdir()
        write_picture(
            folder / "worst.png", np.vstack([_comparison(estimator, score) for score in worst])
        )
        (folder / "report.md").write_text("\n\n".join(sections), encoding="utf-8")
        (folder / "metrics.json").write_text(
            json.dumps({"sources": by_source(scores), "score_fit": fit}, indent=2)
        )
