"""Runs `guard-flatten` ahead of Triton's loop fusion, on every target."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from . import exchange, stages
from .compilation import REPORT, Compilation, Metadata, run_pass

_PASS = "guard-flatten"
_HINT = "tt.flatten"
_FUSION = "add_fuse_nested_loops"
_STOCK_FAILURE = "PassManager::run failed"


def weave(backend: Any, passes: frozenset[str], strict: bool, weave_target: Callable[..., Any]) -> Any:
    """What `weave_target` makes of `backend`, with the guard in each run of Triton's `make_ttgir`."""
    observable = copy.copy(backend)
    observable.make_ttgir = _Observable(backend.make_ttgir)
    return _Compilation(weave_target(observable, passes, strict), passes, strict).woven()


class _Observable:
    """Triton's `make_ttgir`, which a kernel with the hint enters through `run_stage` even if it is called directly."""

    def __init__(self, stage: Any) -> None:
        self.__func__, self.__name__ = stage, stage.__name__

    def __call__(self, module: Any, *args: Any, **named: Any) -> Any:
        if _HINT not in module.str_nodebug():
            return self.__func__(module, *args, **named)
        return stages.run_stage(self.__func__, module, *args, *named.values(), before={})


class _Compilation(Compilation):
    STAGES = ("make_ttgir",)

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, *args: Any) -> Any:
        if _HINT not in module.str_nodebug():
            return self._backend.make_ttgir(module, metadata, options, *args)
        source, context = str(module), module.context
        try:
            return self._make_ttgir({}, module, metadata, options, *args)
        except RuntimeError as error:
            if _STOCK_FAILURE not in str(error):
                raise
        settings = {"refuse": "Triton's passes fail on the flattened loop"}
        return self._make_ttgir(settings, exchange.from_generic(source, context), metadata, options, *args)

    def _make_ttgir(self, settings: dict[str, str], module: Any, metadata: Metadata, *args: Any) -> Any:
        decisions: list[dict[str, Any]] = []

        def guard(module: Any) -> Any:
            decisions.clear()
            # A kernel that `warp-pipeline` has rewritten skips the fusion.
            if module.get_int_attr("ww.ring_bytes") is None:
                module, decisions[:] = run_pass(module, _PASS, settings)
            return module

        with stages.observing(_FUSION, guard):
            ttgir = self._backend.make_ttgir(module, metadata, *args)
        metadata[REPORT] = [*metadata.get(REPORT, ()), *decisions]
        return ttgir
