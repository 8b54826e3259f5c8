"""ROS parameters, derived from the typed settings and checked by them."""

from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from md2e_core.errors import InputError
from md2e_core.messages.settings import Settings
from md2e_core.system.strict import Strict, constraints
from md2e_ros.settings import FIELDS, GROUPS, InputSettings

Groups = dict[type[Strict], Strict]
LIVE = [name for name, (group, _, _) in FIELDS.items() if GROUPS[group][1] == "live"]


def _declare(node: Node, name: str, shared_name: str, default: object) -> None:
    group, _, field = FIELDS[shared_name]
    # Types are checked here and not by rclpy, which refuses 10 where 10.0 is meant.
    descriptor = ParameterDescriptor(
        description=field.description,
        additional_constraints=constraints(field),
        dynamic_typing=True,
        read_only=GROUPS[group][1] == "never",
    )
    node.declare_parameter(name, [""] if default == () else default, descriptor)


def _checked(values: Mapping[str, Any], camera: str) -> Groups:
    """The settings of this camera: its own parameters where they are set, else the shared ones."""
    fields: dict[type[Strict], dict[str, Any]] = {group: {} for group in GROUPS}
    for name, (group, key, field) in FIELDS.items():
        own = values.get(f"{camera}.{name}")
        value = values[name] if own is None else own
        if field.annotation is str and type(value) is int:
            value = str(value)
        if isinstance(value, bool) and field.annotation is not bool:
            raise InputError(f"{name}: expected a value, not true or false")
        fields[group][key] = value
    return {group: group.checked(given) for group, given in fields.items()}


class Parameters(Settings):
    """The shared settings, and each named camera's."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.configured = False
        self._node = node
        self._cameras: dict[str, Settings] = {"": self}
        for name, (_, _, field) in FIELDS.items():
            _declare(node, name, name, field.default)
        self._values: dict[str, Any] = {}
        self._apply({name: node.get_parameter(name).value for name in FIELDS})
        for camera in self[InputSettings].cameras:
            self.of_camera(camera)
        node.add_on_set_parameters_callback(self._on_set)
        # rclpy has no public list of overrides on Humble.
        for name in node._parameter_overrides:
            if not node.has_parameter(name) and not name.startswith("qos_overrides."):
                node.get_logger().warning(f"there is no parameter {name!r}, so it is ignored")

    def of_camera(self, camera: str) -> Settings:
        """Declares CAMERA.NAME, unset, for each live parameter."""
        if camera not in self._cameras:
            own = {f"{camera}.{name}": name for name in LIVE}
            for name, shared_name in own.items():
                if not self._node.has_parameter(name):
                    _declare(self._node, name, shared_name, None)
            self._apply({name: self._node.get_parameter(name).value for name in own}, camera)
        return self._cameras[camera]

    def _apply(self, changes: Mapping[str, Any], new_camera: str = "") -> None:
        values, groups = self._values | dict(changes), {}
        for camera in (*self._cameras, new_camera):
            try:
                groups[camera] = _checked(values, camera)
            except InputError as error:
                raise InputError(f"camera {camera}: {error}" if camera else str(error)) from error
        self._values = values
        for camera, checked in groups.items():
            self._cameras.setdefault(camera, Settings()).groups = checked

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if each.name in self._values}
        try:
            for name in changes:
                if self.configured and name in FIELDS and name not in LIVE:
                    raise InputError(f"{name} changes only while the node is unconfigured")
            self._apply(changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
