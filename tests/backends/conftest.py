import pytest

from md2e_core.backends.choice import obstacle
from md2e_core.system.hardware import gpu_name, has_bf16


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not gpu_name():
        pytest.skip("no CUDA device")
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    if item.get_closest_marker("gpu") and backend == "torch" and (why := obstacle(backend, True)):
        pytest.skip(why)
    if item.get_closest_marker("bf16") and not has_bf16():
        pytest.skip("this CPU has no BF16")
