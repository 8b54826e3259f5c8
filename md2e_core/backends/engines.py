"""One checked engine for each input shape, built on first use."""

import logging
import threading
import time
from typing import NamedTuple
from weakref import WeakValueDictionary

from md2e_core.backends import self_check
from md2e_core.backends.choice import candidates
from md2e_core.backends.compiled import COMPILED, CacheError, built, load
from md2e_core.backends.protocol import Engine, Target
from md2e_core.errors import BackendError
from md2e_core.model.folder import ModelFolder
from md2e_core.picture.resize import Shape
from md2e_core.system.files import cache_folder

RECENT_SHAPES = 4  # Kept loaded though no camera holds them.
IDLE_AFTER = 10.0  # Seconds.
FIRST_PAUSE, LONGEST_PAUSE = 2.0, 300.0  # Seconds before a failed engine is tried again.
log = logging.getLogger("md2e")


class Slot:
    """One shape's engine, which stays loaded for as long as anything refers to this."""

    def __init__(self) -> None:
        self.loading = threading.Lock()
        self.loaded: tuple[Engine, Target] | None = None
        self.used = 0.0


class _Failure(NamedTuple):
    text: str
    pause: float
    until: float


class Engines:
    """Safe between threads. Building one engine holds up no other."""

    def __init__(
        self, folder: ModelFolder, backend: str, precision: str, threads: int | None
    ) -> None:
        self.folder, self.threads = folder, threads
        self.candidates = candidates(backend, precision)
        if self.candidates[0][0] in COMPILED:
            cache_folder()  # If it cannot be made, say so now and not at the first picture.
        self._lock = threading.Lock()
        self._slots = WeakValueDictionary[Shape, Slot]()
        self._recent: list[Slot] = []
        self._failures: dict[Shape, _Failure] = {}

    def slot(self, shape: Shape) -> Slot:
        with self._lock:
            slot, now = self._slots.setdefault(shape, Slot()), time.monotonic()
            others = [
                old
                for old in self._recent
                # Each takes about 130 MB, so the idle ones go before another comes.
                if old is not slot and (slot.loaded or old.used > now - IDLE_AFTER)
            ]
            slot.used, self._recent = now, [*others[1 - RECENT_SHAPES :], slot]
        return slot

    def load(self, slot: Slot, shape: Shape) -> tuple[Engine, Target]:
        with slot.loading:
            if (loaded := slot.loaded) is None:
                failure = self._failures.get(shape)
                if failure and time.monotonic() < failure.until:
                    raise BackendError(failure.text)
                try:
                    loaded = slot.loaded = self._first_that_works(shape)
                except BackendError as error:
                    pause = min(4 * failure.pause, LONGEST_PAUSE) if failure else FIRST_PAUSE
                    text = f"{error}; it is tried again after {pause:.0f} s"
                    self._failures[shape] = _Failure(text, pause, time.monotonic() + pause)
                    raise
                self._failures.pop(shape, None)
            return loaded

    def _first_that_works(self, shape: Shape) -> tuple[Engine, Target]:
        for backend, precision in self.candidates:
            target = Target(backend, precision, shape)
            last = (backend, precision) == self.candidates[-1]
            try:
                if backend == "torch":
                    engine = self._torch(target)
                else:
                    built(self.folder, target, last_resort=last)
                    engine = load(self.folder, target, self.threads)
            except CacheError:
                raise
            except (BackendError, RuntimeError, ImportError, OSError) as error:
                fault = f"{target} is not usable: {error}"
                if not last:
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
        self_check.check(trial, image, expected, "fp16")
        return load_engine(self.folder, target.shape, target.precision, self.threads)
