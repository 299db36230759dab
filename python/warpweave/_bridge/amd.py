"""The AMD backend's stages, with our passes in them."""

from __future__ import annotations

import functools
from typing import Any

from . import amd_shuffles, exchange, stages
from .compilation import REPORT, Compilation, Metadata

_ARCHITECTURES = ("gfx942", "gfx950", "gfx1250")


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
        if "in-thread-swap" not in self._passes or not self._may_touch(options):
            return self._backend.make_llir(module, metadata, options)
        source, context = str(module), module.context

        def lower(options: Any, before: dict[str, stages.Step]) -> Any:
            module = exchange.from_generic(source, context)
            return stages.run_stage(self._backend.make_llir, module, metadata, options, before=before)

        def swap() -> str:
            assemble = functools.partial(self.make_amdgcn, metadata={}, options=options)
            llir, decisions = amd_shuffles.Search(lower, assemble, options).run(source)
            metadata[REPORT] = [*metadata[REPORT], *decisions]
            return llir

        return self._guarded("in-thread-swap", metadata, swap, lambda: lower(options, {}))

    def make_amdgcn(self, llir: str, metadata: Metadata, options: Any) -> str:
        if llir not in self._assembled:
            self._assembled[llir] = self._backend.make_amdgcn(llir, metadata, options), metadata["name"]
        assembly, metadata["name"] = self._assembled[llir]
        return assembly

    def _may_touch(self, options: Any) -> bool:
        return options.arch in _ARCHITECTURES and not self._is_instrumented(options)
