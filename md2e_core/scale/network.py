"""The network's own scale, times the factor that the user measured."""

import math
from collections.abc import Iterator

from md2e_core.scale.evidence import Belief, Step


def network_evidence(step: Step) -> Iterator[Belief]:
    yield Belief(math.log(step.settings.depth_scale), step.frame.prediction.scale_error)
