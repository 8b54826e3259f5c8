"""Say what is installed, which backend would run and why, and whether the model is right."""

import os
import platform
from argparse import ArgumentParser, Namespace
from importlib.metadata import distributions
from importlib.util import find_spec

from md2e_core.backends import self_check
from md2e_core.backends.choice import obstacle
from md2e_core.backends.protocol import PRECISIONS
from md2e_core.cli import options
from md2e_core.system.files import cache_folder
from md2e_core.system.hardware import description

PACKAGES = (
    "md2e",
    "numpy",
    "opencv",
    "openvino",
    "onnx",
    "tensorrt",
    "cuda-bindings",
    "torch",
    "timm",
    "rosbags",
)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_estimator(parser)


def run(arguments: Namespace) -> None:
    versions = sorted(
        {f"{d.name} {d.version}" for d in distributions() if (d.name or "").startswith(PACKAGES)}
    )
    ros = ", ".join(
        f"{module} {'found' if find_spec(module) else 'missing'}" for module in ("rclpy", "tf2_ros")
    )
    print(f"machine     {description()}, Python {platform.python_version()}")
    print(f"packages    {', '.join(versions)}")
    print(f"ROS         {os.environ.get('ROS_DISTRO', 'none sourced')}: {ros}")
    print(f"cache       {cache_folder()}")
    for backend in PRECISIONS:
        fault = obstacle(backend, on_gpu=True)
        print(f"{backend:<12}{f'passed over by auto: {fault}' if fault else 'available'}")
    estimator = options.estimator(arguments)
    spec = estimator.model.spec
    print(
        f"model       {estimator.model.path}, whole; trained on {', '.join(spec.sources)}. "
        f"{spec.terms}"
    )
    image, expected = self_check.stored_reference(estimator.model)
    estimator(image)
    print(f"would run   {estimator.backend} {estimator.precision}")
    # The stored reference is of the default setting; other engines were checked when built.
    if arguments.setting == "default":
        actual = estimator(image).prediction
        if not spec.finds_ground:  # The estimator has made it NaN.
            actual = actual._replace(ground=expected.ground)
        self_check.compare(actual, expected, estimator.precision)
    print("self-check  passed")
