"""Chooses the schedule of a kernel with dots on sm_90: a producer, or Triton's pipeliner with its faults fixed."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

from triton._C.libtriton import ir, passes

from ..._compat import versions
from ..._settings import is_forced
from .. import exchange, schedules, stages
from ..compilation import Metadata, declined, run_pass
from . import ptxas
from .lookahead import Binary, Lookahead

HOPPER = 90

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

# Spills of a few words are of values that live across a loop, not in it.
_TOLERATED_SPILL_BYTES = 64
# Options of `warp-pipeline` that each give up something to save registers, in the order in which they are tried.
_FALLBACKS: tuple[dict[str, object], ...] = ({"programs": False}, {"defer": False})
_TWO_WARP_GROUPS = 8

Decisions = list[dict[str, Any]]


class Candidate(NamedTuple):
    ttgir: Any
    decisions: Decisions
    metadata: Metadata  # as Triton's stage left it


class TooLarge(Exception):
    """The lowering found that a rewritten kernel takes more shared memory than its CTAs have."""

    def __init__(self, excess: int) -> None:
        self.excess = excess


def _may_wait(module: Any) -> bool:
    return bool(run_pass(exchange.from_generic(str(module), module.context), "find-waits")[1])


def least_ctas(backend: Any, stock_ttgir: Any, metadata: Metadata, options: Any) -> int:
    """The CTAs that have to share an SM: as many as under stock if programs may wait for each other, or else 0."""
    if not (options.launch_cooperative_grid or _may_wait(stock_ttgir)):
        return 0

    def lower(module: Any, metadata: Metadata, options: Any, _: object) -> Any:
        return backend.make_llir(module, metadata, options, backend.target.arch)

    return Lookahead(backend, lower).build(stock_ttgir, metadata, options).ctas_per_sm


class Scheduler:
    def __init__(self, backend: Any, ahead: Lookahead, ttir: Any, metadata: Metadata, options: Any) -> None:
        self._backend, self._ahead, self._metadata, self._options = backend, ahead, metadata, options
        self._source, self._context = str(ttir), ttir.context
        self._settings: dict[str, object] = {"num-stages": options.num_stages, "force": is_forced()}
        self._settings.update(schedules.HOPPER.get(schedules.chosen_in(options), {}))
        self._settings["widen"] = "refuse" not in self._settings and not options.launch_cooperative_grid
        self._least_ctas: int | None = None
        self._lacks_copy = False

    def choose(self, pipelines: bool) -> Candidate:
        if not pipelines:
            metadata = dict(self._metadata)
            ttgir = self._backend.make_ttgir(self._parse(self._source), metadata, self._options, HOPPER)
            return self._settle_dots(Candidate(ttgir, [], metadata), guard=False)
        chosen = self._pipeline(self._source)
        return self._guess_strides(chosen) if self._lacks_copy else chosen

    def least_ctas(self) -> int:
        if self._least_ctas is None:
            self._least_ctas = 0
            if self._options.launch_cooperative_grid or _may_wait(self._parse(self._source)):
                stock = self._schedule(self._source, {**self._settings, "refuse": "stock's binary is wanted"})
                self._least_ctas = least_ctas(self._backend, stock.ttgir, stock.metadata, self._options)
        return self._least_ctas

    def _parse(self, text: str) -> Any:
        return exchange.from_generic(text, self._context)

    def _build(self, candidate: Candidate) -> Binary:
        return self._ahead.build(candidate.ttgir, candidate.metadata, self._options)

    def _guess_strides(self, plain: Candidate) -> Candidate:
        """Where loads are too narrow to copy, a stride that is 1 at run time may be the cause.

        Wide loads get buffers that stock's lack, so the second body gives up stages until the kernel fits.
        """
        for limit in 0, *range(self._options.num_stages - 1, 0, -1):
            module, decisions = run_pass(self._parse(self._source), "guess-strides", {"num-stages": limit})
            if not any(decision["applied"] for decision in decisions):
                return plain._replace(decisions=[*plain.decisions, *decisions])
            guessed = self._pipeline(str(module))
            if self._build(guessed).ctas_per_sm >= max(1, self.least_ctas()):
                # The original body remains, and with it the reason for Triton's schedule.
                reasons = [entry for entry in plain.decisions if entry["pass_name"] == "warp-pipeline"]
                fixes = [entry for entry in guessed.decisions if entry["pass_name"] != "warp-pipeline"]
                return guessed._replace(decisions=[*reasons, *fixes, *decisions])
        why = f"with wide loads, fewer than {max(1, self.least_ctas())} CTAs would fit on an SM"
        return plain._replace(decisions=[*plain.decisions, declined("guess-strides", why)])

    def _pipeline(self, source: str) -> Candidate:
        """The boldest schedule that compiles well, or stock's."""
        settings = dict(self._settings)
        fallbacks = [fallback for fallback in _FALLBACKS if not fallback.items() <= settings.items()]
        spilling = None
        while True:
            candidate = self._schedule(source, settings)
            ring_bytes, programs = map(candidate.ttgir.get_int_attr, ("ww.ring_bytes", "ww.programs"))
            if ring_bytes is None:
                stock = self._settle_dots(candidate, guard=versions.ptxas_serialises_unguarded_loops())
                # Spills are no reason to decline if Triton's schedule has as many.
                if spilling and self._build(spilling).log.spilled_bytes <= self._build(stock).log.spilled_bytes:
                    return spilling
                return stock
            if candidate.ttgir.get_int_attr("ww.ctas_per_sm") < self.least_ctas():
                settings["least-ctas"] = self.least_ctas()
                continue
            try:
                log = self._build(candidate).log
            except TooLarge as overflow:
                # Only a CTA that runs several programs has its epilogue beside its rings.
                settings.update({"programs": False} if programs else {"max-ring-bytes": ring_bytes - overflow.excess})
                continue
            if not programs and {"programs": False} in fallbacks:
                fallbacks.remove({"programs": False})
            if not (reason := _rejection(log)) or (not fallbacks and is_forced()):
                return candidate
            if not fallbacks and not _rejection(log, spills=False):
                spilling = candidate
            settings.update(fallbacks.pop(0) if fallbacks else {"refuse": reason})

    def _settle_dots(self, stock: Candidate, guard: bool) -> Candidate:
        """Makes the least change to Triton's schedule that keeps its MMAs asynchronous and their operands intact."""
        text = stock.ttgir.str_nodebug()
        if "warp_group_dot_wait" not in text or not (guard or "ttg.local_load" in text):
            return stock
        source = str(stock.ttgir)
        plans = [{"guard": guard, "drain": drain} for drain in (False, True)]
        # `ptxas` seldom serialises a chain of dots, and a needless guard slows it.
        if guard and text.count("ttng.warp_group_dot ") > 1:
            plans.insert(0, {"guard": False, "drain": False})
        attempts: list[Candidate] = []
        for plan in plans:
            attempts.append(Candidate(*run_pass(self._parse(source), "settle-dots", plan), stock.metadata))
            if not attempts[-1].decisions and plan["guard"] == guard:
                return stock
            if not self._build(attempts[-1]).log.serialization:
                break
        chosen, spills = attempts[-1], [self._build(attempt).log.spilled_bytes for attempt in attempts]
        # Spills in a loop cost more than synchronous MMAs.
        if spills[-1] > spills[0] + _TOLERATED_SPILL_BYTES:
            chosen = attempts[0]
        decisions = [*stock.decisions, *chosen.decisions]
        if code := self._build(chosen).log.serialization:
            decisions.append(declined("settle-dots", f"ptxas still serialises the MMAs ({code})"))
        return chosen._replace(decisions=decisions)

    def _schedule(self, source: str, settings: dict[str, object], warps: int | None = None) -> Candidate:
        """Triton's stage, with `warp-pipeline` in it. The kernel gets Triton's pipeliner if that declines."""
        skipped: list[str] = []
        decisions: Decisions = []
        marks: set[str] = set()

        def step(module: Any) -> Any:
            before = str(module)
            has_wgmma = "warp_group_dot" in module.str_nodebug()  # Otherwise the pass has only its reason to give.
            module, decisions[:] = run_pass(
                _without_conversions(module) if has_wgmma else module, "warp-pipeline", settings
            )
            if module.get_int_attr("ww.ring_bytes") is not None:
                skipped.extend(_STOCK_SCHEDULING)
                return module
            marks.update(mark for mark in _MARKS if module.get_int_attr(f"ww.{mark}"))
            if "two_groups" in marks:
                skipped.extend(_STOCK_SCHEDULING)
            module = self._parse(before)
            if "drops_hint" not in marks:
                return module
            return run_pass(module, "warp-pipeline", {**settings, "hints": False, "widen": False, "refuse": "-"})[0]

        module, options, metadata = self._parse(source), self._options, dict(self._metadata)
        if warps:
            options = copy.copy(options)
            vars(options)["num_warps"] = warps
            module.set_attr("ww.global_order", ir.builder(self._context).get_int32_attr(1))
        try:
            before = {_STOCK_SCHEDULING[0]: step}
            ttgir = stages.run_stage(
                self._backend.make_ttgir, module, metadata, options, HOPPER, before=before, skip=skipped
            )
        except RuntimeError:
            if "keeps_hint" not in marks:
                raise
            self._settings["hints"] = settings["hints"] = False
            return self._schedule(source, settings)
        if "two_groups" in marks:
            wide = self._schedule(source, settings, _TWO_WARP_GROUPS)
            return wide._replace(decisions=[*decisions, *wide.decisions])
        self._lacks_copy |= "lacks_copy" in marks
        return Candidate(ttgir, decisions, metadata)


# What a declining `warp-pipeline` tells us through attributes of the module.
_MARKS = ("lacks_copy", "keeps_hint", "drops_hint", "two_groups")


def _without_conversions(module: Any) -> Any:
    """Triton's last round of removing layout conversions, which cannot run after `warp-pipeline`."""
    manager = ir.pass_manager(module.context)
    passes.ttgpuir.add_remove_layout_conversions(manager)
    passes.common.add_cse(manager)
    manager.run(module, "warp-pipeline")
    return module


def _rejection(log: ptxas.Log, spills: bool = True) -> str | None:
    if log.serialization:
        return f"ptxas would serialise the MMAs ({log.serialization})"
    if log.ignores_register_split:
        return "ptxas would not move the producer's registers to the consumer"
    if spills and log.spilled_bytes > _TOLERATED_SPILL_BYTES:
        return f"beside a producer, {log.spilled_bytes} bytes of registers would spill"
    return None
