"""The TensorRT backend, for versions 10.3 to 11."""

from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from md2e_core.backends.cache import Entry
from md2e_core.backends.protocol import Prediction
from md2e_core.errors import BackendError
from md2e_core.model.spec import OUTPUTS
from md2e_core.picture.resize import Shape
from md2e_core.system.hardware import gpu_name

if TYPE_CHECKING:
    from md2e_core.backends.cuda import Replay

OLDEST = (10, 3)


@cache
def _library() -> Any:
    if gpu_name() is None:  # Without one, making a runtime ends the process.
        raise BackendError("TensorRT needs a CUDA device, and none was found")
    trt = import_module("tensorrt")
    if tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST:
        raise BackendError(f"TensorRT {trt.__version__} is too old: install 10.3 or later")
    return trt


@cache
def _logger(trt: Any) -> Any:
    return trt.Logger(trt.Logger.ERROR)


def identity() -> str:
    return f"TensorRT {_library().__version__} on {gpu_name()}"


def build(graph: bytes, trt: Any = None) -> bytes:
    """A serialized engine. `trt` may be another library with the same builder: TensorRT-RTX."""
    trt = trt or _library()
    builder = trt.Builder(_logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _logger(trt))
    if not parser.parse(graph):
        faults = "; ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise BackendError(f"TensorRT cannot parse the graph: {faults}")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # Its 10-bit mantissa is too coarse for the SQE.
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BackendError("TensorRT cannot build the engine; its log names the cause")
    return bytes(plan)


class TensorRtEngine:
    """Shrinks, infers and enlarges in one CUDA graph.

    The resizes are small engines of their own, so a new picture size rebuilds no network.
    """

    def __init__(self, file: Path) -> None:
        self._trt = _library()
        self._runtime = self._trt.Runtime(_logger(self._trt))
        self._network = self._load(file)
        self._pipeline = lru_cache(4)(self._record)

    def _load(self, file: Path) -> Any:
        engine = self._runtime.deserialize_cuda_engine(file.read_bytes())
        if engine is None:
            raise BackendError(f"TensorRT cannot load {file}: delete its folder")
        return engine

    def _record(self, shape: Shape) -> tuple["Replay", list[tuple[Any, Any]]]:
        from md2e_core.backends.cuda import Replay
        from md2e_core.backends.resize_graphs import enlarge_graph, shrink_graph

        image, depth = (
            tuple(self._network.get_tensor_shape(name))[1:3] for name in ("image", "depth")
        )
        replay, engines = Replay(), []
        for graph, shapes in ((shrink_graph, (shape, image)), (enlarge_graph, (depth, shape))):
            entry = Entry(graph.__name__, identity(), shapes)
            with entry.lock():
                if not entry.ready():
                    entry.store(build(graph(*shapes).serialize()))
            engines.append(self._load(entry.file))
        stages = [
            (engine, engine.create_execution_context())
            for engine in (engines[0], self._network, engines[1])
        ]
        for engine, context in stages:
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
                dtype = np.dtype(self._trt.nptype(engine.get_tensor_dtype(name)))
                context.set_tensor_address(
                    name, replay.buffer(name, tuple(engine.get_tensor_shape(name)), dtype)
                )

        def work(stream: int) -> None:
            if not all(context.execute_async_v3(stream) for _, context in stages):
                raise BackendError("TensorRT cannot run the engine; its log names the cause")

        replay.record(
            "picture", work, [name for name in (*OUTPUTS, "enlarged") if name in replay.host]
        )
        return replay, stages  # The recording uses the stages' memory.

    def __call__(self, rgb: np.ndarray) -> Prediction:
        replay, _ = self._pipeline(rgb.shape[:2])
        replay.host["picture"][0] = rgb
        replay()
        return Prediction.of(replay.host)
