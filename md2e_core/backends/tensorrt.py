"""TensorRT 10.3 to 11: the library, its log and its builder."""

import logging
from collections import deque
from functools import cache
from importlib import import_module
from typing import Any

from md2e_core.errors import BackendError
from md2e_core.system.hardware import gpu_name

OLDEST = (10, 3)
LEVELS = {
    "INTERNAL_ERROR": logging.ERROR,
    "ERROR": logging.ERROR,
    "WARNING": logging.WARNING,
    "INFO": logging.DEBUG,
}
_errors = deque[str](maxlen=3)


@cache
def library() -> Any:
    if gpu_name() is None:  # Without one, making a runtime ends the process.
        raise BackendError("TensorRT needs a CUDA device, and none was found")
    trt = import_module("tensorrt")
    if tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST:
        raise BackendError(f"TensorRT {trt.__version__} is too old: install 10.3 or later")
    return trt


@cache
def logger(trt: Any) -> Any:
    """Passes TensorRT's log on to ours. Its own logger prints to stdout."""

    class Logger(trt.ILogger):
        def log(self, severity: Any, text: str) -> None:
            if level := LEVELS.get(severity.name):
                logging.getLogger("md2e").log(level, "TensorRT: %s", text)
            if level == logging.ERROR:
                _errors.append(" ".join(text.split()))

    return Logger()


def failure(what: str) -> BackendError:
    """TensorRT answers None or False, and gives the cause only to its logger."""
    causes = "; ".join(_errors)
    _errors.clear()
    return BackendError(f"TensorRT cannot {what}: {causes or 'it gave no cause'}")


def identity() -> str:
    return f"TensorRT {library().__version__} on {gpu_name()}"


def build(graph: bytes, trt: Any = None) -> bytes:
    """A serialized engine. `trt` may be another library with the same builder: TensorRT-RTX."""
    trt = trt or library()
    builder = trt.Builder(logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(graph):
        _errors.extend(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise failure("parse the graph")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # Its 10-bit mantissa is too coarse for the SQE.
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise failure("build the engine")
    return bytes(plan)
