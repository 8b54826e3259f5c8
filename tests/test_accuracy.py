"""The errors of the shipped `small`, which no change of weights or code may make larger.

After an improvement, store the new figures with `python tests/test_accuracy.py`.
"""

import json
from pathlib import Path

import numpy as np
from known_scenes import landmarks

from md2e_core import DepthEstimator, DepthStream
from md2e_core.data.render.frames import rendered_frames
from md2e_core.evaluation.metrics import boundary_f1, depth_errors
from md2e_core.picture.resize import resize_map
from md2e_ros.sample_camera import motorcycle

BASELINE = Path(__file__).with_name("accuracy_baseline.json")
SLACK = 1.05  # CPUs differ in their fastest precision, and in how they round it.


def errors_of(estimator, rgb, truth, camera):
    frame = estimator(rgb)
    alone, finite = depth_errors(frame.depth, truth, ""), np.where(truth < 200, truth, np.nan)
    points = landmarks(finite, camera=camera)
    calibrated, anchored = (
        depth_errors(DepthStream(estimator).step(rgb, 0, camera, given).depth, truth, "")
        for given in (None, points)
    )
    small = resize_map(frame.depth, (len(truth) // 3, truth.shape[1] // 3), 0)
    return {
        "abs_rel": alone["abs_rel"],
        "aligned": alone["abs_rel_aligned"],
        "calibrated": calibrated["abs_rel"],
        "anchored": anchored["abs_rel"],
        "missed_edges": 1 - boundary_f1(small, finite),
    }


def measured(estimator):
    rendered = [errors_of(estimator, *f.truth[:3]) for f in rendered_frames(404, 16)]
    means = {name: np.nanmean([each[name] for each in rendered]) for name in rendered[0]}
    sets = {"photograph": errors_of(estimator, *motorcycle()), "rendered": means}
    return {f"{s} {name}": round(float(v), 4) for s in sets for name, v in sets[s].items()}


def test_no_error_has_grown(estimator):
    stored, now = json.loads(BASELINE.read_text()), measured(estimator)
    assert now.keys() == stored.keys()
    assert {name: now[name] for name in now if not now[name] <= SLACK * stored[name]} == {}


if __name__ == "__main__":
    BASELINE.write_text(json.dumps(measured(DepthEstimator()), indent=2) + "\n")
