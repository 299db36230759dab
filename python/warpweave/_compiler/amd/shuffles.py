"""Lowers a kernel with `in-thread-swap`, and holds the result to what stock Triton makes of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..passes import Decisions, decision, operations, run_pass, tensor_type, with_options
from ..stages import Step
from ..targets import TARGETS
from . import amdgcn

_PASS = "in-thread-swap"
_MOVES = ("ttg.convert_layout", "amdg.in_thread_transpose", "tt.trans", "tt.reshape", "tt.join", "tt.split", "tt.cat")
_NARROW = ("i8", "i16", "f8", "f16", "bf16")
# With fewer, the reads that pairing saves are worth more than the copies that it costs.
_FEWEST_COPIES = 8
_MOST_WAVES = 8


class Lowered(NamedTuple):
    llir: str
    decisions: Decisions

    @property
    def is_changed(self) -> bool:
        return any(entry["applied"] for entry in self.decisions)


class Search:
    """`lower` runs the stage afresh, with given options and steps. `assemble` turns what it returns into AMDGCN."""

    def __init__(
        self, lower: Callable[[Any, list[tuple[str, Step]]], str], assemble: Callable[[str], str], options: Any
    ) -> None:
        self._lower, self._assemble, self._options = lower, assemble, options

    def run(self, ttgir: Any) -> Lowered:
        """Our code where it is cheaper than stock's and in no respect dearer, and stock's otherwise."""
        ops = operations(ttgir)
        moves_bytes = any(
            op.get_name() in _MOVES and tensor_type(op.get_result(0))[1].startswith(_NARROW) for op in ops
        )
        reads_lds = any(op.get_name().partition(".")[2].startswith("local_load") for op in ops)
        ours = self._attempt({}) if moves_bytes else Lowered(self._lower(self._options, []), [])
        has_copies = reads_lds and amdgcn.copies_of_paired_reads(self._assemble(ours.llir)) >= _FEWEST_COPIES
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
        return Lowered(stock, [decision(_PASS, reason)])

    def _without_pairs(self, limit: amdgcn.Cost) -> Lowered | None:
        ours = self._attempt({"unpair": True})
        # LLVM spends registers freely up to the next step in occupancy, so the way to fewer is to ask for a step more.
        waves = TARGETS[self._options.arch].warps_per_quadrant(limit.vgprs) + 1
        if self._cost(ours.llir).vgprs > limit.vgprs and not self._options.waves_per_eu and waves <= _MOST_WAVES:
            ours = self._attempt({"unpair": True}, waves_per_eu=waves)
        return ours if ours.is_changed and self._cost(ours.llir).is_below(limit) else None

    def _attempt(self, settings: dict[str, object], **changes: object) -> Lowered:
        decisions: Decisions = []

        def step(module: Any) -> Any:
            module, made, _ = run_pass(module, _PASS, settings)
            decisions.extend(made)
            return module

        options = with_options(self._options, **changes)
        return Lowered(self._lower(options, [("add_to_llvmir", step), ("add_symbol_dce", step)]), decisions)

    def _cost(self, llir: str) -> amdgcn.Cost:
        return amdgcn.cost(self._assemble(llir))
