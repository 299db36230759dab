"""What the passes did to a kernel, and why."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, overload

from . import _settings
from ._table import format_table


class Decision(NamedTuple):
    """One pass's verdict on one place in the kernel's source."""

    pass_name: str
    applied: bool
    reason: str
    file: str
    line: int


class Report(Sequence[Decision]):
    """The decisions made for one kernel, in order. Prints as a table."""

    def __init__(self, heading: str, decisions: Iterable[Decision]) -> None:
        self._heading = heading
        self._decisions = tuple(decisions)

    @overload
    def __getitem__(self, index: int) -> Decision: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Decision]: ...

    def __getitem__(self, index: int | slice) -> Decision | Sequence[Decision]:
        return self._decisions[index]

    def __len__(self) -> int:
        return len(self._decisions)

    def __repr__(self) -> str:
        if not self._decisions:
            return self._heading
        rows = map(cells_of, self._decisions)
        return f"{self._heading}\n{format_table([('pass', 'result', 'where', 'reason'), *rows])}"


def cells_of(decision: Decision) -> tuple[str, str, str, str]:
    place = f"{os.path.basename(decision.file)}:{decision.line}" if decision.file else "-"
    return decision.pass_name, "applied" if decision.applied else "declined", place, decision.reason


def report(compiled: Any) -> Report:
    """The decisions that the passes made for `compiled`, which is what `triton.compile` or a launch returns."""
    metadata = _metadata_of(compiled)
    decisions = [
        Decision(*(entry[field] for field in Decision._fields)) for entry in getattr(metadata, "warpweave_report", ())
    ]
    settings = _settings.resolve(getattr(metadata, "warpweave", None), _settings.OFF)
    target = f"{metadata.target.backend} {metadata.target.arch}"
    names = ", ".join(name for name in _settings.PASSES if name in settings.passes)
    if not names:
        summary = "compiled by stock Triton alone; warpweave was off, or has no pass for this target or version"
    elif not decisions:
        summary = f"nothing for {names} to work on"
    else:
        summary = f"compiled with {names}" + ", and fast numerics" * settings.is_fast
    return Report(f"{metadata.name} ({target}): {summary}", decisions)


def _metadata_of(compiled: Any) -> Any:
    from triton.compiler import CompiledKernel
    from triton.runtime import KernelInterface

    if type(compiled).__name__ == "FutureKernel":  # What a launch returns under `triton.AsyncCompileMode`.
        compiled = compiled.result()
    if isinstance(compiled, CompiledKernel):
        return compiled.metadata
    hint = "; launch it first: `compiled = kernel[grid](...)`" if isinstance(compiled, KernelInterface) else ""
    raise TypeError(
        f"report() takes the kernel that triton.compile or a launch returns, not {type(compiled).__name__}{hint}"
    )
