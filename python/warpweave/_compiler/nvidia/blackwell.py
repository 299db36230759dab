"""Checks the schedule that Triton gives a kernel's tcgen05 MMAs, and falls back to a plainer one if it has a fault."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._compat import versions
from .. import exchange, stages
from ..compilation import REPORT, Compilation, Metadata
from ..passes import DOTS, Decisions, Findings, decision, has_hint, op_names, run_pass
from ..search import Rejection, search

_PASS = "check-schedule"
_TCGEN05 = range(100, 120)
_PARTITIONS = "ttg.warp_specialize"
_SCHEDULED = frozenset({"ttng.tc_gen5_mma", "ttng.tc_gen5_mma_scaled", _PARTITIONS})


class _Fallback(NamedTuple):
    settings: dict[str, bool]  # of `relax-schedule`
    effect: str


_AS_WRITTEN = _Fallback({}, "")
_UNSPECIALIZED = _Fallback({"specialize": False}, "compiled without warp_specialize")
_UNPIPELINED = _Fallback({"specialize": False, "pipeline": False}, "the dot loops are not pipelined")


class FaultyScheduleError(RuntimeError):
    """Even the plainest schedule has a race or a deadlock."""


def weave(stock: Any, others: Any, passes: frozenset[str], strict: bool) -> Any:
    """The backend `others`, which is made from `stock`, with the check after its `make_ttgir`."""
    if "membar" not in passes or stock.target.arch not in _TCGEN05:
        return others
    return _Compilation(stock, others, passes, strict).woven()


class _Compilation(Compilation):
    STAGES = ("make_ttgir",)

    def __init__(self, stock: Any, others: Any, passes: frozenset[str], strict: bool) -> None:
        super().__init__(others, passes, strict)
        self._stock = stock

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        def unchecked() -> Any:
            return self._backend.make_ttgir(module, metadata, options, capability)

        metadata.setdefault(REPORT, [])
        if {*DOTS, "scf.for"}.isdisjoint(op_names(module)) or self._is_instrumented(options):
            return unchecked()
        result = self._guarded(
            _PASS, metadata, lambda: self._first_sound(module, metadata, options, capability), unchecked
        )
        if isinstance(result, FaultyScheduleError):
            raise result
        return result

    def _first_sound(self, ttir: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        """The TTGIR of the boldest schedule without a fault, or the error to raise."""
        specializes = has_hint(ttir, "specializes")
        fallbacks, earlier = [_AS_WRITTEN, *[_UNSPECIALIZED] * specializes, _UNPIPELINED], list(metadata[REPORT])

        def build(at: int) -> tuple[Any, Decisions]:
            module = exchange.clone(ttir)
            module = run_pass(module, "relax-schedule", fallbacks[at].settings).module if at else module
            try:
                ttgir = self._backend.make_ttgir(module, metadata, options, capability)
                return self._completed(ttgir, metadata, options, capability)
            except RuntimeError as error:
                if not specializes or at == len(fallbacks) - 1 or not stages.is_stock_failure(error):
                    raise
                return None, [decision(_PASS, "a pass fails", applied=True)]

        def inspect(_: int, result: tuple[Any, Decisions]) -> Rejection[int] | None:
            return Rejection(result[1][0]["reason"]) if result[0] is None else None

        *rejected, last = search(range(len(fallbacks)), build, inspect)
        ttgir, decisions = last.result
        if last.rejection:
            place = f"{decisions[0]['file']}:{decisions[0]['line']}"
            return FaultyScheduleError(f"{place}: in Triton's code, {last.rejection.reason}")
        for trial, fallback in zip(rejected, fallbacks[1:], strict=False):
            (fault,) = trial.result[1]
            earlier.append({**fault, "reason": f"{fallback.effect}: in Triton's schedule, {fault['reason']}"})
        metadata[REPORT] = [*earlier, *decisions]
        return ttgir

    def _completed(self, ttgir: Any, *arguments: Any) -> tuple[Any, Decisions]:
        """The module with the waits and proxy fences that it lacks; or None, and its fault."""
        if _SCHEDULED.isdisjoint(names := op_names(ttgir)):
            return ttgir, []
        findings, decisions = self._check(ttgir, *arguments)
        if "faulty" in findings and _PARTITIONS in names:
            ttgir, drains, _ = run_pass(ttgir, "relax-schedule", {"drain": True})
            findings, decisions = self._check(ttgir, *arguments)
            decisions += [] if "faulty" in findings else drains
        # Triton places more fences as it lowers, and may leave one out once ours are there. No op is fenced twice.
        while "unfenced" in findings:
            ttgir, added, _ = run_pass(ttgir, "relax-schedule", {"fences": findings["unfenced"]})
            findings, again = self._check(ttgir, *arguments)
            decisions = again if "faulty" in findings else decisions + added
        return (
            (None, [entry for entry in decisions if entry["applied"]]) if "faulty" in findings else (ttgir, decisions)
        )

    def _check(self, ttgir: Any, metadata: Metadata, options: Any, capability: int) -> tuple[Findings, Decisions]:
        """Lowers a copy until its buffers have their places."""
        arguments = exchange.clone(ttgir), dict(metadata), options, capability
        lowered = stages.run_until(versions.pass_after_membar(), self._stock.make_llir, *arguments)
        _, decisions, findings = run_pass(lowered, _PASS)
        return findings, [entry for entry in decisions if entry["pass_name"] == _PASS]
