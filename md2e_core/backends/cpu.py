"""The CPU backend, on OpenVINO."""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from md2e_core.backends.protocol import Prediction
from md2e_core.picture.resize import resize_image
from md2e_core.system.hardware import cpu_flags, cpu_name

CONVERTER = "openvino.tools.ovc"
FLOATS = ("bf16", "f32")  # Of an engine's parts, in the order that they run.


@cache
def library() -> Any:
    # Importing OpenVINO's converter sends a usage report. OpenVINO carries on without it.
    blocked = sys.modules.setdefault(CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[CONVERTER]
    return openvino


@cache
def core() -> Any:
    return library().Core()


def _config(threads: int | None, floats: str) -> dict[str, object]:
    # Left alone, OpenVINO picks BF16 or FP16 for the whole graph, the SQE included.
    exact = {"INFERENCE_PRECISION_HINT": floats, "PERFORMANCE_HINT": "LATENCY"}
    return exact | {"ENABLE_CPU_PINNING": False, "INFERENCE_NUM_THREADS": threads or 0}


def identity() -> str:
    """All that a compiled graph depends on."""
    version = core().get_versions("CPU")["CPU"].build_number
    return f"OpenVINO {version} on {cpu_name()} {sorted(cpu_flags())}"


def compiled(graph: bytes | Path, threads: int | None = None, floats: str = "f32") -> Any:
    return core().compile_model(core().read_model(graph), "CPU", _config(threads, floats))


def output_shapes(graph: bytes) -> dict[str, list[int]]:
    ports = core().read_model(graph).outputs
    return {name: list(port.shape) for port in ports for name in port.names}


def build(parts: Mapping[str, bytes]) -> bytes:
    """An engine, from the graph that is to run in each of `FLOATS`."""
    models = {floats: compiled(graph, floats=floats) for floats, graph in parts.items()}
    return save(
        {
            k: np.frombuffer(model.export_model().getbuffer(), np.uint8)
            for k, model in models.items()
        }
    )


def named(results: Any) -> dict[str, np.ndarray]:
    return {name: value for port, value in results.items() for name in port.names}


def evaluate(
    graph: bytes, inputs: np.ndarray | dict[str, np.ndarray], outputs: Sequence[str]
) -> dict[str, np.ndarray]:
    """Run an ONNX graph once."""
    results = compiled(graph)(inputs, share_inputs=True)
    return {name: results[name] for name in outputs}


class CpuEngine:
    def __init__(self, file: Path, threads: int | None) -> None:
        # A model uses these bytes in place. A stream's copies would be left as holes in the heap.
        self._stored = {
            floats: library().Tensor(part, shared_memory=True)
            for floats, part in load_file(file).items()
        }
        self._requests: list[Any] = []
        self._outputs: dict[str, Any] = {}
        for floats in filter(self._stored.__contains__, FLOATS):
            model = core().import_model(self._stored[floats], "CPU", _config(threads, floats))
            request = model.create_infer_request()
            for name, passed in self._outputs.items():
                request.set_tensor(name, passed)
            self._outputs = {port.any_name: request.get_tensor(port) for port in model.outputs}
            self._requests.append(request)
        self._image = self._requests[0].get_tensor("image").data[0]

    def __call__(self, rgb: np.ndarray) -> Prediction:
        self._image[:] = resize_image(rgb, self._image.shape[:2])
        for request in self._requests:
            request.infer(share_outputs=True)
        return Prediction.of({name: output.data for name, output in self._outputs.items()})
