"""The schedules that any target can take: Triton's pipeliner at another depth, and rewrites of the TTIR."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from triton._C.libtriton import passes

from .._settings import Settings
from . import exchange, footprint, schedules, targets
from .compilation import REPORT, Compilation, Metadata, add_decisions
from .passes import (
    DOTS,
    Decisions,
    analyze,
    decision,
    foresee,
    op_names,
    operations,
    require_global_order,
    run_pass,
    run_stock,
    tensor_type,
    with_options,
)

# The passes on TTIR, in order, with their options.
Rewrites = dict[str, Mapping[str, object]]

_PASS = "warp-pipeline"
_WGMMA_ROWS = 64
# By the finding of `survey`.
_OBSTACLES = {
    "may_wait": "programs may wait for each other, so the CTAs on an SM must stay as many",
    "loads_beside_stores": "Triton's pipeliner would move loads across the loop's stores",
    "flattens": "a loop has `flatten=True`",
    "specializes": "a loop has `warp_specialize=True`",
}


def weave(stock: Any, others: Any, settings: Settings) -> Any:
    """The backend `others`, which is made from `stock`, with these schedules around its `make_ttgir`."""
    return _Compilation(stock, others, settings).woven() if _PASS in settings.passes else others


class _Compilation(Compilation):
    STAGES = ("make_ttgir",)

    def __init__(self, stock: Any, others: Any, settings: Settings) -> None:
        super().__init__(others, settings.passes, settings.strict)
        self._stock, self._has_wgmma = stock, targets.mma_of(stock.target.arch) == "warp group"
        self._is_fast, self._ptx = settings.is_fast, {"use-ptx": stock.target.backend == "cuda"}

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, *args: Any) -> Any:
        def plain() -> Any:
            return self._backend.make_ttgir(module, metadata, options, *args)

        names, target = set(op_names(module)), self._stock.target
        if not (names & DOTS and names & {"scf.for", "scf.while"}) or self._is_instrumented(options):
            return plain()
        has_masks, has_softmax = "arith.cmpi" in names, bool(names & {"math.exp", "math.exp2"})
        offered = schedules.candidates(target.backend, self._has_wgmma, has_masks, options.num_stages)
        if self._is_fast and self._may_merge(options):
            offered += schedules.merging(_rows_of_dots(module))
        metadata[schedules.CANDIDATES] = offered
        schedule = schedules.schedule_of(options)
        rewrites = self._rewrites(schedule, options)
        reschedules = schedule.stages or schedule.rows or rewrites
        if not (reschedules or has_softmax):
            return plain()

        def ours() -> Any:
            advice = self._advise(module, options) if has_softmax and not self._is_fast else []
            ttgir, decisions = (
                self._reschedule(module, rewrites, metadata, options, *args) if reschedules else (None, [])
            )
            ttgir = ttgir or plain()
            add_decisions(metadata, [*decisions, *advice])
            return ttgir

        metadata.setdefault(REPORT, [])
        return self._guarded(_PASS, metadata, ours, plain)

    def _may_merge(self, options: Any) -> bool:
        return self._has_wgmma and options.num_ctas == 1

    def _rewrites(self, schedule: schedules.Schedule, options: Any) -> Rewrites:
        rewrites: Rewrites = {"fold-scales": self._ptx} if self._is_fast else {}
        if schedule.split_loops:
            rewrites["longest-first"] = {}
            if schedule.rows and self._is_fast and self._may_merge(options):
                rewrites["merge-programs"] = {"rows": schedule.rows}
            rewrites["split-loops"] = self._ptx
        if schedule.guess_strides and not self._has_wgmma:
            rewrites["guess-strides"] = {}
        return rewrites

    def _advise(self, ttir: Any, options: Any) -> Decisions:
        """What `fast` numerics would change."""
        found = [("`fast` numerics", entry) for entry in foresee(ttir, "fold-scales", self._ptx)]
        if self._may_merge(options) and _rows_of_dots(ttir) < _WGMMA_ROWS:
            found += [("`fast` numerics and tuning", entry) for entry in foresee(ttir, "merge-programs")]
        if not any(entry["applied"] for _, entry in found) or _obstacle(ttir, options):
            return []
        return [
            {**entry, "applied": False, "reason": f"it takes {mode}: {entry['reason']}"}
            for mode, entry in found
            if entry["applied"]
        ]

    def _reschedule(
        self, ttir: Any, rewrites: Rewrites, metadata: Metadata, options: Any, *args: Any
    ) -> tuple[Any, Decisions]:
        """The TTGIR, or None if the schedule could change what the kernel does. This leaves `ttir` as it is."""
        schedule, name = schedules.schedule_of(options), schedules.chosen_in(options)

        def decline(reason: str) -> tuple[None, Decisions]:
            wish = "with `fast` numerics" if rewrites.keys() == {"fold-scales"} else f"as `{name}`"
            return None, [decision(_PASS, f"not {wish}: {reason}")]

        if schedule.rows and "merge-programs" not in rewrites:
            return decline("it takes `fast` numerics, sm_90 and one CTA a program")
        module, decisions, warps = exchange.clone(ttir), Decisions(), options.num_warps
        for rewrite, settings in rewrites.items():
            module, made, findings = run_pass(module, rewrite, settings)
            decisions += [entry for at, entry in enumerate(made) if entry not in made[:at]]
            warps = max([warps, *findings.get("warps", ())])
        if schedule.stages:
            decisions.append(decision(_PASS, f"Triton's pipeliner gets {schedule.stages} stages", applied=True))
        if not any(entry["applied"] for entry in decisions):
            return None, decisions
        if reason := _obstacle(ttir, options):
            return decline(reason)
        run_stock(module, passes.common.add_canonicalizer)
        later = dict(metadata)
        changed = with_options(options, num_stages=schedule.stages or options.num_stages, num_warps=warps)
        ttgir = self._backend.make_ttgir(self._keep_order(module), later, changed, *args)
        if not self._is_fast:
            stock = self._stock.make_ttgir(exchange.clone(ttir), dict(metadata), options, *args)
            if _rounding(ttgir) != _rounding(stock):
                return decline("a sum could round differently")
        elif name in schedules.UNASKED and (reason := footprint.excess(self._stock, ttgir, later, changed, *args)):
            return decline(reason)
        metadata.update(later)
        return ttgir, decisions

    def _keep_order(self, module: Any) -> Any:
        """Of accesses to global memory. On sm_90 `membar` does that later, where it leaves room for a producer."""
        if not self._has_wgmma:
            return run_pass(module, "order-global-accesses").module
        require_global_order(module)
        return module


def _obstacle(ttir: Any, options: Any) -> str | None:
    found = {*analyze(ttir, "survey"), *["may_wait"] * options.launch_cooperative_grid}
    return next((reason for name, reason in _OBSTACLES.items() if name in found), None)


def _rows_of_dots(ttir: Any) -> int:
    return min(tensor_type(op.get_result(0))[0][-2] for op in operations(ttir) if op.get_name() in DOTS)


def _rounding(ttgir: Any) -> list[int]:
    return analyze(ttgir, "survey", {"rounding": True})["rounding"]
