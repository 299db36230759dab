"""Chooses our stages for one of Triton's backends."""

from __future__ import annotations

from typing import Any

from . import amd, common, nvidia


def weave(backend: Any, passes: frozenset[str], strict: bool) -> Any:
    """A copy of `backend`, good for one compile, whose stages run `passes`."""
    target = amd if backend.target.backend == "hip" else nvidia
    return common.weave(backend, lambda stock: target.weave(stock, passes, strict))
