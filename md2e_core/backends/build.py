"""Builds and checks one engine, as a process of its own.

Its memory is so returned, and a builder that crashes does not take the caller with it.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from md2e_core.backends import cpu, self_check
from md2e_core.backends.engines import COMPILED, entry_for, load_compiled
from md2e_core.backends.graph import network_graph
from md2e_core.backends.half import to_half
from md2e_core.backends.protocol import Prediction, Target
from md2e_core.backends.quantise import quantise
from md2e_core.errors import Md2eError
from md2e_core.model.folder import CALIBRATION, GRAPH, ModelFolder
from md2e_core.picture.resize import Shape
from md2e_core.system.hardware import has_vnni


def graph_bytes(folder: ModelFolder, shape: Shape, precision: str) -> bytes:
    graph = network_graph(folder, shape)
    if precision == "int8":
        # Without VNNI, x86 sums pairs of products in 16 bits, which full-range weights overflow.
        quantise(graph, folder.read(CALIBRATION), 127 if has_vnni() else 63)
    elif precision == "fp16":
        to_half(graph)
    return graph.serialize()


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


def build(folder: ModelFolder, target: Target) -> None:
    entry = entry_for(folder, target)
    with entry.lock(), TemporaryDirectory() as scratch:
        if entry.ready() or entry.rejection():
            return
        engine = COMPILED[target.backend].build(graph_bytes(folder, target.shape, target.precision))
        (trial := Path(scratch) / "engine").write_bytes(engine)
        try:
            image, expected = _reference(folder, target.shape)
            doubled = image.repeat(2, 0).repeat(2, 1)  # So that the engine's own resize is checked.
            self_check.compare(
                load_compiled(target.backend, trial, None)(doubled), expected, target.precision
            )
        except self_check.SelfCheckError as error:
            entry.reject(str(error))
        else:
            entry.store(engine)


if __name__ == "__main__":
    model, backend, precision, height, width = sys.argv[1:]
    try:
        build(ModelFolder(model), Target(backend, precision, (int(height), int(width))))
    except Md2eError as error:
        sys.exit(str(error))
    except OSError as error:
        print(error.strerror or error, file=sys.stderr)
        sys.exit(os.EX_IOERR)
