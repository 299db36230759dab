"""Chooses the schedule of a kernel with dots on sm_90: a producer, or Triton's pipeliner with its faults fixed."""

from __future__ import annotations

from typing import Any, NamedTuple

from triton._C.libtriton import passes

from ..._compat import versions
from ..._settings import is_forced
from .. import exchange, stages, targets
from ..compilation import Metadata
from ..passes import (
    Decisions,
    Findings,
    analyze,
    decision,
    foresee,
    has_hint,
    op_names,
    require_global_order,
    run_pass,
    run_stock,
    with_options,
)
from ..schedules import Schedule, schedule_of
from ..search import Rejection, search
from . import ptxas
from .lookahead import Binary, Lookahead

HOPPER = 90
_PASS = "warp-pipeline"

# What `warp-pipeline` takes the place of, and two passes that would undo its work: one moves the epilogue's layout
# conversion into a loop's guard, ahead of its narrowing; the other can sink a read of a slot below the slot's release.
_STOCK_SCHEDULING = (
    "add_fuse_nested_loops",
    "add_hopper_warpspec",
    "add_assign_latencies",
    "add_schedule_loops",
    "add_pipeline",
    "add_remove_layout_conversions",
    "add_reorder_instructions",
)

_TWO_WARP_GROUPS = 8
_PLANNER_OPTIONS = ("persistent", "uneven", "defer", "ctas", "least_ctas", "max_ring_bytes", "refuse")


class Candidate(NamedTuple):
    ttgir: Any  # None if Triton's passes fail
    decisions: Decisions
    metadata: Metadata  # as Triton's stage left it
    findings: Findings

    @property
    def has_producer(self) -> bool:
        return "ring_bytes" in self.findings


class TooLarge(Exception):
    """The lowering found that a rewritten kernel takes more shared memory than its CTAs have."""

    def __init__(self, excess: int) -> None:
        self.excess = excess


def least_ctas(backend: Any, stock_ttgir: Any, metadata: Metadata, options: Any) -> int:
    """The CTAs that have to share an SM: as many as under stock if programs may wait for each other, or else 0."""
    if not (options.launch_cooperative_grid or "may_wait" in analyze(stock_ttgir, "survey")):
        return 0
    return Lookahead.of_stock(backend).build(stock_ttgir, metadata, options).ctas_per_sm


