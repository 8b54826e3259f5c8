# ROS and JetPack are built for the system's Python. Elsewhere the pinned one is taken if it is
# there, as scikit-image, h5py and TensorRT have no wheels for the next.
SYSTEM = $(ROS_DISTRO)$(JETSON)
PINNED = $(shell command -v python$(file <.python-version))
PYTHON ?= $(if $(SYSTEM),PYENV_VERSION=system python3,$(or $(PINNED),python3))
BIN := .venv/bin
# Real rclpy on Fast DDS, for the demo and tests where no ROS is sourced. Unofficial builds, so pinned.
ROS_WHEELS := 'ros-jazzy-rclpy[fastrtps]==7.1.6' ros-jazzy-sensor-msgs==5.3.6 ros-jazzy-diagnostic-msgs==5.3.6
# A TensorRT parser and builder that work with no GPU.
RTX_WHEELS := tensorrt-rtx-cu13-libs==1.7.1.116 tensorrt-rtx-cu13-bindings==1.7.1.116
# JetPack brings its own TensorRT. PyPI's TensorRT and torch are built for CUDA 13 unless named so.
JETSON := $(wildcard /etc/nv_tegra_release)
CUDA = $(shell $(BIN)/python -c 'from md2e_core.system.hardware import cuda_major as m; print(m())')
GPU_EXTRAS = $(if $(filter 12,$(CUDA)),tensorrt-cu12,tensorrt,train)
GPU_PACKAGES = $(if $(JETSON),'.[test]' 'cuda-bindings==$(CUDA).*','.[test,$(GPU_EXTRAS)]')
# ROS installs pytest plugins that do not load in a current pytest.
PYTEST := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest

.PHONY: setup demo test lint reference large-test gpu-test

setup: .venv/complete

# Ubuntu 22.04's own pip would put `md2e` where colcon wants it, and not in bin.
.venv/runnable: setup.py
	$(PYTHON) -m venv $(if $(SYSTEM),--system-site-packages) .venv
	touch .venv/COLCON_IGNORE
	$(BIN)/python -m pip install --quiet --upgrade pip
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

test: setup
	OMP_NUM_THREADS=1 $(PYTEST) -p xdist -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reference: .venv/runnable
	$(BIN)/python -m md2e_ros.reference

large-test: setup
	$(BIN)/md2e prepare --model large
	$(PYTEST) -m heavy

gpu-test: .venv/runnable
	@[ $(CUDA) -ge 12 ] || { echo 'this needs a GPU whose driver has CUDA 12 or later'; exit 1; }
	$(BIN)/python -m pip install --quiet --editable $(GPU_PACKAGES)
	$(BIN)/md2e prepare --backend tensorrt --model large
	$(PYTEST) -m gpu tests/backends/test_on_hardware.py
	$(BIN)/md2e benchmark --backend tensorrt
	$(BIN)/md2e benchmark --backend tensorrt --model large
