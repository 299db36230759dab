"""Compiling ahead of the timing."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

from triton.backends.nvidia import driver

from warpweave._runtime.choices import Choices, Offer
from warpweave._runtime.facts import ChoosingKernel
from warpweave._runtime.plans import first_to_admit, planned_source

COMPILE_SECONDS = 90.0
_SMS = 132


def as_launched(compile_: Callable[[str | None], Any], grid: Any, arguments: Mapping[str, Any]) -> Any:
    """The kernel that a launch runs on Hopper, with no launch. `compile_` takes a schedule, or None for the default."""
    compiled = compile_(None)
    if not isinstance(compiled, ChoosingKernel):
        return compiled
    offer, sizes = Offer.of(compiled), (*(grid(arguments) if callable(grid) else grid), 1, 1)[:3]
    size = [*sizes, *(arguments[name] for name in offer.names.values())]
    following = functools.partial(Choices(offer, _SMS, compile_).other_for, size, True)
    return first_to_admit(following, sizes, [arguments[name] for name in compiled.src.signature]) or compiled


def build_launcher(compiled: Any) -> None:
    """Triton 3.6 compiles a C launcher for each signature at the first launch. That needs the driver, not the GPU."""
    if hasattr(driver, "make_launcher"):
        with contextlib.suppress(Exception):  # the launch itself will try again, and report
            driver.CudaLauncher(planned_source(compiled), compiled.metadata)