class Scheduler:
    def __init__(self, backend: Any, ahead: Lookahead, ttir: Any, metadata: Metadata, options: Any) -> None:
        self._backend, self._ahead, self._metadata, self._options = backend, ahead, metadata, options
        self._ttir, self._specializes = ttir, has_hint(ttir, "specializes")
        self._first = schedule_of(options)
        self._may_widen = not self._first.refuse and not options.launch_cooperative_grid
        self._least_ctas: int | None = None

    def choose(self, pipelines: bool) -> Candidate:
        if not pipelines:
            metadata = dict(self._metadata)
            ttgir = self._backend.make_ttgir(exchange.clone(self._ttir), metadata, self._options, HOPPER)
            return self._settle_dots(Candidate(ttgir, [], metadata, {}), guard=False)
        chosen = self._pipeline(self._ttir)
        return self._guess_strides(chosen) if "lacks_copy" in chosen.findings else chosen

    def least_ctas(self) -> int:
        if self._least_ctas is None:
            self._least_ctas = 0
            if self._options.launch_cooperative_grid or "may_wait" in analyze(self._ttir, "survey"):
                refused = self._first._replace(refuse="stock's binary is wanted")
                stock = search([refused], lambda each: self._schedule(self._ttir, each), self._inspect)[-1].result
                self._least_ctas = least_ctas(self._backend, stock.ttgir, stock.metadata, self._options)
        return self._least_ctas

    def _build(self, candidate: Candidate) -> Binary:
        return self._ahead.build(candidate.ttgir, candidate.metadata, self._options)

    def _pipeline(self, ttir: Any) -> Candidate:
        """The boldest schedule that compiles well, or stock's."""
        *rejected, last = search([self._first], lambda schedule: self._schedule(ttir, schedule), self._inspect)
        if last.result.has_producer:
            return last.result
        stock = self._settle_dots(last.result, guard=versions.ptxas_serialises_unguarded_loops())
        # Spills are no reason to decline if Triton's schedule has about as many.
        if rejected and last.schedule.refuse != rejected[-1].schedule.refuse:
            log = self._build(rejected[-1].result).log
            stock_spills = self._build(stock).log.spilled_bytes
            if not _fault_in(log) and log.spilled_bytes <= stock_spills + self._first.spill_bytes:
                return rejected[-1].result
        return stock

    def _inspect(self, schedule: Schedule, candidate: Candidate) -> Rejection[Schedule] | None:
        if candidate.ttgir is None:
            return Rejection("Triton fails to follow the hint", schedule._replace(follows_hint=False))
        if "needs_two_groups" in candidate.findings:
            return Rejection("the hint asks for two warp groups", schedule._replace(warps=_TWO_WARP_GROUPS))
        if not candidate.has_producer:
            return None
        if candidate.ttgir.get_int_attr("ww.ctas_per_sm") < self.least_ctas():
            return Rejection("programs may wait for each other", schedule._replace(least_ctas=self.least_ctas()))
        is_persistent, plainer = "persistent" in candidate.findings, schedule._replace(persistent=False)
        try:
            log = self._build(candidate).log
        except TooLarge as overflow:
            # Only a persistent CTA has its epilogue beside its rings.
            smaller = schedule._replace(max_ring_bytes=candidate.findings["ring_bytes"][0] - overflow.excess)
            return Rejection("shared memory overflows", plainer if is_persistent else smaller)
        if not (reason := _fault_in(log) or _spills_in(log, schedule.spill_bytes)):
            return None
        # Each of these gives up something to save registers.
        if is_persistent or schedule.defer:
            return Rejection(reason, plainer if is_persistent else schedule._replace(defer=False))
        return None if is_forced() else Rejection(reason, schedule._replace(refuse=reason))

    def _guess_strides(self, plain: Candidate) -> Candidate:
        """Where loads are too narrow to copy, a stride that is 1 at run time may be the cause.

        Wide loads get buffers that stock's lack, so the second body gives up stages until the kernel fits.
        """
        least = max(1, self.least_ctas())

        def build(limit: int) -> Candidate:
            module, decisions, _ = run_pass(exchange.clone(self._ttir), "guess-strides", {"num-stages": limit})
            if not any(entry["applied"] for entry in decisions):
                return plain._replace(decisions=[*plain.decisions, *decisions])
            guessed = self._pipeline(module)
            # The original body remains, and with it the reason for Triton's schedule.
            reasons = [entry for entry in plain.decisions if entry["pass_name"] == _PASS]
            fixes = [entry for entry in guessed.decisions if entry["pass_name"] != _PASS]
            return guessed._replace(decisions=[*reasons, *fixes, *decisions])

        def inspect(_: int, candidate: Candidate) -> Rejection[int] | None:
            if candidate.ttgir is plain.ttgir or self._build(candidate).ctas_per_sm >= least:
                return None
            return Rejection(f"with wide loads, fewer than {least} CTAs would fit on an SM; use a smaller tile")

        last = search([0, *range(self._options.num_stages - 1, 0, -1)], build, inspect)[-1]
        if not last.rejection:
            return last.result
        return plain._replace(decisions=[*plain.decisions, decision("guess-strides", last.rejection.reason)])

    def _settle_dots(self, stock: Candidate, guard: bool) -> Candidate:
        """Makes the least change to Triton's schedule that keeps its MMAs asynchronous and their operands intact."""
        names = op_names(stock.ttgir)
        if "ttng.warp_group_dot_wait" not in names or not (guard or "ttg.local_load" in names):
            return stock
        plans = [{"guard": guard, "drain": drain} for drain in (False, True)]
        # `ptxas` seldom serialises a chain of dots, and a needless guard slows it.
        if guard and names.count("ttng.warp_group_dot") > 1:
            plans.insert(0, {"guard": False, "drain": False})

        def build(plan: dict[str, bool]) -> Candidate:
            ttgir, decisions, _ = run_pass(exchange.clone(stock.ttgir), "settle-dots", plan)
            if not decisions and plan["guard"] == guard:
                return stock
            return stock._replace(ttgir=ttgir, decisions=[*stock.decisions, *decisions])

        def inspect(_: object, candidate: Candidate) -> Rejection[dict[str, bool]] | None:
            if candidate is stock or not (binary := self._build(candidate)).log.serialization:
                return None
            following = plans.pop(0) if plans and not binary.usage.is_hopeless else None
            return Rejection(f"ptxas still serialises the MMAs ({binary.log.serialization})", following)

        trials = search([plans.pop(0)], build, inspect)
        if trials[-1].result is stock:
            return stock
        if guard and self._loses_ctas(trials[-1].result, stock):
            return self._settle_dots(stock, guard=False)
        first, last = (self._build(trials[at].result).log.spilled_bytes for at in (0, -1))
        # Spills in a loop cost more than synchronous MMAs.
        chosen = trials[0] if last > first + self._first.spill_bytes else trials[-1]
        left = [decision("settle-dots", chosen.rejection.reason)] if chosen.rejection else []
        return chosen.result._replace(decisions=[*chosen.result.decisions, *left])

    def _loses_ctas(self, settled: Candidate, stock: Candidate) -> bool:
        """An accumulator in flight takes registers, and other CTAs hide a synchronous MMA as well."""
        binary = self._build(settled)
        by_memory = targets.HOPPER.ctas_per_sm(binary.usage.warps, 0, binary.shared)
        return binary.ctas_per_sm < by_memory and binary.ctas_per_sm < self._build(stock).ctas_per_sm

    def _schedule(self, ttir: Any, schedule: Schedule) -> Candidate:
        """Triton's stage, with `warp-pipeline` in it. The kernel gets Triton's pipeliner if that declines."""
        skipped: list[str] = []
        decisions: Decisions = []
        findings: Findings = {}

        def step(module: Any) -> Any:
            module = self._run_passes(module, schedule, decisions, findings)
            if findings.keys() & {"ring_bytes", "needs_two_groups"}:
                skipped.extend(_STOCK_SCHEDULING)
            return module

        module, options, metadata = exchange.clone(ttir), self._options, dict(self._metadata)
        if schedule.warps:
            options = with_options(options, num_warps=schedule.warps)
            require_global_order(module)
            why = "not with 4 warps: `warp_specialize=True` asks for two warp groups, so the kernel is compiled for 8"
            decisions.append(decision(_PASS, why))
        try:
            before = {_STOCK_SCHEDULING[0]: step}
            ttgir = stages.run_stage(
                self._backend.make_ttgir, module, metadata, options, HOPPER, before=before, skip=skipped
            )
        except RuntimeError:
            if "keeps_hint" not in findings:
                raise
            ttgir = None
        return Candidate(ttgir, decisions, metadata, findings)

    def _run_passes(self, module: Any, schedule: Schedule, decisions: Decisions, findings: Findings) -> Any:
        """The module with a producer, or else one that Triton's pipeliner can take."""
        stock_stages, has_wgmma = {"num-stages": self._options.num_stages}, "ttng.warp_group_dot" in op_names(module)
        if not has_wgmma and not self._specializes:  # The planner has only its reason to give.
            decisions += foresee(module, _PASS)
            return module
        tidied = _without_conversions(exchange.clone(module)) if has_wgmma else exchange.clone(module)
        hint = analyze(tidied, "judge-hint", stock_stages) if self._specializes else {}
        is_sound = "sound_hint" in hint and schedule.follows_hint
        if is_sound and not schedule.loader:
            why = "`warp_specialize=True` has Triton add a producer, and a second warp group for the dots"
            decisions.append(decision(_PASS, why))
        elif "suits_two_groups" in hint and self._may_widen:
            findings["needs_two_groups"] = []
            return module
        else:
            settings = {name.replace("_", "-"): getattr(schedule, name) for name in _PLANNER_OPTIONS}
            settings["pin-waits"] = self._ahead.assembler.version >= ptxas.HOISTS_WAITS
            outcome = run_pass(tidied, _PASS, {**stock_stages, **settings})
            decisions += outcome.decisions
            findings |= outcome.findings
            if "ring_bytes" in findings:
                return outcome.module
        if is_sound:
            findings["keeps_hint"] = []
        elif hint:
            module, dropped, _ = run_pass(module, "drop-hint")
            decisions += dropped
        return module


def _without_conversions(module: Any) -> Any:
    """Triton's last round of removing layout conversions, which cannot run after `warp-pipeline`."""
    run_stock(module, passes.ttgpuir.add_remove_layout_conversions)
    run_stock(module, passes.common.add_cse)
    return module


def _fault_in(log: ptxas.Log) -> str | None:
    if log.serialization:
        return f"ptxas would serialise the MMAs ({log.serialization})"
    return "ptxas would not move the producer's registers to the consumer" if log.ignores_register_split else None


def _spills_in(log: ptxas.Log, tolerated: int) -> str | None:
    if log.spilled_bytes <= tolerated:
        return None
    limit = f"and {tolerated} may; use a smaller tile"
    return f"beside a producer, {log.spilled_bytes} bytes of registers would spill, {limit}"
