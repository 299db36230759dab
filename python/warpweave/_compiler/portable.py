"""Puts a kernel's schedule around any target's `make_ttgir`."""

from __future__ import annotations

from typing import Any

from triton import knobs

from .._settings import Settings
from . import exchange
from .compilation import REPORT, Compilation, Metadata, add_decisions
from .passes import DOTS, op_names, run_pass
from .schedules import schedule_of
from .scheduling import PASS, Kernel


def weave(stock: Any, others: Any, settings: Settings) -> Any:
    """The backend `others`, which is made from `stock`, with the schedules around its `make_ttgir`."""
    return _Compilation(stock, others, settings).woven() if PASS in settings.passes else others


class _Compilation(Compilation):
    STAGES = ("make_ttgir",)

    def __init__(self, stock: Any, others: Any, settings: Settings) -> None:
        super().__init__(others, settings.passes, settings.strict)
        self._stock, self._settings = stock, settings

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, *args: Any) -> Any:
        def plain() -> Any:
            return self._backend.make_ttgir(module, metadata, options, *args)

        def ours() -> Any:
            # The passes know an op's copies by its location.
            is_bare = knobs.compilation.disable_line_info
            ttir = exchange.with_distinct_locations(module) if is_bare else module
            ttgir = Kernel(self._stock, self._backend, self._settings, ttir, options, args).make_ttgir(metadata)
            if is_bare:
                metadata[REPORT] = [{**entry, "file": "", "line": 0} for entry in metadata[REPORT]]
            return ttgir

        names = set(op_names(module))
        if not names & {"scf.for", "scf.while"} or self._is_instrumented(options):
            return plain()
        if not names & DOTS:
            return self._keep_rows(plain(), metadata, options)
        metadata.setdefault(REPORT, [])
        return self._guarded(PASS, metadata, ours, plain)

    def _keep_rows(self, ttgir: Any, metadata: Metadata, options: Any) -> Any:
        size = schedule_of(options).row_bytes
        if size is None or self._stock.target.backend != "cuda" or options.num_ctas > 1:
            return ttgir

        def ours() -> Any:
            # A cooperative launch counts on stock's CTAs per SM.
            settings = {"bytes": 0 if options.launch_cooperative_grid else size}
            module, decisions, _ = run_pass(exchange.clone(ttgir), "keep-rows", settings)
            add_decisions(metadata, decisions)
            return module

        metadata.setdefault(REPORT, [])
        return self._guarded("keep-rows", metadata, ours, lambda: ttgir)
