"""The NVIDIA backend's stages, with our passes in them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..._compat import versions
from .. import exchange, stages, targets
from ..compilation import REPORT, Compilation, Metadata, add_decisions
from ..passes import DOTS, limit_registers, needs_global_order, op_names, run_pass
from ..schedules import USAGE
from ..search import Rejection, search
from . import ptxas
from .hopper import HOPPER, Scheduler, TooLarge, least_ctas
from .lookahead import CHECK, Binary, Lookahead, Workarounds

_BLACKWELL = 100
_WGMMA = frozenset({"ttng.warp_group_dot"})


def weave(backend: Any, names: frozenset[str], strict: bool) -> Any:
    """A copy of `backend`, good for one compile, whose stages run the named passes."""
    return _Compilation(backend, names, strict).woven()


class _Compilation(Compilation):
    STAGES = ("make_ttgir", "make_llir", "make_ptx", "make_cubin")

    def __init__(self, backend: Any, passes: frozenset[str], strict: bool) -> None:
        super().__init__(backend, passes, strict)
        self._ahead = Lookahead(backend, self._lower)
        # The TTGIR that we made, and its binary.
        self._chosen: tuple[str, Binary] | None = None

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        metadata.setdefault(REPORT, [])
        stock = functools.partial(self._backend.make_ttgir, metadata=metadata, opt=options, capability=capability)
        if not self._may_touch(module, DOTS, options, capability):
            return stock(module)
        return self._guarded(
            "warp-pipeline" if "warp-pipeline" in self._passes else "settle-dots",
            metadata,
            lambda: self._schedule(module, metadata, options),
            lambda: stock(module),
        )

    def make_llir(self, module: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        metadata.setdefault(REPORT, [])
        if self._chosen and self._chosen[0] == str(module):
            return self._ahead.accept(self._chosen[1], metadata)
        stock = functools.partial(self._backend.make_llir, metadata=metadata, options=options, capability=capability)
        if not self._needs_membar(module, options, capability):
            return stock(module)

        def ours() -> str:
            least = functools.partial(least_ctas, self._backend, module, metadata, options)
            return self._ahead.accept(self._finish(module, metadata, options, least), metadata)

        return self._guarded("membar", metadata, ours, lambda: stock(module))

    def make_ptx(self, llir: str, *args: Any) -> Any:
        return self._ahead.make_ptx(llir, *args)

    def make_cubin(self, ptx: str, *args: Any) -> Any:
        return self._ahead.make_cubin(ptx, *args)

    def _may_touch(self, module: Any, ops: frozenset[str], options: Any, capability: int) -> bool:
        return capability == HOPPER and not self._is_instrumented(options) and not ops.isdisjoint(op_names(module))

    def _needs_membar(self, ttgir: Any, options: Any, capability: int) -> bool:
        if capability != _BLACKWELL:
            return needs_global_order(ttgir) or self._may_touch(ttgir, _WGMMA, options, capability)
        if "membar" not in self._passes or self._is_instrumented(options):
            return False
        return not {"ttng.tmem_alloc", "ttng.init_barrier"}.isdisjoint(op_names(ttgir))

    def _schedule(self, module: Any, metadata: Metadata, options: Any) -> Any:
        """A rewritten kernel is compiled to the end here, while stock's TTGIR can still take its place."""
        scheduler = Scheduler(self._backend, self._ahead, module, metadata, options)
        ttgir, decisions, later, _ = scheduler.choose(pipelines="warp-pipeline" in self._passes)
        if self._needs_membar(ttgir, options, HOPPER):
            self._chosen = str(ttgir), self._finish(ttgir, later, options, scheduler.least_ctas)
        metadata.update(later, **{REPORT: [*metadata[REPORT], *decisions]})
        if self._chosen and self._chosen[0] == str(ttgir):
            metadata[USAGE] = self._chosen[1].usage
        return ttgir

    def _finish(self, ttgir: Any, metadata: Metadata, options: Any, least_ctas: Callable[[], int]) -> Binary:
        """A fix may cost a few registers, which must not cost a kernel whose programs meet its CTAs."""

        def build(registers: int) -> Binary:
            limited = exchange.clone(ttgir) if registers else ttgir
            if registers:
                limit_registers(limited, registers)
            return self._ahead.check(limited, metadata, options)

        def inspect(registers: int, binary: Binary) -> Rejection[int] | None:
            if binary.ctas_per_sm >= least:
                return None
            reason = f"{binary.ctas_per_sm} CTAs would share an SM, and programs may wait for stock's {least}"
            return Rejection(
                reason, None if registers else targets.HOPPER.most_registers(binary.metadata["num_warps"], least)
            )

        least = least_ctas()
        last = search([0], build, inspect)[-1]
        if last.rejection:
            raise RuntimeError(last.rejection.reason)
        held = f"held to {last.schedule} registers: programs may wait for {least} CTAs on an SM"
        return last.result.with_decision(CHECK, held) if last.schedule else last.result

    def _lower(self, module: Any, metadata: Metadata, options: Any, workarounds: Workarounds) -> Any:
        """With a producer, `membar` takes the place of Triton's analysis. Otherwise it only adds to its barriers."""
        ctas = module.get_int_attr("ww.ctas_per_sm")
        stock_membar, skipped = versions.membar_pass(), []
        if ctas and self._ahead.assembler.version < ptxas.KEEPS_DESCRIPTORS_APART:
            workarounds = workarounds._replace(separate_descriptors=True)

        def step(module: Any) -> Any:
            if ctas and (excess := module.get_int_attr("ttg.shared") - targets.HOPPER.shared_bytes_per_cta(ctas)) > 0:
                raise TooLarge(excess)
            runs: dict[str, dict[str, object]] = {}
            if "membar" in self._passes or needs_global_order(module):
                runs["membar"] = {
                    "lower": True,
                    "replace": bool(ctas),
                    "fence-copies": versions.fences_async_copies(),
                    "separate-descriptors": workarounds.separate_descriptors,
                }
            if workarounds.separate_descriptors and (workarounds.each or not runs):
                runs["separate-descriptors"] = {"each": workarounds.each}
            if workarounds.await_operands:
                runs["await-register-operands"] = {"each": workarounds.each}
            if module.get_int_attr("ww.multicast"):
                runs["tlx-pair-rings,tlx-emit-ptx"] = {}  # Triton cannot read what lies between them.
            for name, settings in runs.items():
                module, decisions, findings = run_pass(module, name, settings)
                add_decisions(metadata, decisions)
                if stock_membar and "replaces_membar" in findings:
                    skipped.append(stock_membar)
            return module

        anchor = (stock_membar or "add_to_llvmir") if ctas else versions.pass_after_membar()
        arch = self._backend.target.arch
        return stages.run_stage(
            self._backend.make_llir, module, metadata, options, arch, before={anchor: step}, skip=skipped
        )
