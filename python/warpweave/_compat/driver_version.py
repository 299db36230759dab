"""The CUDA release that the installed driver runs."""

from __future__ import annotations

import ctypes
import functools


@functools.cache
def cuda_major() -> int:
    """0 without a driver. This does not initialise CUDA, so a process may still fork."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    version = ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000
