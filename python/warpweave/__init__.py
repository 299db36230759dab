"""Compiler passes that make unchanged Triton kernels run at library speed.

PYTEST_DONT_REWRITE: it may be imported ahead of pytest, which would then warn.
"""

from __future__ import annotations

import importlib
from typing import Any

from . import _hooks, _inductor
from ._compat.on_import import when_imported
from ._report import Decision, Report, report
from ._switch import disable, enable, enabled

__version__ = "0.1.0"

# Public names whose modules are too heavy to load into every process that only wants the passes.
_LAZY = {
    "simulate": "._simulator",
    "SimulationError": "._simulator",
    "RaceError": "._simulator",
    "DeadlockError": "._simulator",
    "BoundsError": "._simulator",
    "UndefinedValueError": "._simulator",
    "UnsupportedError": "._simulator",
    "warp_pipeline_stage": "._stage",
    "StageError": "._stage",
}

__all__ = ["Decision", "Report", "disable", "enable", "enabled", "report", *_LAZY]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


when_imported("triton", _hooks.install)
_inductor.install()
