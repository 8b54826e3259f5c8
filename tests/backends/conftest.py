import pytest

from md2e_core.system.hardware import gpu_name


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not gpu_name():
        pytest.skip("no CUDA device")
