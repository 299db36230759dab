"""Stands in for Triton's tools for timing. Nothing is timed, and so nothing has to be repeated."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import triton.testing
from triton.runtime import Autotuner

from ..._compat.on_import import when_imported
from ..driver import run_once
from .checker import Checker


@contextlib.contextmanager
def standing_in(checker: Checker) -> Iterator[None]:
    stock_prune, stock_bench, stock_report = Autotuner.prune_configs, Autotuner._bench, triton.testing.Mark.run

    def do_bench(function: Callable[[], Any], *args: Any, **kwargs: Any) -> Any:
        with checker.benchmarking():
            return run_once(function, *args, **kwargs)

    @functools.wraps(stock_prune)
    def prune(self: Any, *args: Any, **kwargs: Any) -> Any:
        self._warpweave_checked = 0
        return stock_prune(self, *args, **kwargs)

    @functools.wraps(stock_bench)
    def bench(self: Any, *args: Any, **kwargs: Any) -> Any:
        checked = getattr(self, "_warpweave_checked", 0)
        if checked >= (checker.most_configs or math.inf):
            checker.coverage.configs += 1
            return [math.inf] * 3
        with checker.benchmarking(is_trial=True):
            times = stock_bench(self, *args, **kwargs)
        self._warpweave_checked = checked + (times != [math.inf] * 3)
        return times

    def report(
        self: Any, show_plots: bool = False, print_data: bool = False, save_path: str = "", *args: Any, **kwargs: Any
    ) -> Any:
        """Runs each benchmark at its first size. The times are made up, so they are neither shown nor saved."""

        def shortened(benchmark: Any) -> Any:
            first, sizes = copy.copy(benchmark), list(benchmark.x_vals)
            first.x_vals, first.plot_name = sizes[:1], ""
            checker.coverage.sizes += len(sizes[1:])
            return first

        brief, given = copy.copy(self), self.benchmarks
        brief.benchmarks = shortened(given) if isinstance(given, triton.testing.Benchmark) else [*map(shortened, given)]
        with checker.benchmarking():
            return stock_report(brief, False, False, "", *args, **kwargs)

    when_imported("triton.profiler", functools.partial(_silence, "triton.profiler", _PROFILER))
    when_imported("triton.profiler.viewer", functools.partial(_silence, "triton.profiler.viewer", _VIEWER))
    with (
        mock.patch.multiple(triton.testing, do_bench=do_bench, do_bench_cudagraph=do_bench),
        mock.patch.multiple(Autotuner, prune_configs=prune, _bench=bench),
        mock.patch.object(triton.testing.Mark, "run", report),
    ):
        yield


# Proton's functions that need a GPU or its profile, and what they return instead.
_PROFILER = {"start": 0, "activate": None, "deactivate": None, "finalize": None}
_VIEWER = {"parse": (None, None), "print_tree": None}


def _silence(module: str, answers: dict[str, Any]) -> None:
    for name, answer in answers.items():
        setattr(sys.modules[module], name, lambda *_, answer=answer, **__: answer)
