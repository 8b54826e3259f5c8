"""The node's parameters. Those of masking, clouds and the stream live with that code."""

from typing import Literal

from pydantic import Field

from md2e_core.outputs.clouds import CloudSettings
from md2e_core.outputs.masking import Masking
from md2e_core.stream import StreamSettings
from md2e_core.system.strict import Strict


class ModelSettings(Strict):
    model: str = Field("", description="A model folder; empty for the shipped model.")
    backend: Literal["auto", "tensorrt", "torch", "cpu"] = Field(
        "auto", description="What runs the network."
    )
    precision: Literal["auto", "int8", "fp16", "fp32"] = Field(
        "auto", description="The first precision to try."
    )
    threads: int = Field(
        0, ge=0, le=1024, description="CPU threads for the network; 0 for one a core."
    )
    setting: str = Field("default", description="The network's input size: default or fast.")


class InputSettings(Strict):
    cameras: tuple[str, ...] = Field(
        (), description="Names of several cameras that share the model. Each gets its own topics."
    )
    image_transport: Literal["raw", "compressed"] = Field(
        "raw", description="With compressed, subscribe to the image topic's /compressed."
    )


class StartSettings(Strict):
    autostart: bool = Field(True, description="Configure and activate without a lifecycle manager.")


class AnchorSettings(Strict):
    scan: bool = Field(False, description="Anchor depth to the LaserScan on scan.")
    range: bool = Field(False, description="Anchor depth to the Range on range.")
    points: bool = Field(False, description="Anchor depth to the PointCloud2 on anchor_points.")


class CameraSettings(Strict):
    use_camera_info: bool = Field(True, description="Believe CameraInfo when it is plausible.")
    rectification: Literal["auto", "needed", "done"] = Field(
        "auto",
        description="Whether the image still has its lens distortion. With auto, a topic named "
        "like image_rect has none.",
    )
    horizontal_fov: float = Field(
        0.0,
        ge=0,
        le=170,
        description="In degrees, used without valid CameraInfo; 0 to estimate it.",
    )
    frame_id: str = Field(
        "", description="The optical frame to publish in; empty copies the image's."
    )


# Each group's prefix, and when it may change: "live", "unconfigured" or "never".
GROUPS: dict[type[Strict], tuple[str, str]] = {
    StartSettings: ("", "never"),
    ModelSettings: ("", "unconfigured"),
    InputSettings: ("", "unconfigured"),
    AnchorSettings: ("anchor.", "unconfigured"),
    CameraSettings: ("", "live"),
    Masking: ("", "live"),
    StreamSettings: ("", "live"),
    CloudSettings: ("cloud.", "live"),
}
