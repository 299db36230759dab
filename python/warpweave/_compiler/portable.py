"""Puts a kernel's schedule around any target's `make_ttgir`."""

from __future__ import annotations

import functools
from typing import Any

from triton import knobs

from .._settings import Settings
from . import exchange, rows, targets
from .compilation import REPORT, Compilation, Metadata
from .passes import DOTS, op_names
from .schedules import DEFAULT, chosen_in, schedule_of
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

        names = op_names(module)
        if {"scf.for", "scf.while"}.isdisjoint(names) or self._is_instrumented(options):
            return plain()
        metadata.setdefault(REPORT, [])
        if not DOTS.isdisjoint(names):
            return self._guarded(PASS, metadata, ours, plain)
        if options.num_ctas > 1:
            return plain()
        schedule, is_fast = schedule_of(options), self._settings.is_fast
        guarded = functools.partial(self._guarded, "keep-rows", metadata)
        if schedule.row_bytes is not None or schedule.batch > 1:
            inputs = self._stock, self._backend, module, metadata, options, args, is_fast
            return guarded(lambda: rows.rewrite(*inputs) or plain(), plain)
        if chosen_in(options) != DEFAULT or options.launch_cooperative_grid:
            return plain()
        may_have_rows = names.count("scf.for") > 1
        if targets.find(self._backend.target.arch) == targets.HOPPER:
            stock = plain()
            ttgir = self._guarded(
                "share-exps", metadata, lambda: rows.share_exps(stock, metadata, is_fast), lambda: stock
            )
            if may_have_rows:
                guarded(lambda: rows.offer(ttgir, metadata, options, is_fast), dict)
            return ttgir
        if not may_have_rows:
            return plain()
        ttir, ttgir = exchange.clone(module), plain()  # The stage spoils its module, and starts the report.
        guarded(lambda: rows.offer_for_tuning(ttir, metadata), dict)
        return ttgir
