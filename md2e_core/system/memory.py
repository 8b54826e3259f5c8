"""Keeping large buffers for the next frame, and giving back what is no longer needed."""

import ctypes
import gc
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # From malloc.h.


def reuse_large_buffers() -> None:
    """For a whole process, so only for commands and never for the library.

    glibc returns each large block to the system, and faulting it in again costs more than the
    arithmetic on it. Only its main arena can grow without such blocks, so all threads get that one.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_MMAP_MAX, 0), (M_ARENA_MAX, 1), (M_TRIM_THRESHOLD, 1 << 30)):
            ctypes.CDLL(None).mallopt(option, value)


def return_free_memory() -> None:
    """Python collects by the count of objects, so an engine in a cycle would stay for long."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
