"""Lowers a kernel with `in-thread-swap`, and holds the result to what stock Triton makes of it."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ..compilation import declined, run_pass
from ..stages import Step
from . import amdgcn

_PASS = "in-thread-swap"
_MOVES_BYTES = re.compile(
    r"(convert_layout|in_thread_transpose|tt\.(trans|reshape|join|split|cat)).*x(i8|i16|f8|b?f16)"
)
# With fewer, the reads that pairing saves are worth more than the copies that it costs.
_FEWEST_COPIES = 8
_MOST_WAVES = 8


class Lowered(NamedTuple):
    llir: str
    decisions: list[dict[str, Any]]

    @property
    def is_changed(self) -> bool:
        return any(decision["applied"] for decision in self.decisions)


class Search:
    """`lower` runs the stage afresh, with given options and steps. `assemble` turns what it returns into AMDGCN."""

    def __init__(
        self, lower: Callable[[Any, list[tuple[str, Step]]], str], assemble: Callable[[str], str], options: Any
    ) -> None:
        self._lower, self._assemble, self._options = lower, assemble, options

    def run(self, ttgir: str) -> Lowered:
        """Our code where it is cheaper than stock's and in no respect dearer, and stock's otherwise."""
        ours = self._attempt({}) if _MOVES_BYTES.search(ttgir) else Lowered(self._lower(self._options, []), [])
        has_copies = (
            "local_load" in ttgir and amdgcn.copies_of_paired_reads(self._assemble(ours.llir)) >= _FEWEST_COPIES
        )
        if not ours.is_changed and not has_copies:
            return ours
        stock = self._lower(self._options, []) if ours.is_changed else ours.llir
        limit = self._cost(stock)
        if has_copies and (unpaired := self._without_pairs(limit)):
            return unpaired
        if self._cost(ours.llir).vgprs > limit.vgprs:
            ours = self._attempt({"in-order": True})
        if (cost := self._cost(ours.llir)).is_below(limit):
            return ours
        reason = f"it would take {cost}, where Triton takes {limit}" if cost != limit else "Triton's code is as short"
        return Lowered(stock, [declined(_PASS, reason)])

    def _without_pairs(self, limit: amdgcn.Cost) -> Lowered | None:
        ours = self._attempt({"unpair": True})
        # LLVM spends registers freely up to the next step in occupancy, so the way to fewer is to ask for a step more.
        waves = amdgcn.waves_per_simd(self._options.arch, limit.vgprs) + 1
        if self._cost(ours.llir).vgprs > limit.vgprs and not self._options.waves_per_eu and waves <= _MOST_WAVES:
            ours = self._attempt({"unpair": True}, waves_per_eu=waves)
        return ours if ours.is_changed and self._cost(ours.llir).is_below(limit) else None

    def _attempt(self, settings: dict[str, object], **changes: object) -> Lowered:
        decisions: list[dict[str, Any]] = []

        def step(module: Any) -> Any:
            module, made = run_pass(module, _PASS, settings)
            decisions.extend(made)
            return module

        options = copy.copy(self._options)
        vars(options).update(changes)
        return Lowered(self._lower(options, [("add_to_llvmir", step), ("add_symbol_dce", step)]), decisions)

    def _cost(self, llir: str) -> amdgcn.Cost:
        return amdgcn.cost(self._assemble(llir))
