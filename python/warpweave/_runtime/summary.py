"""What reports and tuning need to know of a compiled kernel, as plain data that can travel between processes."""

from __future__ import annotations

from typing import Any

from .. import _settings
from .._compiler import schedules

Summary = dict[str, Any]


def summarize(compiled: Any) -> Summary:
    metadata = compiled.metadata
    passes = _settings.resolve(getattr(metadata, "warpweave", None), _settings.OFF).passes
    return {
        **of_stock(compiled.name, compiled.hash, metadata.target.backend, metadata.target.arch),
        "passes": [name for name in _settings.PASSES if name in passes],
        "schedule": schedules.chosen_in(metadata) if passes else None,
        "decisions": list(getattr(metadata, "warpweave_report", ())),
    }


def of_stock(name: str, kernel_hash: str, backend: str, arch: object) -> Summary:
    target = f"sm_{arch}" if backend == "cuda" else str(arch)
    return {"name": name, "hash": kernel_hash, "target": target, "passes": [], "schedule": None, "decisions": []}


def candidates(compiled: Any) -> tuple[str, ...]:
    """The schedules that are worth timing, the default first. Empty if there is no choice."""
    return tuple(getattr(compiled.metadata, schedules.CANDIDATES, ()))
