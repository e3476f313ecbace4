"""Has the C library keep the buffers that each piece of a file frees, for the next piece."""

import ctypes
import sys
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_freed_buffers() -> None:
    """By itself glibc gives them back, and the kernel must then clear every page of the next ones."""
    if sys.platform == "linux" and (mallopt := getattr(_libc(), "mallopt", None)):
        mallopt(_MMAP_THRESHOLD, 2 << 20)  # a huge record's memory still goes back at once
        mallopt(_TRIM_THRESHOLD, 16 << 20)
        mallopt(_ARENA_MAX, 1)  # or each thread would keep as much


def return_freed_buffers() -> None:
    """All of them, also those that lie between others in use."""
    if sys.platform == "linux" and (malloc_trim := getattr(_libc(), "malloc_trim", None)):
        malloc_trim(ctypes.c_size_t(0))


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
