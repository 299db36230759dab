"""Compiles a kernel with a dot loop to TTGIR, under the schedule that is named or that the cost model chooses."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from .._settings import Settings, is_forced
from . import exchange, footprint, schedules, targets
from .compilation import REPORT, Metadata, add_decisions
from .cost.choice import LARGE_LAUNCH, PROFILE, Chooser
from .cost.space import STOCK, Candidate
from .passes import FOLDS, Decisions, analyze, decision, foresee, op_names, require_global_order, run_pass, with_options
from .plans import PLAN, LaunchPlan
from .profiling import profile_of
from .rewrites import Rewriter
from .schedules import OBJECTION, PRODUCER, TRITON, Schedule, named
from .targets import Usage

PASS = "warp-pipeline"
CHOICE = "cost-model"
_NOT_ASKED = (
    "a schedule with no producer was named, or is expected to be faster at this size; the tuning mode tries one"
)
_REFUSED = "the cost model chose Triton's schedule"
# By the finding of `survey`.
_OBSTACLES = {
    "may_wait": "programs may wait for each other, so the CTAs on an SM must stay as many",
    "loads_beside_stores": "Triton's pipeliner would move loads across the loop's stores",
    "flattens": "a loop has `flatten=True`",
    "specializes": "a loop has `warp_specialize=True`",
    "folds": FOLDS,
}
# These change accesses, and leave the loops as they are.
_KEEP_LOOPS = {"assume-apart", "uniform-scales", "recover-descriptors", "pair-programs"}


class _Compiled(NamedTuple):
    ttgir: Any
    metadata: Metadata


class Kernel:
    """Good for one compile. `backend` is Triton's `stock`, with the target's own passes."""

    def __init__(self, stock: Any, backend: Any, settings: Settings, ttir: Any, options: Any, args: Any) -> None:
        self._stock, self._backend, self._ttir, self._options, self._args = stock, backend, ttir, options, args
        self._is_fast, self._has_wgmma = settings.is_fast, targets.mma_of(stock.target.arch) == "warp group"
        self._has_ptx = stock.target.backend == "cuda"
        merges = self._has_wgmma and options.num_ctas == 1
        self._rewriter = Rewriter(ttir, is_fast=self._is_fast, has_wgmma=merges, has_ptx=self._has_ptx)

    def make_ttgir(self, metadata: Metadata) -> Any:
        name, schedule = schedules.chosen_in(self._options), schedules.schedule_of(self._options)
        if self._has_wgmma and schedule.is_open:
            compiled = self._choose(metadata)
        else:
            compiled = self._compile_or_plain(name, schedule, metadata)
        metadata.update(compiled.metadata)
        if name == schedules.DEFAULT:
            metadata[schedules.CANDIDATES] = self._for_tuning()
            add_decisions(metadata, self._advice())
        return compiled.ttgir

    @functools.cached_property
    def _obstacles(self) -> set[str]:
        return self._obstacles_in(self._ttir)

    def _obstacles_in(self, ttir: Any) -> set[str]:
        found = {*analyze(ttir, "survey"), *["may_wait"] * self._options.launch_cooperative_grid}
        return found - {"folds"} if self._is_fast else found

    @functools.cached_property
    def _chooser(self) -> Chooser:
        return Chooser(profile_of(self._rewriter, self._options, is_fast=self._is_fast, obstacles=self._obstacles), {})

    @property
    def _has_dot_loop(self) -> bool:
        return bool(self._chooser.profile.trips)

    def _for_tuning(self) -> list[str]:
        if self._has_wgmma:
            return self._chooser.for_tuning() if self._has_dot_loop else []
        return schedules.untimed(self._stock.target.backend, "arith.cmpi" in op_names(self._ttir), self._options)

    def _choose(self, metadata: Metadata) -> _Compiled:
        """The schedule for a large launch. The metadata get what other launches need to choose theirs."""
        if is_forced() or "specializes" in self._obstacles or not self._has_dot_loop:
            return self._compile_or_plain(PRODUCER, Schedule(loader=PRODUCER * is_forced()), metadata)
        chooser, built = self._chooser, dict[Candidate, _Compiled]()

        def build(candidate: Candidate) -> Usage | None:
            if candidate == STOCK:
                built[STOCK] = self._compile_or_plain(TRITON, Schedule(loader=TRITON, refuse=_REFUSED), metadata)
            else:
                built[candidate] = self._compile(named(candidate.name), metadata)
            return chooser.usage_in(candidate, built[candidate].metadata)

        chosen = chooser.settle(LARGE_LAUNCH, STOCK, build)
        compiled = built[chosen]
        producers = (built[each].metadata[REPORT] for each in built if each.loader == PRODUCER)
        # A producer's planner has the truer reason, if it has one.
        declined = [
            entry for each in producers for entry in each if entry["pass_name"] == PASS and not entry["applied"]
        ]

        def explained(entry: dict[str, Any]) -> dict[str, Any]:
            if entry["reason"] != _REFUSED:
                return entry
            return declined[0] if declined else {**entry, "reason": chooser.why_no_producer()}

        compiled.metadata[REPORT] = list(map(explained, compiled.metadata[REPORT]))
        if chosen != STOCK:
            add_decisions(compiled.metadata, [decision(CHOICE, chooser.expectation(chosen), applied=True)])
        compiled.metadata[PROFILE] = chooser.profile, chooser.known, chosen, chooser.varies(chosen)
        return compiled

    def _compile_or_plain(self, name: str, schedule: Schedule, metadata: Metadata) -> _Compiled:
        compiled = self._compile(schedule, metadata, must_fit=name in (schedules.FIXED_CTA, schedules.DEFAULT, TRITON))
        if OBJECTION not in compiled.metadata:
            return compiled
        is_only_fast = self._rewriter.steps(schedule).keys() == {"fold-scales"} and not schedule.stages
        wish = "with `fast` numerics" if is_only_fast else f"as `{name}`"
        plain = self._lower(exchange.clone(self._ttir), schedule, self._options, metadata, [])
        add_decisions(plain.metadata, [decision(PASS, f"not {wish}: {compiled.metadata[OBJECTION]}")])
        plain.metadata[OBJECTION] = compiled.metadata[OBJECTION]
        return plain

    def _compile(self, schedule: Schedule, metadata: Metadata, must_fit: bool = True) -> _Compiled:
        def objecting(reason: str) -> _Compiled:
            return _Compiled(None, {**metadata, OBJECTION: reason})

        rewritten = self._rewriter.rewrite(schedule)
        module, decisions = exchange.clone(rewritten.ttir), list(rewritten.decisions)
        if schedule.stages:
            decisions.append(decision(PASS, f"Triton's pipeliner gets {schedule.stages} stages", applied=True))
        if not schedule.stages and not rewritten.applied:
            return self._lower(module, schedule, self._options, metadata, decisions)
        obstacles = self._obstacles_in(rewritten.ttir) if "assume-apart" in rewritten.applied else self._obstacles
        if not schedule.stages and rewritten.applied <= _KEEP_LOOPS:
            obstacles = obstacles - {"flattens"}
        if reason := next((reason for name, reason in _OBSTACLES.items() if name in obstacles), None):
            return objecting(reason)
        stages, warps = schedule.stages or self._options.num_stages, rewritten.warps(self._options)
        options = with_options(self._options, num_stages=stages, num_warps=warps)
        # A merged GEMM's CTAs have the same work, which the planner cannot see.
        schedule = schedule._replace(uneven=schedule.uneven or "keys" in rewritten.findings)
        compiled = self._lower(self._keep_order(module), schedule, options, metadata, decisions)
        if not self._is_fast and _rounding(compiled.ttgir) != self._stock_rounding:
            return objecting("a sum could round differently")
        if must_fit and (
            reason := footprint.excess(self._stock, compiled.ttgir, compiled.metadata, options, *self._args)
        ):
            return objecting(reason)
        if (plan := rewritten.plan(schedule)) != LaunchPlan():
            compiled.metadata[PLAN] = plan
        return compiled

    def _lower(self, ttir: Any, schedule: Schedule, options: Any, metadata: Metadata, made: Decisions) -> _Compiled:
        later = dict(metadata)
        if self._has_wgmma and "folds" in self._obstacles:
            schedule = schedule._replace(loader=TRITON, refuse=FOLDS)
        elif not schedule.is_open and schedule.loader != PRODUCER:
            schedule = schedule._replace(loader=TRITON, refuse=schedule.refuse or _NOT_ASKED)
        ttgir = self._backend.make_ttgir(
            ttir, later, with_options(options, **{schedules.OPTION: schedule}), *self._args
        )
        add_decisions(later, made)
        return _Compiled(ttgir, later)

    @functools.cached_property
    def _stock_rounding(self) -> list[int]:
        return _rounding(self._stock.make_ttgir(exchange.clone(self._ttir), {}, self._options, *self._args))

    def _keep_order(self, module: Any) -> Any:
        """Of accesses to global memory. On sm_90 `membar` does that later, where it leaves room for a producer."""
        if not self._has_wgmma:
            return run_pass(module, "order-global-accesses").module
        require_global_order(module)
        return module

    def _advice(self) -> Decisions:
        """What `fast` numerics would change."""
        if self._is_fast or {"math.exp", "math.exp2"}.isdisjoint(op_names(self._ttir)) or self._obstacles:
            return []
        found = foresee(self._ttir, "fold-scales", {"use-ptx": self._has_ptx})
        if self._has_wgmma and not self._chooser.profile.variants[""].has_wgmma:
            found += foresee(self._ttir, "merge-programs")
        advice = (entry for entry in found if entry["applied"])
        return [
            {**entry, "applied": False, "reason": f"it takes `fast` numerics: {entry['reason']}"} for entry in advice
        ]


def _rounding(ttgir: Any) -> list[int]:
    return analyze(ttgir, "survey", {"rounding": True})["rounding"]
