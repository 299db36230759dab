"""Puts a step of ours ahead of the launcher that a compiled kernel gives as `run`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from .. import _settings

T = TypeVar("T")

# Between a launcher's packed metadata and the kernel's arguments lie two hooks, and what they are told.
HOOK_ARGUMENTS = 3


class Launcher:
    """It has the attributes of the launcher within, which callers read. A subclass defines the call."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "inner"), name)


def launch_instead(compiled: Any, launcher: Any, grid: tuple[int, ...], stream: int, rest: tuple[Any, ...]) -> Any:
    """Hands the launch of one binary to the launcher of another. `rest` is what follows the packed metadata."""
    # Triton passes its chains of hooks also when they are empty.
    if rest[0] is not None and (getattr(rest[1], "calls", True) or getattr(rest[2], "calls", True)):
        rest = compiled.launch_metadata(grid, stream, *rest[HOOK_ARGUMENTS:]), *rest[1:]
    return launcher(*grid, stream, compiled.function, compiled.packed_metadata, *rest)


def try_schedule(kernel: str, schedule: str, build: Callable[[str], T | None]) -> tuple[T | None, bool]:
    """What `build` gives, or None; and whether another process would find the same."""
    from triton.runtime.errors import OutOfResources

    try:
        built = build(schedule)
    except OutOfResources:
        return None, True
    except Exception as error:
        if _settings.current.strict:
            raise
        message = f"warpweave runs {kernel} without its schedule {schedule}. {type(error).__name__}: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        built = None
    return built, built is not None
