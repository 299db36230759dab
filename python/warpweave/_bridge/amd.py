"""The AMD backend's stages, with our passes in them."""

from __future__ import annotations

import functools
import re
from typing import Any

from . import amdgcn, exchange, stages
from .compilation import REPORT, Compilation, Metadata, declined, run_pass

_ARCHITECTURES = ("gfx942", "gfx950", "gfx1250")

_MOVES_BYTES = re.compile(
    r"(convert_layout|in_thread_transpose|tt\.(trans|reshape|join|split|cat)).*x(i8|i16|f8|b?f16)"
)


def weave(backend: Any, passes: frozenset[str], strict: bool) -> Any:
    """A copy of `backend`, good for one compile, whose stages run `passes`."""
    return _Compilation(backend, passes, strict).woven()


class _Compilation(Compilation):
    STAGES = ("make_llir", "make_amdgcn")

    def __init__(self, backend: Any, passes: frozenset[str], strict: bool) -> None:
        super().__init__(backend, passes, strict)
        # A rewritten kernel is compiled to the end before it is accepted. The last stage reuses that work.
        self._assembled: dict[str, tuple[str, str]] = {}

    def make_llir(self, module: Any, metadata: Metadata, options: Any) -> Any:
        metadata.setdefault(REPORT, [])
        stock = functools.partial(self._backend.make_llir, metadata=metadata, options=options)
        if "in-thread-swap" not in self._passes or not self._may_touch(options):
            return stock(module)
        if not _MOVES_BYTES.search(module.str_nodebug()):
            return stock(module)
        source, context = str(module), module.context
        return self._guarded(
            "in-thread-swap",
            metadata,
            lambda: self._swap(module, source, metadata, options),
            lambda: stock(exchange.from_generic(source, context)),
        )

    def make_amdgcn(self, llir: str, metadata: Metadata, options: Any) -> str:
        if llir not in self._assembled:
            self._assembled[llir] = self._backend.make_amdgcn(llir, metadata, options), metadata["name"]
        assembly, metadata["name"] = self._assembled[llir]
        return assembly

    def _may_touch(self, options: Any) -> bool:
        return options.arch in _ARCHITECTURES and not self._is_instrumented(options)

    def _swap(self, module: Any, source: str, metadata: Metadata, options: Any) -> str:
        """Makes LLVM IR with our permutes, unless stock's compiles to something better in any respect."""
        reread = functools.partial(exchange.from_generic, source, module.context)
        llir, decisions = self._lower(module, metadata, options, in_order=False)
        if any(decision["applied"] for decision in decisions):
            stock = self._backend.make_llir(reread(), metadata, options)
            limit = self._cost(stock, options)
            if self._cost(llir, options).vgprs > limit.vgprs:
                llir, decisions = self._lower(reread(), metadata, options, in_order=True)
            if not (cost := self._cost(llir, options)).is_within(limit):
                llir, decisions = stock, [declined("in-thread-swap", f"it would take {cost}; Triton takes {limit}")]
        metadata[REPORT] = [*metadata[REPORT], *decisions]
        return llir

    def _lower(self, module: Any, metadata: Metadata, options: Any, in_order: bool) -> tuple[str, list[dict[str, Any]]]:
        decisions: list[dict[str, Any]] = []

        def step(module: Any) -> Any:
            module, made = run_pass(module, "in-thread-swap", {"in-order": in_order})
            decisions.extend(made)
            return module

        before = {"add_to_llvmir": step, "add_symbol_dce": step}
        return stages.run_stage(self._backend.make_llir, module, metadata, options, before=before), decisions

    def _cost(self, llir: str, options: Any) -> amdgcn.Cost:
        return amdgcn.cost(self.make_amdgcn(llir, {}, options))
