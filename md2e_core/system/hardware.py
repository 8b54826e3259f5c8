"""What this machine has."""

import ctypes
import os
import platform
from functools import cache
from pathlib import Path

# For each of oneDNN's limits, how the flags that matter here and lie beyond it begin.
HIDDEN_BY: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("SSE41", "AVX", "AVX2"), ("avx512", "avx_vnni")),
    **dict.fromkeys(("AVX2_VNNI", "AVX2_VNNI_2"), ("avx512",)),
    "AVX512_CORE": ("avx512_vnni", "avx512_bf16", "avx_vnni"),
    "AVX512_CORE_VNNI": ("avx512_bf16",),
}


@cache
def _cpu_info() -> dict[str, str]:
    file = Path("/proc/cpuinfo")
    fields = (
        line.partition(":") for line in (file.read_text() if file.exists() else "").splitlines()
    )
    return {key.strip(): value.strip() for key, _, value in fields}


def cpu_name() -> str:
    return _cpu_info().get("model name", platform.machine())


def cpu_flags() -> set[str]:
    """Less those that OpenVINO has been told not to use."""
    flags = _cpu_info().get("flags", _cpu_info().get("Features", "")).split()
    hidden = HIDDEN_BY.get(os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper(), ())
    return {flag for flag in flags if not flag.startswith(hidden)}


def has_vnni() -> bool:
    return bool(cpu_flags() & {"avx512_vnni", "avx_vnni"})


def has_bf16() -> bool:
    return "avx512_bf16" in cpu_flags()


@cache
def _cuda_driver() -> ctypes.CDLL | None:
    """The driver itself is asked, so that no CUDA package need be loaded."""
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def cuda_major() -> int:
    """The newest CUDA that the driver runs; 0 with none."""
    version = ctypes.c_int()
    if driver := _cuda_driver():
        driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


@cache
def gpu_name() -> str | None:
    """The first CUDA device."""
    if (driver := _cuda_driver()) is None:
        return None
    name, device = ctypes.create_string_buffer(256), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    return None if driver.cuDeviceGetName(name, len(name), device) else name.value.decode()


def description() -> str:
    extras = [name for name, has in (("VNNI", has_vnni()), ("BF16", has_bf16())) if has]
    cores = f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} logical cores"
    gpu = f"{gpu_name()} (CUDA {cuda_major()})" if gpu_name() else "no CUDA device"
    return f"{cpu_name()} ({cores}, with {' and '.join(extras) or 'no VNNI'}), {gpu}"
