"""Compiling ahead of the timing."""

import contextlib
from typing import Any

from triton.backends.nvidia import driver

COMPILE_SECONDS = 90.0


def build_launcher(compiled: Any) -> None:
    """Triton 3.6 compiles a C launcher for each signature at the first launch. That needs the driver, not the GPU."""
    if hasattr(driver, "make_launcher"):
        with contextlib.suppress(Exception):  # the launch itself will try again, and report
            driver.CudaLauncher(compiled.src, compiled.metadata)
