"""Recognises the callers of `triton.compile` that need other options than the process's."""

from __future__ import annotations

import os
import sys
from types import FrameType

_LAUNCHER_WRITER = os.path.join("triton", "tools", "compile.py")
_INDUCTOR = os.path.join("torch", "_inductor", "runtime", "triton_heuristics.py")


def is_launcher_writer() -> bool:
    """`triton.tools.compile` writes a C launcher for the warps that it asked for, whatever the kernel has."""
    return _is_running(_LAUNCHER_WRITER, "compile_kernel")


def is_inductor() -> bool:
    """Inductor's caches are keyed by a kernel's source, so only the settings that the source names may apply."""
    return _is_running(_INDUCTOR, "_precompile_config")


def _is_running(file: str, function: str) -> bool:
    """By its file, for a module that runs as a script has no name of its own."""
    frame: FrameType | None = sys._getframe()
    while frame and not (frame.f_code.co_name == function and frame.f_code.co_filename.endswith(file)):
        frame = frame.f_back
    return frame is not None
