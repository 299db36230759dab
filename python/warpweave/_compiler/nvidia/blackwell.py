"""Checks the schedule that Triton gives a kernel's tcgen05 MMAs, and falls back to a plainer one if it has a fault."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ..._compat import versions
from .. import exchange, stages
from ..common import is_stock_failure
from ..compilation import REPORT, Compilation, Metadata, run_pass

_PASS = "check-schedule"
_TCGEN05 = range(100, 120)
_SPECIALIZE = "tt.warp_specialize"
# In TTIR, and in TTGIR.
_MAY_BE_SCHEDULED = re.compile(r"tt\.(dot|warp_specialize)")
_SCHEDULED = re.compile(r"ttng\.tc_gen5_mma|ttg\.warp_specialize")

Decisions = list[dict[str, Any]]


class _Fallback(NamedTuple):
    settings: dict[str, bool]  # of `relax-schedule`
    effect: str


_UNSPECIALIZED = _Fallback({"specialize": False}, "compiled without warp_specialize")
_UNPIPELINED = _Fallback({"specialize": False, "pipeline": False}, "the dot loops are not pipelined")


class FaultyScheduleError(RuntimeError):
    """Even the plainest schedule has a race or a deadlock."""


def weave(stock: Any, others: Any, passes: frozenset[str], strict: bool) -> Any:
    """The backend `others`, which is made from `stock`, with the check after its `make_ttgir`."""
    if "membar" not in passes or stock.target.arch not in _TCGEN05:
        return others
    return _Compilation(stock, others, passes, strict).woven()


class _Checked(BaseException):
    """Ends the lowering, with the module that the check has marked and the decisions."""


class _Compilation(Compilation):
    STAGES = ("make_ttgir",)

    def __init__(self, stock: Any, others: Any, passes: frozenset[str], strict: bool) -> None:
        super().__init__(others, passes, strict)
        self._stock = stock

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        def unchecked(module: Any) -> Any:
            return self._backend.make_ttgir(module, metadata, options, capability)

        metadata.setdefault(REPORT, [])
        if not _MAY_BE_SCHEDULED.search(module.str_nodebug()) or self._is_instrumented(options):
            return unchecked(module)
        source, context = str(module), module.context
        result = self._guarded(
            _PASS,
            metadata,
            lambda: self._first_sound(module, source, metadata, options, capability),
            lambda: unchecked(exchange.from_generic(source, context)),
        )
        if isinstance(result, FaultyScheduleError):
            raise result
        return result

    def _first_sound(self, module: Any, source: str, metadata: Metadata, options: Any, capability: int) -> Any:
        """The TTGIR of the boldest schedule without a fault, or the error to raise."""
        fallbacks, context = [_UNSPECIALIZED] * (_SPECIALIZE in source) + [_UNPIPELINED], module.context
        report = list(metadata[REPORT])
        while True:
            try:
                ttgir = self._backend.make_ttgir(module, metadata, options, capability)
                ttgir, decisions = self._completed(ttgir, metadata, options, capability)
            except RuntimeError as error:
                if _SPECIALIZE not in source or not fallbacks or not is_stock_failure(error):
                    raise
                failure = {"pass_name": _PASS, "applied": True, "reason": "a pass fails", "file": "", "line": 0}
                ttgir, decisions = None, [failure]
            if ttgir is not None:
                metadata[REPORT] = [*report, *decisions]
                return ttgir
            (fault,) = decisions
            if not fallbacks:
                return FaultyScheduleError(f"{fault['file']}:{fault['line']}: in Triton's code, {fault['reason']}")
            fallback = fallbacks.pop(0)
            report.append({**fault, "reason": f"{fallback.effect}: in Triton's schedule, {fault['reason']}"})
            module, _ = run_pass(exchange.from_generic(source, context), "relax-schedule", fallback.settings)

    def _completed(self, ttgir: Any, *arguments: Any) -> tuple[Any, Decisions]:
        """The module with the waits and proxy fences that it lacks; or None, and its fault."""
        if not _SCHEDULED.search(ttgir.str_nodebug()):
            return ttgir, []
        marked, decisions = self._check(ttgir, *arguments)
        if marked.get_int_attr("ww.faulty") and "ttg.warp_specialize" in ttgir.str_nodebug():
            ttgir, drains = run_pass(ttgir, "relax-schedule", {"drain": True})
            marked, decisions = self._check(ttgir, *arguments)
            decisions += [] if marked.get_int_attr("ww.faulty") else drains
        # Triton places more fences as it lowers, and may leave one out once ours are there. No op is fenced twice.
        while not marked.get_int_attr("ww.faulty"):
            fences = [marked.get_int_attr(f"ww.fence.{n}") for n in range(marked.get_int_attr("ww.fences") or 0)]
            if not fences:
                return ttgir, decisions
            ttgir, added = run_pass(ttgir, "relax-schedule", {"fences": _List(fences)})
            marked, again = self._check(ttgir, *arguments)
            decisions = again if marked.get_int_attr("ww.faulty") else decisions + added
        return None, [entry for entry in decisions if entry["applied"]]

    def _check(self, ttgir: Any, metadata: Metadata, options: Any, capability: int) -> tuple[Any, Decisions]:
        """Lowers a copy until its buffers have their places."""

        def step(module: Any) -> Any:
            module, decisions = run_pass(module, _PASS)
            raise _Checked(module, [entry for entry in decisions if entry["pass_name"] == _PASS])

        copy, before = exchange.from_generic(str(ttgir), ttgir.context), {versions.pass_after_membar(): step}
        try:
            stages.run_stage(self._stock.make_llir, copy, dict(metadata), options, capability, before=before)
        except _Checked as checked:
            return checked.args[0], checked.args[1]
        raise AssertionError("`run_stage` raises if it misses a step")


class _List(list[int]):
    """Prints as the value of a pass's list option."""

    def __str__(self) -> str:
        return ",".join(map(str, self))
