"""Which backends can run here, and in which order they are tried."""

import platform
from importlib.metadata import distributions
from importlib.util import find_spec

from md2e_core.backends.protocol import PRECISIONS
from md2e_core.errors import BackendError, InputError
from md2e_core.system.hardware import cuda_major, gpu_name, has_bf16

NEEDS = {"tensorrt": ("tensorrt", "cuda"), "torch": ("torch", "timm"), "cpu": ("openvino",)}


def obstacle(backend: str, on_gpu: bool = False) -> str | None:
    """Why this backend cannot run, or with `on_gpu` why torch cannot use a GPU."""
    if (backend == "tensorrt" or (backend == "torch" and on_gpu)) and gpu_name() is None:
        return "no CUDA device was found"
    if missing := [module for module in NEEDS[backend] if find_spec(module) is None]:
        return f"the Python module {missing[0]} is not installed"
    if backend == "tensorrt" and cuda_major() < 13 and any(distributions(name="tensorrt_cu13")):
        return (
            "this driver is older than CUDA 13: install the extra tensorrt-cu12, and not tensorrt"
        )
    if backend == "torch" and on_gpu:
        import torch

        return None if torch.cuda.is_available() else "this build of torch cannot use the GPU"
    return None


def candidates(backend: str, precision: str) -> list[tuple[str, str]]:
    """Backends and precisions to try: the one asked for, then safer ones."""
    if backend not in ("auto", *PRECISIONS):
        raise InputError(f"unknown backend {backend!r}: choose auto, {', '.join(PRECISIONS)}")
    if backend == "auto":
        backends = [name for name in PRECISIONS if obstacle(name, on_gpu=True) is None] or ["cpu"]
    else:
        backends = [backend]
    if fault := obstacle(backends[0]):
        raise BackendError(f"the {backends[0]} backend cannot run: {fault}")
    pairs = [(name, kind) for name in backends for kind in PRECISIONS[name]]
    if precision == "auto":
        return [pair for pair in pairs if _is_fast_here(*pair)]
    offered = [kind for _, kind in pairs]
    if precision not in offered:
        raise InputError(
            f"{' or '.join(backends)} has no precision {precision!r}: choose auto, "
            f"{', '.join(dict.fromkeys(offered))}"
        )
    return [pair for pair in pairs[offered.index(precision) :] if pair[1] in (precision, "fp32")]


def _is_fast_here(backend: str, precision: str) -> bool:
    if precision == "int8":
        return platform.machine() == "x86_64"  # On Arm, OpenVINO only simulates INT8.
    if precision == "bf16":
        return has_bf16()
    return precision == "fp32" or obstacle(backend, on_gpu=True) is None
