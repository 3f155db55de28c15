"""How a command's process gives memory back. The library leaves that to its caller."""

import ctypes
import platform

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3  # from glibc's malloc.h
_HEAP_BYTES = 64 << 20  # of each heap that glibc maps for a thread


def keep_freed_memory() -> None:
    """Or else glibc unmaps a thread's heap after each task, and faults it in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TOP_PAD, _HEAP_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _HEAP_BYTES // 2)  # its limit; with a pad it no longer adapts
