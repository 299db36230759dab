"""The NVIDIA backend's stages, with our passes in them."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, NamedTuple

from triton import knobs
from triton._C.libtriton import ir, passes

from .. import _schedules, _versions
from .._settings import is_forced
from . import exchange, ptxas, stages
from .compilation import REPORT, Compilation, Metadata, declined, run_pass

_HOPPER, _BLACKWELL = 90, 100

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

_SHARED_PER_SM = 228 * 1024
_SHARED_RESERVED_PER_CTA = 1024
# Spills of a few words are of values that live across a loop, not in it.
_TOLERATED_SPILL_BYTES = 64
# Options of `warp-pipeline` that each give up something to save registers, in the order in which they are tried.
_RETREATS: tuple[dict[str, object], ...] = ({"programs": False}, {"defer": False})


def weave(backend: Any, names: frozenset[str], strict: bool) -> Any:
    """A copy of `backend`, good for one compile, whose stages run the named passes."""
    return _Compilation(backend, names, strict).woven()


@dataclasses.dataclass
class _Lookahead:
    """A rewritten kernel is compiled to the end before it is accepted. The later stages reuse that work."""

    ttgir: str
    llir: str
    ptx: str
    cubin: bytes
    log: ptxas.Log
    metadata: Metadata
    decisions: list[dict[str, Any]]


class _Attempt(NamedTuple):
    ttgir: Any
    decisions: list[dict[str, Any]]
    ahead: _Lookahead


class _TooLarge(Exception):
    def __init__(self, excess: int) -> None:
        self.excess = excess


class _Compilation(Compilation):
    STAGES = ("make_ttgir", "make_llir", "make_ptx", "make_cubin")

    _ahead: _Lookahead | None = None
    _lacks_copy = False

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        metadata[REPORT] = []
        stock = functools.partial(self._backend.make_ttgir, metadata=metadata, opt=options, capability=capability)
        if self._passes.isdisjoint(("warp-pipeline", "membar")) or not self._may_touch(
            module, "tt.dot", options, capability
        ):
            return stock(module)
        source, context = str(module), module.context
        if "warp-pipeline" not in self._passes:
            return self._guarded(
                "settle-dots",
                metadata,
                lambda: self._settle_dots(stock(module), metadata, options),
                lambda: stock(exchange.from_generic(source, context)),
            )
        return self._guarded(
            "warp-pipeline",
            metadata,
            lambda: self._pipeline_or_guess(module, source, metadata, options),
            lambda: stock(exchange.from_generic(source, context)),
        )

    def make_llir(self, module: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        metadata.setdefault(REPORT, [])
        stock = functools.partial(self._backend.make_llir, metadata=metadata, options=options, capability=capability)
        supplements = capability == _BLACKWELL and self._may_supplement(module, options)
        if not supplements and not self._may_touch(module, "ttng.warp_group_dot", options, capability):
            return stock(module)
        source, context = str(module), module.context
        if self._ahead and self._ahead.ttgir == source:
            metadata.update(self._ahead.metadata)
            metadata[REPORT] = [*metadata[REPORT], *self._ahead.decisions]
            return self._ahead.llir
        return self._guarded(
            "membar",
            metadata,
            lambda: (self._supplement if supplements else self._lower)(module, metadata, options),
            lambda: stock(exchange.from_generic(source, context)),
        )

    def make_ptx(self, llir: str, metadata: Metadata, *args: Any) -> Any:
        if self._ahead and self._ahead.llir == llir:
            return self._ahead.ptx
        return self._backend.make_ptx(llir, metadata, *args)

    def make_cubin(self, ptx: str, metadata: Metadata, *args: Any) -> Any:
        if not self._ahead or self._ahead.ptx != ptx:
            return self._backend.make_cubin(ptx, metadata, *args)
        if knobs.nvidia.dump_ptxas_log:
            print(self._ahead.log.text)
        return self._ahead.cubin

    def _may_touch(self, module: Any, op: str, options: Any, capability: int) -> bool:
        """Spares a kernel the trip through our MLIR if no pass can apply."""
        return capability == _HOPPER and not self._is_instrumented(options) and op in module.str_nodebug()

    def _may_supplement(self, module: Any, options: Any) -> bool:
        if "membar" not in self._passes or self._is_instrumented(options):
            return False
        text = module.str_nodebug()
        return "ttng.tmem_alloc" in text or "ttng.init_barrier" in text

    def _supplement(self, module: Any, metadata: Metadata, options: Any) -> Any:
        """Lowers a Blackwell kernel with all of Triton's barriers, and with those that they lack."""
        return self._lower_after("membar", _versions.pass_after_membar(), module, metadata, options, _BLACKWELL)

    def _lower_after(self, name: str, anchor: str, module: Any, metadata: Metadata, options: Any, arch: int) -> Any:
        """Triton's whole lowering, with our pass `name` ahead of its pass `anchor`."""

        def step(module: Any) -> Any:
            module, decisions = run_pass(module, name)
            metadata[REPORT] = [*metadata[REPORT], *decisions]
            return module

        return stages.run_stage(self._backend.make_llir, module, metadata, options, arch, before={anchor: step})

    def _pipeline_or_guess(self, module: Any, source: str, metadata: Metadata, options: Any) -> Any:
        """Where loads are too narrow to copy, a stride that is 1 at run time may be the cause."""
        context = module.context
        ttgir = self._pipeline(module, source, metadata, options)
        if not self._lacks_copy:
            return ttgir
        module, decisions = run_pass(exchange.from_generic(source, context), "guess-strides")
        if any(decision["applied"] for decision in decisions):
            # The original body remains, and with it the reason for Triton's schedule.
            reasons = [entry for entry in metadata[REPORT] if entry["pass_name"] == "warp-pipeline"]
            ttgir = self._pipeline(module, str(module), metadata, options)
            metadata[REPORT] = [
                *reasons,
                *(entry for entry in metadata[REPORT] if entry["pass_name"] != "warp-pipeline"),
            ]
        metadata[REPORT] = [*metadata[REPORT], *decisions]
        return ttgir

    def _pipeline(self, module: Any, source: str, metadata: Metadata, options: Any) -> Any:
        """Makes TTGIR with the boldest schedule that compiles well, or with stock's."""
        settings: dict[str, object] = {"num-stages": options.num_stages, "force": is_forced()}
        settings.update(_schedules.HOPPER.get(_schedules.chosen_in(options), {}))
        retreats = [retreat for retreat in _RETREATS if not retreat.items() <= settings.items()]
        context, spilling, self._ahead = module.context, None, None
        while True:
            ttgir = self._schedule(module, settings, metadata, options)
            ring_bytes = ttgir.get_int_attr("ww.ring_bytes")
            if ring_bytes is None:
                ttgir = self._settle_dots(ttgir, metadata, options)
                return self._least_spilling(ttgir, spilling, metadata, options) if spilling else ttgir
            try:
                ahead = self._compile_ahead(ttgir, metadata, options)
            except _TooLarge as overflow:
                # Only a CTA that runs several programs has its epilogue beside its rings.
                shared = ttgir.get_int_attr("ww.programs")
                settings.update({"programs": False} if shared else {"max-ring-bytes": ring_bytes - overflow.excess})
            else:
                flaw = _flaw(ahead.log)
                if not ttgir.get_int_attr("ww.programs") and {"programs": False} in retreats:
                    retreats.remove({"programs": False})
                if not flaw or (not retreats and is_forced()):
                    self._ahead = ahead
                    return ttgir
                if not retreats and not _flaw(ahead.log, spills=False):
                    spilling = _Attempt(ttgir, metadata[REPORT], ahead)
                settings.update(retreats.pop(0) if retreats else {"refuse": flaw})
            module = exchange.from_generic(source, context)

    def _least_spilling(self, stock: Any, ours: _Attempt, metadata: Metadata, options: Any) -> Any:
        """Spills are no reason to decline if Triton's schedule has as many."""
        self._ahead = self._ahead or self._compile_ahead(stock, metadata, options)
        if self._ahead.log.spilled_bytes < ours.ahead.log.spilled_bytes:
            return stock
        ttgir, metadata[REPORT], self._ahead = ours
        return ttgir

    def _settle_dots(self, module: Any, metadata: Metadata, options: Any) -> Any:
        """Makes the least change to Triton's schedule that keeps its MMAs asynchronous and their operands intact."""
        guard = "warp-pipeline" in self._passes and _versions.ptxas_serialises_unguarded_loops()
        text = module.str_nodebug()
        if "warp_group_dot_wait" not in text or not (guard or "ttg.local_load" in text):
            return module
        source, context, earlier = str(module), module.context, metadata[REPORT]
        plans = [{"guard": guard, "drain": drain} for drain in (False, True)]
        # `ptxas` seldom serialises a chain of dots, and a needless guard slows it.
        if guard and text.count("ttng.warp_group_dot ") > 1:
            plans.insert(0, {"guard": False, "drain": False})
        attempts: list[_Attempt] = []
        for plan in plans:
            module, decisions = run_pass(
                exchange.from_generic(source, context) if attempts else module, "settle-dots", plan
            )
            if not decisions and plan["guard"] == guard:
                return module
            attempts.append(_Attempt(module, decisions, self._compile_ahead(module, metadata, options)))
            if not attempts[-1].ahead.log.serialization:
                break
        module, decisions, ahead = attempts[-1]
        # Spills in a loop cost more than synchronous MMAs.
        if ahead.log.spilled_bytes > attempts[0].ahead.log.spilled_bytes + _TOLERATED_SPILL_BYTES:
            module, decisions, ahead = attempts[0]
        if code := ahead.log.serialization:
            decisions = [*decisions, declined("settle-dots", f"ptxas still serialises the MMAs ({code})")]
        metadata[REPORT], self._ahead = [*earlier, *decisions], ahead
        return module

    def _schedule(self, module: Any, settings: dict[str, object], metadata: Metadata, options: Any) -> Any:
        skipped: list[str] = []

        def step(module: Any) -> Any:
            if "warp_group_dot" not in module.str_nodebug():  # The pass has only its reason to give.
                module, metadata[REPORT] = run_pass(module, "warp-pipeline", settings)
                return module
            source = str(module)
            module, metadata[REPORT] = run_pass(_without_conversions(module), "warp-pipeline", settings)
            if module.get_int_attr("ww.ring_bytes") is not None:
                skipped.extend(_STOCK_SCHEDULING)
                return module
            self._lacks_copy = bool(module.get_int_attr("ww.lacks_copy"))
            # Declining changes nothing else but such hints.
            return module if "tt.warp_specialize" in source else exchange.from_generic(source, module.context)

        stage = self._backend.make_ttgir
        before = {_STOCK_SCHEDULING[0]: step}
        return stages.run_stage(stage, module, metadata, options, _HOPPER, before=before, skip=skipped)

    def _compile_ahead(self, ttgir: Any, metadata: Metadata, options: Any) -> _Lookahead:
        text, later = str(ttgir), {**metadata, REPORT: []}
        llir = self._lower(exchange.from_generic(text, ttgir.context), later, options)
        arch = self._backend.target.arch
        ptx = self._backend.make_ptx(llir, later, options, arch)
        cubin, log = ptxas.assemble(self._backend, ptx, later, options, arch)
        changes = {name: value for name, value in later.items() if name not in metadata or metadata[name] != value}
        changes.pop(REPORT, None)
        return _Lookahead(text, llir, ptx, cubin, log, changes, later[REPORT])

    def _lower(self, module: Any, metadata: Metadata, options: Any) -> Any:
        ctas = module.get_int_attr("ww.ctas_per_sm")
        # The rings of a rewritten kernel rely on `membar`.
        if "membar" not in self._passes and not ctas:
            # `settle-dots` and `guess-strides` add branches, round which `ptxas` can go wrong.
            if "warp-pipeline" in self._passes and _versions.ptxas_shares_descriptors_wrongly():
                return self._lower_after("separate-descriptors", "add_to_llvmir", module, metadata, options, _HOPPER)
            return self._backend.make_llir(module, metadata, options, _HOPPER)
        skipped: list[str] = []
        stock_membar = _versions.membar_pass()

        def step(module: Any) -> Any:
            if ctas:
                limit = _SHARED_PER_SM // ctas - _SHARED_RESERVED_PER_CTA
                if (excess := module.get_int_attr("ttg.shared") - limit) > 0:
                    raise _TooLarge(excess)
            module, decisions = run_pass(module, "membar", {"lower": True})
            metadata[REPORT] = [*metadata[REPORT], *decisions]
            if stock_membar and all(entry["applied"] for entry in decisions if entry["pass_name"] == "membar"):
                skipped.append(stock_membar)
            return module

        before = {stock_membar or "add_to_llvmir": step}
        stage = self._backend.make_llir
        return stages.run_stage(stage, module, metadata, options, _HOPPER, before=before, skip=skipped)


def _without_conversions(module: Any) -> Any:
    """Triton's last round of removing layout conversions, which cannot run after `warp-pipeline`."""
    manager = ir.pass_manager(module.context)
    passes.ttgpuir.add_remove_layout_conversions(manager)
    passes.common.add_cse(manager)
    manager.run(module, "warp-pipeline")
    return module


def _flaw(log: ptxas.Log, spills: bool = True) -> str | None:
    if log.serialization:
        return f"ptxas would serialise the MMAs ({log.serialization})"
    if log.ignores_register_split:
        return "ptxas would not move the producer's registers to the consumer"
    if spills and log.spilled_bytes > _TOLERATED_SPILL_BYTES:
        return f"beside a producer, {log.spilled_bytes} bytes of registers would spill"
    return None
