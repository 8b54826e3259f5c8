"""Builds and checks one engine, as a process of its own.

Its memory is so returned, and a builder that crashes does not take the caller with it.
"""

import ast
import logging
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from md2e_core.backends import cpu, self_check, tensorrt
from md2e_core.backends.compiled import entry_for, load
from md2e_core.backends.graph import Graph, network_graph
from md2e_core.backends.half import to_half
from md2e_core.backends.protocol import Prediction, Target
from md2e_core.backends.quantise import quantise
from md2e_core.backends.resize_graphs import shrink_graph
from md2e_core.backends.split import split
from md2e_core.backends.tensorrt_engine import TensorRtEngine
from md2e_core.errors import BackendError, Md2eError
from md2e_core.model.folder import CALIBRATION, GRAPH, ModelFolder
from md2e_core.picture.resize import Shape
from md2e_core.system.hardware import has_bf16, has_vnni


def _graph(folder: ModelFolder, shape: Shape, precision: str) -> Graph:
    graph = network_graph(folder, shape)
    if precision == "int8":
        quantise(graph, folder.read(CALIBRATION), has_vnni())
    elif precision == "fp16":
        to_half(graph)
    return graph


def graph_bytes(folder: ModelFolder, shape: Shape, precision: str) -> bytes:
    return _graph(folder, shape, precision).serialize()


def _engine_bytes(folder: ModelFolder, target: Target) -> bytes:
    shape, precision = target.shape, target.precision
    if target.backend == "tensorrt":
        return tensorrt.build(graph_bytes(folder, shape, precision))
    if precision != "fp32" and has_bf16():
        return cpu.build(
            dict(zip(cpu.FLOATS, split(_graph(folder, shape, precision)), strict=True))
        )
    if precision == "bf16":
        raise BackendError("this CPU has no BF16")
    return cpu.build({"f32": graph_bytes(folder, shape, precision)})


def _reference(folder: ModelFolder, shape: Shape) -> tuple[np.ndarray, Prediction]:
    """The stored reference or, at another shape, the untouched graph's once it has matched that."""
    stored, expected = self_check.stored_reference(folder)
    if stored.shape[:2] == shape:
        return stored, expected
    run, weights = cpu.compiled((folder.path / GRAPH).read_bytes()), folder.weights()
    image = self_check.check_picture(shape)
    again, exact = (
        Prediction.of(cpu.named(run(weights | {"image": rgb[None]}, share_inputs=True)))
        for rgb in (stored, image)
    )
    self_check.compare(again, expected, "fp32")
    return image, exact


def _network(folder: ModelFolder, target: Target, trial: Path) -> None:
    trial.write_bytes(_engine_bytes(folder, target))
    image, expected = _reference(folder, target.shape)
    self_check.check(load(folder, target, file=trial), image, expected, target.precision)


def _resizes(folder: ModelFolder, target: Target, trial: Path) -> None:
    assert target.picture
    trial.write_bytes(tensorrt.build(shrink_graph(target.picture, target.shape).serialize()))
    engine = TensorRtEngine(entry_for(folder, target._replace(picture=None)).file, lambda _: None)
    rgb = self_check.check_picture(target.picture)
    # The two shrunk pictures differ by their rounding, which FP16's tolerance allows for.
    self_check.compare(engine.with_resizes(trial)(rgb), engine(rgb), "fp16")


def build(folder: ModelFolder, target: Target) -> None:
    entry = entry_for(folder, target)
    with entry.lock(), TemporaryDirectory() as scratch:
        if entry.ready() or entry.rejection():
            return
        trial = Path(scratch) / "engine"
        try:
            (_resizes if target.picture else _network)(folder, target, trial)
        except self_check.SelfCheckError as error:
            entry.reject(str(error))
        else:
            entry.store(trial.read_bytes())


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("md2e").setLevel(logging.DEBUG)
    try:
        build(ModelFolder(sys.argv[1]), Target(*ast.literal_eval(sys.argv[2])))
    except Md2eError as error:
        sys.exit(str(error))
    except OSError as error:
        if error.errno is None:  # Such as a library that cannot be loaded.
            raise
        print(error.strerror, file=sys.stderr)
        sys.exit(os.EX_IOERR)
