"""Chooses our stages for one of Triton's backends."""

from __future__ import annotations

from typing import Any

from .._settings import Settings
from . import common, portable
from .amd import backend as amd
from .nvidia import backend as nvidia
from .nvidia import blackwell


def weave(backend: Any, settings: Settings) -> Any:
    """A copy of `backend`, good for one compile, whose stages run the passes."""
    passes, strict = settings.passes, settings.strict

    def weave_target(stock: Any) -> Any:
        if stock.target.backend == "hip":
            return amd.weave(stock, passes, strict)
        return blackwell.weave(stock, nvidia.weave(stock, passes, strict), passes, strict)

    return portable.weave(backend, common.weave(backend, weave_target, passes, strict), settings)
