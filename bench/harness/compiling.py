"""Compiling ahead of the timing."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from triton.backends.nvidia import driver

from warpweave._runtime.facts import Choices, ChoosingKernel

COMPILE_SECONDS = 90.0
_SMS = 132


def as_launched(compile_: Callable[[str | None], Any], grid: Any, arguments: Mapping[str, Any]) -> Any:
    """The kernel that a launch runs on Hopper, with no launch. `compile_` takes a schedule, or None for the default."""
    compiled = compile_(None)
    if not isinstance(compiled, ChoosingKernel):
        return compiled
    choices, names = Choices(compiled, _SMS, compile_), list(compiled.src.signature)
    sizes = (*(grid(arguments) if callable(grid) else grid), 1, 1)[:3]
    return choices.other_for([*sizes, *(arguments[names[at]] for at in choices.positions.values())]) or compiled


def build_launcher(compiled: Any) -> None:
    """Triton 3.6 compiles a C launcher for each signature at the first launch. That needs the driver, not the GPU."""
    if hasattr(driver, "make_launcher"):
        with contextlib.suppress(Exception):  # the launch itself will try again, and report
            driver.CudaLauncher(compiled.src, compiled.metadata)
