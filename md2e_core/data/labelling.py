"""Which bags to label, and how. Its options are declared without importing rosbags."""

from pathlib import Path

from pydantic import Field

from md2e_core.messages.settings import CameraSettings, LensSettings
from md2e_core.scale.evidence import StreamSettings
from md2e_core.system.strict import Strict


class Labelling(Strict):
    teacher: str = Field("large", description="The model whose depth is corrected into labels.")
    label_rate: float = Field(
        4.0, ge=1, le=100, description="The most pictures to label in a second of recording."
    )
    bags: tuple[Path, ...] = ()
    image_topic: str | None = None
    camera_info: str | None = None
    anchors: tuple[str, ...] = ()  # Empty for every LaserScan.
    camera: CameraSettings = CameraSettings()
    lens: LensSettings = LensSettings()
    stream: StreamSettings = StreamSettings()
