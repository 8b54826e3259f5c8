"""The depth node, and RViz on request."""

import json
import re
import signal
from contextlib import suppress
from pathlib import Path

import yaml
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node, SetParameter
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = Path(__file__).parent.parent / "config"

# Name: (default, description). An empty value overrides nothing.
ARGUMENTS = {
    "image": ("/camera/image_raw", "Image topic, without /compressed"),
    "camera_info": ("", "CameraInfo topic; empty: the one beside the image topic"),
    "namespace": ("", "Namespace of every node started here"),
    "params_file": ("", "Parameter file; empty: config/depth.yaml"),
    "use_sim_time": ("", "true to follow /clock; empty: as in params_file"),
    "rviz": ("false", "true to start RViz"),
    "fixed_frame": ("", "RViz's fixed frame; empty: ride with the camera, which needs no TF tree"),
}
# Name: (default, description) of each of the node's parameters, which are arguments too.
PARAMETERS = {
    name: (json.loads(default), description)
    for description, name, default in re.findall(
        r"# (.*)\n +(?:# )?([a-z_.]+): (.*)", (CONFIG / "depth.yaml").read_text(encoding="utf-8")
    )
}


class Quoted(str):
    """Text that stays text: launch_ros would write 1e3 or n bare, and rcl would convert them."""


yaml.add_representer(
    Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)


def parameter(name: str, text: str) -> ParameterValue:
    """The node checks the value, and names what is wrong with it."""
    default, _ = PARAMETERS[name]
    if isinstance(default, list):
        return ParameterValue(re.findall(r"[^][,\s'\"]+", text))
    for kind in (int, float) if not isinstance(default, str) else ():
        with suppress(ValueError):
            return ParameterValue(kind(text))
    truth = {"true": True, "false": False}.get(text.lower()) if isinstance(default, bool) else None
    return ParameterValue(Quoted(text) if truth is None else truth)


def overridden(context: LaunchContext) -> dict[str, ParameterValue]:
    """The parameters given as arguments, a camera's own (rear.frame_id) among them."""
    return {
        key: parameter(name, text)
        for key, text in context.launch_configurations.items()
        if text and (name := key if key in PARAMETERS else key.partition(".")[2]) in PARAMETERS
    }


def end_launch(event: ProcessExited, context: LaunchContext) -> Action | None:
    """Stop everything when the depth node stops."""
    if context.is_shutdown:
        return None
    if event.returncode in (0, -signal.SIGINT, 128 + signal.SIGINT):
        return Shutdown(reason="the depth node stopped")
    # Only an exception makes `ros2 launch` exit with a non-zero status.
    raise RuntimeError(f"the depth node died with exit status {event.returncode}; see above")


def rviz_on_camera(context: LaunchContext, node: Node) -> list[Action]:
    """Start RViz in an upright frame that is attached to the camera's once a message names that.

    The new frame is a child of the camera's, so it cannot disturb an existing TF tree.
    """
    view_frame = f"{node.node_name.lstrip('/')}_view"
    topic = f"{node.node_name}/depth/camera_info"
    echo = ["ros2", "topic", "echo", "--no-daemon", "--no-lost-messages", "--once"]
    listener = ExecuteProcess(
        cmd=[*echo, "--field", "header.frame_id", topic, "sensor_msgs/msg/CameraInfo"],
        name="find_camera_frame",
        cached_output=True,
        on_exit=lambda event, context: None if context.is_shutdown else publish(),
    )

    def publish() -> Action:
        camera_frame = listener.get_stdout().partition("---")[0].strip()
        if not camera_frame:
            return LogInfo(msg=f"RViz cannot place the cloud: no frame on {topic}; set frame_id")
        frames = ["--frame-id", camera_frame, "--child-frame-id", view_frame]
        upright = ["--qx", "0.5", "--qy", "-0.5", "--qz", "0.5", "--qw", "0.5"]  # REP 103
        return Node(
            package="tf2_ros", executable="static_transform_publisher", arguments=frames + upright
        )

    return [listener, rviz(view_frame)]


def rviz(fixed_frame: str) -> Node:
    """RViz in the node's namespace, where the relative topics of depth.rviz resolve."""
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=LaunchConfiguration("namespace"),
        arguments=["-d", str(CONFIG / "depth.rviz"), "-f", fixed_frame],
    )


def start(context: LaunchContext) -> list[Action]:
    """Turn the arguments into processes."""
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    params_file = Path(given["params_file"] or CONFIG / "depth.yaml").expanduser()
    if not params_file.is_file():  # launch_ros would only warn, and run with other values
        raise FileNotFoundError(f"params_file is not a file: {params_file}")

    actions: list[Action] = []
    overrides = overridden(context)
    if given["use_sim_time"]:
        sim_time = ParameterValue(IfCondition(given["use_sim_time"]).evaluate(context))
        overrides["use_sim_time"] = sim_time
        # For RViz, and for the consumers in the files that include this one.
        actions.append(SetParameter("use_sim_time", sim_time))

    node = Node(
        package="md2e_ros",
        executable="depth_node",
        name="md2e",
        namespace=given["namespace"],
        parameters=[params_file, overrides] if overrides else [params_file],
        remappings=[(name, given[name]) for name in ("image", "camera_info") if given[name]],
        output="screen",
        on_exit=end_launch,
    )
    actions.append(node)

    if IfCondition(given["rviz"]).evaluate(context):
        if given["fixed_frame"]:
            actions.append(rviz(given["fixed_frame"]))
        else:  # deferred: the node's full name is known once it has started
            actions.append(OpaqueFunction(function=rviz_on_camera, args=[node]))
    return actions


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, then start."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    arguments += [
        DeclareLaunchArgument(
            name, default_value="", description=f"{text} Empty: as in params_file"
        )
        for name, (_, text) in PARAMETERS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])
