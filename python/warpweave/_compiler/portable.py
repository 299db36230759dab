"""The schedules that any target can take: Triton's pipeliner at another depth, and rewrites of the TTIR."""

from __future__ import annotations

from typing import Any

from triton._C.libtriton import passes

from . import exchange, schedules, targets
from .compilation import REPORT, Compilation, Metadata, add_decisions
from .passes import (
    DOTS,
    Decisions,
    analyze,
    decision,
    op_names,
    require_global_order,
    run_pass,
    run_stock,
    with_options,
)

_PASS = "warp-pipeline"
# By the finding of `survey`.
_OBSTACLES = {
    "may_wait": "programs may wait for each other, so the CTAs on an SM must stay as many",
    "loads_beside_stores": "Triton's pipeliner would move loads across the loop's stores",
    "flattens": "a loop has `flatten=True`",
    "specializes": "a loop has `warp_specialize=True`",
}


def weave(stock: Any, others: Any, names: frozenset[str], strict: bool) -> Any:
    """The backend `others`, which is made from `stock`, with these schedules around its `make_ttgir`."""
    return _Compilation(stock, others, names, strict).woven() if _PASS in names else others


class _Compilation(Compilation):
    STAGES = ("make_ttgir",)

    def __init__(self, stock: Any, others: Any, names: frozenset[str], strict: bool) -> None:
        super().__init__(others, names, strict)
        self._stock, self._has_wgmma = stock, targets.mma_of(stock.target.arch) == "warp group"

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, *args: Any) -> Any:
        def plain() -> Any:
            return self._backend.make_ttgir(module, metadata, options, *args)

        names, target = set(op_names(module)), self._stock.target
        if not (names & DOTS and names & {"scf.for", "scf.while"}) or self._is_instrumented(options):
            return plain()
        has_masks = "arith.cmpi" in names
        offered = schedules.candidates(target.backend, self._has_wgmma, has_masks, options.num_stages)
        metadata[schedules.CANDIDATES] = offered
        schedule = schedules.schedule_of(options)
        if not (schedule.stages or self._rewrites(schedule)):
            return plain()

        def ours() -> Any:
            ttgir, decisions = self._reschedule(module, metadata, options, *args)
            ttgir = ttgir or plain()
            add_decisions(metadata, decisions)
            return ttgir

        metadata.setdefault(REPORT, [])
        return self._guarded(_PASS, metadata, ours, plain)

    def _rewrites(self, schedule: schedules.Schedule) -> dict[str, dict[str, object]]:
        """The passes on TTIR, with their options."""
        if schedule.split_loops:
            return {"longest-first": {}, "split-loops": {"use-ptx": self._stock.target.backend == "cuda"}}
        return {"guess-strides": {}} if schedule.guess_strides and not self._has_wgmma else {}

    def _reschedule(self, ttir: Any, metadata: Metadata, options: Any, *args: Any) -> tuple[Any, Decisions]:
        """The TTGIR, or None if the schedule could change what the kernel does. This leaves `ttir` as it is."""
        schedule = schedules.schedule_of(options)

        def decline(reason: str) -> tuple[None, Decisions]:
            return None, [decision(_PASS, f"not as `{schedules.chosen_in(options)}`: {reason}")]

        found = {*analyze(ttir, "survey"), *["may_wait"] * options.launch_cooperative_grid}
        if reasons := [reason for name, reason in _OBSTACLES.items() if name in found]:
            return decline(reasons[0])
        module, decisions = exchange.clone(ttir), Decisions()
        for name, settings in self._rewrites(schedule).items():
            module, made, _ = run_pass(module, name, settings)
            decisions += made
        if schedule.stages:
            decisions.append(decision(_PASS, f"Triton's pipeliner gets {schedule.stages} stages", applied=True))
        if not any(entry["applied"] for entry in decisions):
            return None, decisions
        run_stock(module, passes.common.add_canonicalizer)
        later, staged = dict(metadata), with_options(options, num_stages=schedule.stages or options.num_stages)
        ttgir = self._backend.make_ttgir(self._keep_order(module), later, staged, *args)
        stock = self._stock.make_ttgir(exchange.clone(ttir), dict(metadata), options, *args)
        if _rounding(ttgir) != _rounding(stock):
            return decline("a sum could round differently")
        metadata.update(later)
        return ttgir, decisions

    def _keep_order(self, module: Any) -> Any:
        """Of accesses to global memory. On sm_90 `membar` does that later, where it leaves room for a producer."""
        if not self._has_wgmma:
            return run_pass(module, "order-global-accesses").module
        require_global_order(module)
        return module


def _rounding(ttgir: Any) -> list[int]:
    return analyze(ttgir, "survey", {"rounding": True})["rounding"]
