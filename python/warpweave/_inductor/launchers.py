"""Finds what was compiled for one of Inductor's launchers.

A static launcher keeps none of Triton's metadata, and may come from a worker or from the graph cache. So each kernel
that is compiled with the passes on gets a note, which is pickled with it.
"""

from __future__ import annotations

import hashlib
from typing import Any, NamedTuple

from .._compiler.schedules import without_plans
from .._runtime.summary import Summary, candidates, summarize


class Note(NamedTuple):
    summary: Summary
    candidates: tuple[str, ...]
    binary: str  # a digest


def attach_note(result: Any, compiled: Any) -> None:
    digest = hashlib.sha256(compiled.kernel).hexdigest()
    result.kernel.warpweave = Note(summarize(compiled), without_plans(candidates(compiled)), digest)


def note_of(launcher: Any) -> Note | None:
    return getattr(static_kernel_of(launcher) or launcher.__globals__.get("bin"), "warpweave", None)


def static_kernel_of(launcher: Any) -> Any:
    """None if it launches through Triton. A launcher is a generated function, with what it launches in its globals."""
    scope = launcher.__globals__
    return None if "bin" in scope else getattr(scope.get("runner"), "__self__", None)
