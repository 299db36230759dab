"""Finds what was compiled for one of Inductor's launchers.

A static launcher keeps none of Triton's metadata, and may come from a worker or from the graph cache. So each kernel
that is compiled with the passes on gets a note, which is pickled with it.
"""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, Any, NamedTuple

from .._runtime.summary import Summary, candidates, summarize

if TYPE_CHECKING:
    from .._runtime.choices import Offer


class Note(NamedTuple):
    summary: Summary
    candidates: tuple[str, ...]
    binary: str  # a digest
    offer: Offer | None


def attach_note(result: Any, compiled: Any) -> None:
    from .._runtime.choices import Offer, may_choose  # It loads the extension.

    digest = hashlib.sha256(compiled.kernel).hexdigest()
    offer = Offer.of(compiled) if may_choose(compiled.metadata) else None
    result.kernel.warpweave = Note(summarize(compiled), candidates(compiled), digest, offer)


def note_of(launcher: Any) -> Note | None:
    return getattr(static_kernel_of(launcher) or launcher.__globals__.get("bin"), "warpweave", None)


def static_kernel_of(launcher: Any) -> Any:
    """None if it launches through Triton. A launcher is a generated function, with what it launches in its globals."""
    scope = launcher.__globals__
    return None if "bin" in scope else getattr(scope.get("runner"), "__self__", None)
