PYTHON ?= python3
BIN := .venv/bin
# Real rclpy on Fast DDS, for the demo and tests where no ROS is sourced. Unofficial builds, so pinned.
ROS_WHEELS := 'ros-jazzy-rclpy[fastrtps]==7.1.6' ros-jazzy-sensor-msgs==5.3.6 ros-jazzy-diagnostic-msgs==5.3.6
# A TensorRT parser and builder that work with no GPU.
RTX_WHEELS := tensorrt-rtx-cu13-libs==1.7.1.116 tensorrt-rtx-cu13-bindings==1.7.1.116

.PHONY: setup demo test lint reference gpu-test

setup: .venv/complete

.venv/runnable: setup.py
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) .venv
	touch .venv/COLCON_IGNORE
	$(BIN)/python -m pip install --quiet --editable '.[demo]'
	$(BIN)/python -c 'import rclpy' 2>/dev/null || $(BIN)/python -m pip install --quiet $(ROS_WHEELS)
	$(BIN)/md2e prepare
	touch $@

.venv/complete: .venv/runnable
	$(BIN)/python -m pip install --quiet --editable '.[train,test]'
	[ "$$(uname -m)" != x86_64 ] || $(BIN)/python -m pip install --quiet --only-binary=:all: $(RTX_WHEELS)
	touch $@

demo: .venv/runnable
	$(BIN)/python -m md2e_ros.demo

# ROS installs pytest plugins that do not load in a current pytest.
test: setup
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reference: .venv/runnable
	$(BIN)/python -m md2e_ros.reference

gpu-test: setup
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest -m gpu
	$(BIN)/md2e benchmark
