"""Runs the passes that every target needs, each right ahead of the pass of Triton's whose fault it avoids."""

from __future__ import annotations

import copy
import functools
import types
from collections.abc import Callable
from typing import Any

from . import byte_shuffles, exchange, stages
from .compilation import REPORT, Compilation, Metadata, add_decisions
from .passes import Decisions, has_hint, op_names, run_pass
from .search import Rejection, search

_FUSION = "add_fuse_nested_loops"
# A target may lower a kernel in any of these: ahead of time to judge it, or again to replace it.
_LOWERING_STAGES = ("make_ttgir", "gluon_to_ttgir", "make_llir", "make_cubin")


def weave(backend: Any, weave_target: Callable[[Any], Any], passes: frozenset[str], strict: bool) -> Any:
    """What `weave_target` makes of `backend`, with these passes in every run of Triton's stages."""
    observable = copy.copy(backend)
    observable.make_ttgir = _observable(backend.make_ttgir, lambda _: stages.is_observed(_FUSION))
    observable.make_llir = _observable(backend.make_llir, byte_shuffles.may_be_misplaced)
    woven, shuffles = _Flattening(weave_target(observable), passes, strict).woven(), _ByteShuffles()
    for name in _LOWERING_STAGES:
        if hasattr(woven, name):
            setattr(woven, name, functools.partial(shuffles.run, name, getattr(woven, name)))
    return woven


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


class _Flattening(Compilation):
    STAGES = ("make_ttgir",)

    def make_ttgir(self, module: Any, metadata: Metadata, *args: Any) -> Any:
        metadata.setdefault(REPORT, [])
        is_nest = op_names(module).count("scf.for") > 1
        if not is_nest or not self._guarded("guard-flatten", metadata, lambda: has_hint(module, "flattens"), bool):
            return self._backend.make_ttgir(module, metadata, *args)
        decisions: Decisions = []

        def build(refuse: str) -> Any:
            def guard(module: Any) -> Any:
                decisions.clear()
                # A kernel with a producer skips the fusion.
                if not module.get_int_attr("ww.ctas_per_sm"):
                    module, decisions[:], _ = run_pass(module, "guard-flatten", {"refuse": refuse} if refuse else {})
                return module

            try:
                with stages.observing(_FUSION, guard):
                    return self._backend.make_ttgir(exchange.clone(module), metadata, *args)
            except RuntimeError as error:
                if refuse or not stages.is_stock_failure(error):
                    raise
                return None

        def inspect(_: str, ttgir: Any) -> Rejection[str] | None:
            reason = "Triton's passes fail on the flattened loop"
            return Rejection(reason, fallback=reason) if ttgir is None else None

        ttgir = search([""], build, inspect)[-1].result
        add_decisions(metadata, decisions)
        return ttgir


class _ByteShuffles:
    def __init__(self) -> None:
        self._decisions: Decisions = []

    def run(self, name: str, stage: Callable[..., Any], source: Any, metadata: Metadata, *args: Any) -> Any:
        with stages.observing("add_to_llvmir", self._split):
            result = stage(source, metadata, *args)
        if name == "make_llir":
            add_decisions(metadata, self._decisions)
        return result

    def _split(self, module: Any) -> Any:
        module, self._decisions = byte_shuffles.split(module)
        return module
