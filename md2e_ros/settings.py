"""The node's parameters: its own, and those of the estimator and of each camera's pipeline."""

from typing import Any, Literal

from pydantic import Field, create_model

from md2e_core.estimator import ModelSettings
from md2e_core.messages.ranging import SENSORS
from md2e_core.messages.settings import PIPELINE_GROUPS
from md2e_core.system.strict import Strict


class InputSettings(Strict):
    cameras: tuple[str, ...] = Field(
        (), description="Names of several cameras that share the model. Each gets its own topics."
    )
    image_transport: Literal["raw", "compressed"] = Field(
        "raw", description="With compressed, subscribe to the image topic's /compressed."
    )


class StartSettings(Strict):
    autostart: bool = Field(True, description="Configure and activate without a lifecycle manager.")


_SWITCHES: dict[str, Any] = {
    sensor.parameter: (
        bool,
        Field(False, description=f"Anchor depth to the {kind} on {sensor.topic}."),
    )
    for kind, sensor in SENSORS.items()
}
AnchorSettings = create_model("AnchorSettings", __base__=Strict, **_SWITCHES)

# Each group's prefix, and when it may change: "live", "unconfigured" or "never".
GROUPS: dict[type[Strict], tuple[str, str]] = {
    StartSettings: ("", "never"),
    ModelSettings: ("", "unconfigured"),
    InputSettings: ("", "unconfigured"),
    AnchorSettings: ("anchor.", "unconfigured"),
    **{group: (prefix, "live") for group, prefix in PIPELINE_GROUPS.items()},
}
FIELDS = {
    prefix + name: (group, name, field)
    for group, (prefix, _) in GROUPS.items()
    for name, field in group.model_fields.items()
}
