"""A known focal length: through a longer lens than the network assumed, things are farther."""

import math
from collections.abc import Iterator

from md2e_core.scale.evidence import Belief, Step

# Logs of true over estimated focal length. A far wider lens is a fisheye's, and nearer is the safe
# side, so its effect levels off. A far longer one is likely another camera's, so its effect fades.
WIDE, LONG = 1.0, 1.1
MAX_POWER = 0.5  # Training frames teach up to 0.8, which overshoots on new cameras.


def focal_length_evidence(step: Step) -> Iterator[Belief]:
    settings, prediction = step.settings, step.frame.prediction
    # A measured factor, or a model fitted to this camera, already holds what its lens does.
    measured = settings.depth_scale != 1 or step.own_camera
    if step.calibrated and settings.use_focal_length and not measured:
        ratio = math.log(step.frame.focal_ratio)
        ratio = WIDE * math.tanh(ratio / WIDE) if ratio < 0 else ratio / (1 + (ratio / LONG) ** 4)
        # Weighed against the network's, this deviation leaves the learnt power of the ratio.
        power = min(max(prediction.focal_power, 1e-3), MAX_POWER)
        yield Belief(ratio, prediction.scale_error * math.sqrt(1 / power - 1))
