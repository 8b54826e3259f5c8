"""Running TensorRT's engines.

Nothing here is in a reference cycle, so the GPU's memory is freed with the last reference.
"""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from md2e_core.backends.protocol import Engine, Prediction
from md2e_core.backends.tensorrt import failure, library, logger
from md2e_core.errors import BackendError
from md2e_core.model.spec import OUTPUTS
from md2e_core.picture.resize import Shape, resize_image

FindResizes = Callable[[Shape], Path | None]


def _loaded(plan: bytes) -> Any:
    """The engine keeps its runtime alive, and a context its engine."""
    trt = library()
    engine = trt.Runtime(logger(trt)).deserialize_cuda_engine(plan)
    if engine is None:
        raise failure("load the engine")
    return engine


def _execute(contexts: Sequence[Any], stream: int) -> None:
    if not all(context.execute_async_v3(stream) for context in contexts):
        raise failure("run the engine")


class _Chain:
    """Engines that run one after another, and share the buffers that they give the same name."""

    def __init__(self, engines: Sequence[Any], source: str) -> None:
        from md2e_core.backends.cuda import Replay

        replay = self._replay = Replay()
        # A recording uses their memory, and does not hold them.
        self._contexts = [engine.create_execution_context() for engine in engines]
        for engine, context in zip(engines, self._contexts, strict=True):
            if context is None:
                raise failure("make an execution context")
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
                dtype = np.dtype(library().nptype(engine.get_tensor_dtype(name)))
                address = replay.buffer(name, tuple(engine.get_tensor_shape(name)), dtype)
                if not context.set_tensor_address(name, address):
                    raise failure(f"bind {name}")
        self._source = replay.host[source][0]
        results = [name for name in OUTPUTS if name in replay.host]
        replay.record(source, partial(_execute, self._contexts), results)

    def __call__(self, rgb: np.ndarray) -> Prediction:
        shape = self._source.shape[:2]
        self._source[:] = rgb if rgb.shape[:2] == shape else resize_image(rgb, shape)
        self._replay()
        return Prediction.of(self._replay.host)


def _with_resizes(network: Any, file: Path) -> _Chain:
    return _Chain([_loaded(file.read_bytes()), network], "picture")


def _prepared(network: Any, find: FindResizes, picture: Shape) -> _Chain | None:
    try:
        return _with_resizes(network, file) if (file := find(picture)) else None
    except BackendError as error:
        logging.getLogger("md2e").warning("%s; resizing on the CPU instead", error)
        return None


class TensorRtEngine:
    """Resizes on the GPU for the sizes that `find` has engines for, and else on the CPU."""

    def __init__(self, file: Path, find: FindResizes) -> None:
        network = _loaded(file.read_bytes())
        self._alone = _Chain([network], "image")
        self._prepared = lru_cache(4)(partial(_prepared, network, find))
        self.with_resizes: Callable[[Path], Engine] = partial(_with_resizes, network)

    def __call__(self, rgb: np.ndarray) -> Prediction:
        return (self._prepared(rgb.shape[:2]) or self._alone)(rgb)
