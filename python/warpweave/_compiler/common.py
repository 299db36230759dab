"""Runs the passes that every target needs, each right ahead of the pass of Triton's whose fault it avoids."""

from __future__ import annotations

import copy
import functools
import types
from collections.abc import Callable
from typing import Any

from . import byte_shuffles, exchange, stages
from .compilation import REPORT, Metadata, run_pass

_FLATTEN = "tt.flatten"
# A target may lower a kernel in any of these: ahead of time to judge it, or again to replace it.
_LOWERING_STAGES = ("make_ttgir", "gluon_to_ttgir", "make_llir", "make_cubin")


def weave(backend: Any, weave_target: Callable[[Any], Any]) -> Any:
    """What `weave_target` makes of `backend`, with these passes in every run of Triton's stages."""
    observable = copy.copy(backend)
    observable.make_ttgir = _observable(backend.make_ttgir, _is_flattened)
    observable.make_llir = _observable(backend.make_llir, byte_shuffles.may_be_misplaced)
    woven, shuffles = weave_target(observable), _ByteShuffles()
    woven.make_ttgir = functools.partial(_guard_flatten, woven.make_ttgir)
    for name in _LOWERING_STAGES:
        if hasattr(woven, name):
            setattr(woven, name, functools.partial(shuffles.run, name, getattr(woven, name)))
    return woven


def is_stock_failure(error: RuntimeError) -> bool:
    """Whether one of Triton's passes has failed, or has stopped at an assertion."""
    return "PassManager::run failed" in str(error)


def _observable(stage: Any, needs: Callable[[Any], bool]) -> Any:
    if isinstance(stage, types.MethodType):
        return types.MethodType(_Observable(stage, needs), stage.__self__)
    return _Observable(stage, needs)


class _Observable:
    """Stands for the function of a stage, which a module that `needs` a pass enters by `run_stage` in any call."""

    def __init__(self, stage: Any, needs: Callable[[Any], bool]) -> None:
        self._stage, self._needs = stage, needs

    def __getattr__(self, name: str) -> Any:
        return getattr(getattr(self._stage, "__func__", self._stage), name)

    def __call__(self, *args: Any, **named: Any) -> Any:
        args = args[isinstance(self._stage, types.MethodType) :]
        if self._needs(args[0]):
            return stages.run_stage(self._stage, *args, *named.values(), before={})
        return self._stage(*args, **named)


def _is_flattened(module: Any) -> bool:
    return _FLATTEN in module.str_nodebug()


def _guard_flatten(make_ttgir: Callable[..., Any], module: Any, metadata: Metadata, *args: Any) -> Any:
    if not _is_flattened(module):
        return make_ttgir(module, metadata, *args)
    source, context = str(module), module.context
    settings: dict[str, str] = {}
    decisions: list[dict[str, Any]] = []

    def guard(module: Any) -> Any:
        decisions.clear()
        # A kernel that `warp-pipeline` has rewritten skips the fusion.
        if module.get_int_attr("ww.ring_bytes") is None:
            module, decisions[:] = run_pass(module, "guard-flatten", settings)
        return module

    with stages.observing("add_fuse_nested_loops", guard):
        try:
            ttgir = make_ttgir(module, metadata, *args)
        except RuntimeError as error:
            if not is_stock_failure(error):
                raise
            settings["refuse"] = "Triton's passes fail on the flattened loop"
            ttgir = make_ttgir(exchange.from_generic(source, context), metadata, *args)
    metadata[REPORT] = [*metadata.get(REPORT, ()), *decisions]
    return ttgir


class _ByteShuffles:
    def __init__(self) -> None:
        self._decisions: list[dict[str, Any]] = []

    def run(self, name: str, stage: Callable[..., Any], source: Any, metadata: Metadata, *args: Any) -> Any:
        with stages.observing("add_to_llvmir", self._split):
            result = stage(source, metadata, *args)
        if name == "make_llir":
            metadata[REPORT] = [*metadata.get(REPORT, ()), *self._decisions]
        return result

    def _split(self, module: Any) -> Any:
        module, self._decisions = byte_shuffles.split(module)
        return module
