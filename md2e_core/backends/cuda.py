"""Pinned buffers, a stream and a CUDA graph, on cuda-bindings."""

import ctypes
import logging
import math
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from cuda.bindings import driver

from md2e_core.errors import BackendError

log = logging.getLogger("md2e")


def call(function: Callable[..., Any], *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise BackendError(f"{function.__name__} failed with {status.name}")
    return results[0] if results else None


def _release(context: object, owned: list[tuple[Callable[..., Any], object]]) -> None:
    driver.cuCtxSetCurrent(context)
    for free, handle in reversed(owned):
        free(handle)


class Replay:
    """Upload, device work and download, replayed with one launch if CUDA can record them."""

    def __init__(self) -> None:
        call(driver.cuInit, 0)
        self._context = call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0))
        call(driver.cuCtxSetCurrent, self._context)
        self._owned: list[tuple[Callable[..., Any], object]] = []
        weakref.finalize(self, _release, self._context, self._owned)
        self._stream = self._own(
            driver.cuStreamDestroy,
            driver.cuStreamCreate,
            driver.CUstream_flags.CU_STREAM_NON_BLOCKING,
        )
        self.host: dict[str, np.ndarray] = {}
        self.device: dict[str, int] = {}

    def _own(self, free: Callable[..., Any], make: Callable[..., Any], *arguments: object) -> Any:
        handle = call(make, *arguments)
        self._owned.append((free, handle))
        return handle

    def buffer(self, name: str, shape: Sequence[int], dtype: np.dtype) -> int:
        """The device address of the buffer `name`, which gets a pinned twin in `host`."""
        if name not in self.device:
            size = math.prod(shape) * dtype.itemsize
            self.device[name] = int(self._own(driver.cuMemFree, driver.cuMemAlloc, size))
            pinned = self._own(driver.cuMemFreeHost, driver.cuMemAllocHost, size)
            self.host[name] = np.frombuffer(
                memoryview((ctypes.c_byte * size).from_address(int(pinned))), dtype
            ).reshape(shape)
        return self.device[name]

    def record(self, upload: str, work: Callable[[int], None], download: Sequence[str]) -> None:
        """`work` enqueues on the stream whose handle it is given."""
        stream, host, device = self._stream, self.host, self.device  # No cycle through self.
        to_device, to_host = driver.cuMemcpyHtoDAsync, driver.cuMemcpyDtoHAsync

        def enqueue() -> None:
            source = host[upload]
            call(to_device, device[upload], source.ctypes.data, source.nbytes, stream)
            work(int(stream))
            for name in download:
                call(to_host, host[name].ctypes.data, device[name], host[name].nbytes, stream)

        self._launch: Callable[[], object] = enqueue
        self()  # TensorRT does one-time work on its first run, which cannot be captured.
        try:
            self._launch = partial(call, driver.cuGraphLaunch, self._captured(enqueue), stream)
        except BackendError as error:
            log.warning("running without a CUDA graph, which is a little slower: %s", error)
        self()  # So that a fault shows while there is still something to fall back on.

    def _captured(self, enqueue: Callable[[], None]) -> object:
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(driver.cuStreamBeginCapture, self._stream, mode)
        try:
            enqueue()
        finally:  # Even a capture that has failed must be ended, or the stream takes no work.
            graph = self._own(driver.cuGraphDestroy, driver.cuStreamEndCapture, self._stream)
        return self._own(driver.cuGraphExecDestroy, driver.cuGraphInstantiate, graph, 0)

    def __call__(self) -> None:
        call(driver.cuCtxSetCurrent, self._context)  # The caller may be another thread.
        self._launch()
        call(driver.cuStreamSynchronize, self._stream)
