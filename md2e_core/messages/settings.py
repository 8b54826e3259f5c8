"""Every setting of one camera's pipeline. ROS parameters, launch arguments and options follow."""

from typing import Literal, cast

from pydantic import Field

from md2e_core.outputs.clouds import CloudSettings
from md2e_core.outputs.masking import Masking
from md2e_core.outputs.scan import ScanSettings
from md2e_core.scale.evidence import StreamSettings
from md2e_core.system.strict import S, Strict


class CameraSettings(Strict):
    use_camera_info: bool = Field(True, description="Believe CameraInfo when it is plausible.")
    rectification: Literal["auto", "needed", "done"] = Field(
        "auto",
        description="Whether the image still has its lens distortion. With auto, a topic named "
        "like image_rect has none.",
    )
    frame_id: str = Field(
        "", description="The optical frame to publish in; empty copies the image's."
    )
    ground_frame: str = Field(
        "base_footprint", description="A frame on the floor, with z up; empty for none."
    )
    odom_frame: str = Field(
        "odom", description="A fixed frame, which gives the robot's motion; empty for none."
    )


class LensSettings(Strict):
    horizontal_fov: float = Field(
        0.0,
        ge=0,
        le=170,
        description="In degrees, used without a valid calibration; 0 to estimate it.",
    )


# Each group, and its prefix among ROS parameters.
PIPELINE_GROUPS: dict[type[Strict], str] = {
    CameraSettings: "",
    LensSettings: "",
    Masking: "",
    StreamSettings: "",
    ScanSettings: "",
    CloudSettings: "cloud.",
}


class Settings:
    """`settings[Masking]` is the checked value of that group, or its default."""

    def __init__(self, *groups: Strict) -> None:
        self.groups = {type(group): group for group in groups}

    def __getitem__(self, group: type[S]) -> S:
        return cast(S, self.groups.get(group) or group())
