"""One checked engine for each input shape, built on first use."""

import logging
import os
import subprocess
import sys
import time
from pathlib import Path

from md2e_core.backends import cpu, self_check, tensorrt
from md2e_core.backends.cache import Entry
from md2e_core.backends.choice import candidates
from md2e_core.backends.protocol import Engine, Target
from md2e_core.errors import BackendError
from md2e_core.model.folder import ModelFolder
from md2e_core.picture.resize import Shape
from md2e_core.system.files import cache_folder

COMPILED = {"cpu": cpu, "tensorrt": tensorrt}
LOADED_SHAPES = 3
IDLE_AFTER = 10.0  # Seconds.
log = logging.getLogger("md2e")


def entry_for(folder: ModelFolder, target: Target) -> Entry:
    label = str(target).replace(" ", "-")
    return Entry(label, folder.fingerprint, target, COMPILED[target.backend].identity())


def load_compiled(backend: str, file: Path, threads: int | None) -> Engine:
    return cpu.CpuEngine(file, threads) if backend == "cpu" else tensorrt.TensorRtEngine(file)


class Engines:
    def __init__(
        self, folder: ModelFolder, backend: str, precision: str, threads: int | None
    ) -> None:
        self.folder, self.threads = folder, threads
        self.candidates = candidates(backend, precision)
        if self.candidates[0][0] in COMPILED:
            cache_folder()  # If it cannot be made, say so now and not at the first picture.
        self._loaded: dict[Shape, tuple[Engine, Target]] = {}
        self._used: dict[Shape, float] = {}

    def get(self, shape: Shape) -> tuple[Engine, Target]:
        if shape not in self._loaded:
            # Each takes about 130 MB, so keep only those that another camera is still using.
            newest = sorted(self._loaded, key=self._used.__getitem__)[1 - LOADED_SHAPES :]
            recent = [old for old in newest if self._used[old] > time.monotonic() - IDLE_AFTER]
            self._loaded = {old: self._loaded[old] for old in recent}
            self._loaded[shape] = self._first_that_works(shape)
        self._used[shape] = time.monotonic()
        return self._loaded[shape]

    def unload(self) -> None:
        self._loaded.clear()

    def _first_that_works(self, shape: Shape) -> tuple[Engine, Target]:
        for backend, precision in self.candidates:
            target = Target(backend, precision, shape)
            try:
                engine = self._torch(target) if backend == "torch" else self._compiled(target)
            except (BackendError, RuntimeError, ImportError) as error:
                fault = f"{target} is not usable: {error}"
                if (backend, precision) != self.candidates[-1]:
                    log.warning("%s; falling back to a safer choice", fault)
            else:
                log.info("running on %s", target)
                return engine, target
        raise BackendError(fault)

    def _torch(self, target: Target) -> Engine:
        from md2e_core.backends.pytorch import load_engine

        image, expected = self_check.stored_reference(self.folder)
        trial = load_engine(self.folder, image.shape[:2], target.precision, self.threads)
        # On a GPU, torch's FP32 convolutions use TF32, which is as coarse as FP16.
        self_check.compare(trial(image), expected, "fp16")
        return load_engine(self.folder, target.shape, target.precision, self.threads)

    def _compiled(self, target: Target) -> Engine:
        entry = entry_for(self.folder, target)
        if not entry.ready() and not entry.rejection():
            log.info("building and checking %s, once", target)
            arguments = [self.folder.path, target.backend, target.precision, *target.shape]
            child = subprocess.run(
                [sys.executable, "-m", "md2e_core.backends.build", *map(str, arguments)],
                env=os.environ
                | {
                    "PYTHONPATH": os.pathsep.join(
                        [str(Path(__file__).parents[2]), *filter(None, sys.path)]
                    )
                },
                capture_output=True,
                text=True,
            )
            if child.returncode:
                last_line = child.stderr.strip().rpartition("\n")[2]
                raise BackendError(f"its builder ended with status {child.returncode}: {last_line}")
        if reason := entry.rejection():
            raise BackendError(reason)
        return load_compiled(target.backend, entry.file, self.threads)
