"""The engines that are built ahead and stored: finding, building and loading one."""

import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

from md2e_core.backends import cpu, tensorrt
from md2e_core.backends.cache import Entry
from md2e_core.backends.protocol import Engine, Target
from md2e_core.backends.source_digest import source_digest
from md2e_core.backends.tensorrt_engine import TensorRtEngine
from md2e_core.errors import BackendError
from md2e_core.model.folder import ModelFolder
from md2e_core.picture.resize import Shape
from md2e_core.system.files import cache_folder

COMPILED = {"cpu": cpu, "tensorrt": tensorrt}
# The code that decides what is in an engine. An upgrade that changes other code rebuilds nothing.
MADE_BY = {
    "cpu": ("build", "graph", "quantise", "split", "cpu"),
    "tensorrt": ("build", "graph", "half", "tensorrt"),
    "resizes": ("build", "graph", "resize_graphs", "../picture/resize", "tensorrt"),
}
CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL)
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
log = logging.getLogger("md2e")


class CacheError(BackendError):
    """An engine cannot be stored, which no other precision would mend."""


def entry_for(folder: ModelFolder, target: Target) -> Entry:
    names = MADE_BY["resizes" if target.picture else target.backend]
    code = source_digest(*(Path(__file__).parent / f"{name}.py" for name in names))
    identity = COMPILED[target.backend].identity()
    return Entry(str(target).replace(" ", "-"), folder.fingerprint, target, identity, code)


def load(
    folder: ModelFolder, target: Target, threads: int | None = None, file: Path | None = None
) -> Engine:
    """What has been `built`, or else the engine in `file`."""

    def resizes(picture: Shape) -> Path | None:
        entry = entry_for(folder, target._replace(picture=picture))
        return entry.file if entry.ready() else None

    file = file or entry_for(folder, target).file
    if target.backend == "cpu":
        return cpu.CpuEngine(file, threads)
    return TensorRtEngine(file, resizes)


def built(folder: ModelFolder, target: Target, last_resort: bool = False) -> None:
    """Make sure that a checked engine is in the cache.

    A failure may take many minutes, so it is remembered. With nothing to fall back on, only one
    that is sure to come again is.
    """
    COMPILED[target.backend].identity()  # A library that does not load is no fault of the cache.
    try:
        entry = entry_for(folder, target)
        if not entry.ready() and not entry.rejection():
            _build(folder, target, entry, last_resort)
        if reason := entry.rejection():
            raise BackendError(f"{reason} (see {entry.log}; `md2e prepare --retry` tries it again)")
    except OSError as error:
        raise CacheError(
            f"the cache {cache_folder()} cannot be used ({error.strerror or error}): "
            "make room, or set MD2E_CACHE"
        ) from error


def _build(folder: ModelFolder, target: Target, entry: Entry, last_resort: bool) -> None:
    log.info("building and checking %s, once", target)
    path = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
    child = subprocess.run(
        [sys.executable, "-m", "md2e_core.backends.build", folder.path, repr(tuple(target))],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        errors="replace",
    )
    status, last_line = child.returncode, child.stderr.strip().rpartition("\n")[2]
    if status == os.EX_IOERR:
        raise OSError(last_line)
    if status:
        cause = "it was killed, as for lack of memory" if status == -signal.SIGKILL else last_line
        fault = f"its builder ended with status {status}: {cause}"
        if -status in STOPS or (last_resort and -status not in CRASHES):
            raise BackendError(fault)
        with entry.lock():
            if not entry.ready():  # Another process may have had more luck.
                entry.reject(fault)
    with entry.log.open("a") as file:
        file.write(child.stdout + child.stderr)
