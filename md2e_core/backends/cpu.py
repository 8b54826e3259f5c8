"""The CPU backend, on OpenVINO."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from md2e_core.backends.protocol import Prediction
from md2e_core.picture.resize import resize_image
from md2e_core.system.hardware import cpu_flags, cpu_name

CONVERTER = "openvino.tools.ovc"


@cache
def _openvino() -> Any:
    # Importing OpenVINO's converter sends a usage report. OpenVINO carries on without it.
    blocked = sys.modules.setdefault(CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[CONVERTER]
    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


def _config(threads: int | None) -> dict[str, object]:
    # Left alone, OpenVINO picks BF16 or FP16 for the whole graph, the SQE included.
    exact = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    return exact | {"ENABLE_CPU_PINNING": False, "INFERENCE_NUM_THREADS": threads or 0}


def identity() -> str:
    """All that a compiled graph depends on."""
    version = _core().get_versions("CPU")["CPU"].build_number
    return f"OpenVINO {version} on {cpu_name()} {sorted(cpu_flags())}"


def compiled(graph: bytes, threads: int | None = None) -> Any:
    return _core().compile_model(_core().read_model(graph), "CPU", _config(threads))


def build(graph: bytes) -> bytes:
    return bytes(compiled(graph).export_model().getvalue())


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
        # The model uses these bytes in place. A stream's copies would be left as holes in the heap.
        self._stored = _openvino().Tensor(np.fromfile(file, np.uint8), shared_memory=True)
        model = _core().import_model(self._stored, "CPU", _config(threads))
        self._request = model.create_infer_request()
        self._names = [name for output in model.outputs for name in output.names]
        self._image = self._request.get_tensor("image").data[0]

    def __call__(self, rgb: np.ndarray) -> Prediction:
        self._image[:] = resize_image(rgb, self._image.shape[:2])
        self._request.infer(share_outputs=True)
        return Prediction.of({name: self._request.get_tensor(name).data for name in self._names})
