"""What the backends' stages share: keeping the passes' decisions, and falling back if a pass fails."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from typing import Any, ClassVar

from . import fallbacks
from .passes import Decisions, decision

# The entry of a kernel's metadata that holds the decisions.
REPORT = "warpweave_report"

Metadata = dict[str, Any]

_warned = False


class Compilation:
    """One compile of one kernel. A subclass has a method for each of the backend's stages that it replaces."""

    STAGES: ClassVar[tuple[str, ...]]

    def __init__(self, backend: Any, passes: frozenset[str], strict: bool) -> None:
        self._backend, self._passes, self._strict = backend, passes, strict
        self._entry = fallbacks.current_entry()
        self._attempts = 0

    def woven(self) -> Any:
        """A copy of the backend whose stages are ours."""
        backend = copy.copy(self._backend)
        for stage in self.STAGES:
            setattr(backend, stage, getattr(self, stage))
        return backend

    def _is_instrumented(self, options: Any) -> bool:
        """Instrumentation expects stock's IR."""
        return bool(getattr(options, "instrumentation_mode", None) or getattr(self._backend, "instrumentation", None))

    def _guarded(self, name: str, metadata: Metadata, ours: Callable[[], Any], stock: Callable[[], Any]) -> Any:
        if self._strict:
            return ours()
        earlier = list(metadata[REPORT])
        self._attempts += 1
        attempt = self._attempts
        try:
            return ours()
        except Exception as error:
            failure = f"{type(error).__name__}: {error}".strip()
        # An error that stock Triton raises as well is the user's to see, and no failure of ours.
        result = stock()
        metadata[REPORT] = [*earlier, decision(name, f"internal failure: {failure}")]
        if self._entry:
            self._entry.divert(f"{name}-{attempt}")
        _warn_once(name, failure)
        return result


def add_decisions(metadata: Metadata, decisions: Decisions) -> None:
    """Copies of the metadata share the list, so it is replaced."""
    metadata[REPORT] = [*metadata.get(REPORT, ()), *decisions]


def _warn_once(name: str, failure: str) -> None:
    global _warned
    if not _warned:
        _warned = True
        message = f"warpweave's {name} pass failed, so Triton compiles the kernel without it. {failure}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
