"""What this machine has."""

import ctypes
import os
import platform
from functools import cache
from pathlib import Path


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
    return set(_cpu_info().get("flags", _cpu_info().get("Features", "")).split())


def has_vnni() -> bool:
    return bool(cpu_flags() & {"avx512_vnni", "avx_vnni"})


@cache
def gpu_name() -> str | None:
    """The first CUDA device. Asks the driver itself, so that no CUDA package need be loaded."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    name, device = ctypes.create_string_buffer(256), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    return None if driver.cuDeviceGetName(name, len(name), device) else name.value.decode()


def description() -> str:
    vnni = "with" if has_vnni() else "without"
    gpu = gpu_name() or "no CUDA device"
    return f"{cpu_name()} ({os.cpu_count()} logical cores, {vnni} VNNI), {gpu}"
