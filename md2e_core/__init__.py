"""Metric depth from one camera. Imports neither ROS nor torch."""

from md2e_core.camera import Camera
from md2e_core.errors import BackendError, InputError, Md2eError, ModelError
from md2e_core.estimator import DepthEstimator
from md2e_core.frame import DepthFrame
from md2e_core.notes import Note
from md2e_core.outputs.masking import Masking
from md2e_core.outputs.scan import Scanner, ScanSettings
from md2e_core.scale.evidence import Anchor
from md2e_core.stream import DepthStream

__all__ = [
    "BackendError",
    "Camera",
    "DepthEstimator",
    "DepthFrame",
    "DepthStream",
    "Anchor",
    "InputError",
    "Masking",
    "Md2eError",
    "ModelError",
    "Note",
    "ScanSettings",
    "Scanner",
]
