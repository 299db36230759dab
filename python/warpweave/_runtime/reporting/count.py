"""Counts each launch, by Triton's launcher or a CUDA graph, and times a sample of them."""

from __future__ import annotations

import functools
import random
import weakref
from collections.abc import Callable
from typing import Any

from ..._compat.availability import is_unchanged, patch_on_import
from ..._compat.patches import CUDA_GRAPHS, REPORT, first_problem
from .. import clock
from ..launchers import Launcher
from ..summary import Summary, summarize
from . import ledger
from .ledger import LAUNCHES, REPLAYED, WEIGHT, WEIGHTED_MILLISECONDS

# So many of a kernel's first launches are all timed. The chance then falls, as far as one in `_RAREST`.
_ALL_TIMED, _RAREST = 16, 1024
# Shorter than a tuning trial's: the program's own timings include it.
_HEAD_START_CYCLES = 100_000
# Drawn, since the layers of a model launch a kernel in a cycle. The program's own generator is left alone.
_dice = random.Random()
# For each CUDA graph, by hash: a kernel, and its launches in one replay.
_graphs: weakref.WeakKeyDictionary[Any, dict[str, tuple[Summary, int]]] = weakref.WeakKeyDictionary()


def install() -> bool:
    ledger.open_ledger()
    if not is_unchanged(first_problem(REPORT), "The report will be empty.", strict=False):
        return False
    clock.install()
    REPORT["compiled kernel"].patch(_note_kernel)
    REPORT["load"].patch(_count_launches)
    for name, wrap in ("capture_begin", _forget_graph), ("replay", _count_replays):
        patch_on_import(CUDA_GRAPHS[name], wrap, "The report lacks the launches of CUDA graphs.")
    return True


def count_simulated(compiled: Any) -> None:
    ledger.counts_of(summarize(compiled))[LAUNCHES] += 1


def count_and_time(summary: Summary, stream: int, launch: Callable[[], Any]) -> Any:
    counts = ledger.counts_of(summary)
    weight = min(max(1.0, (counts[LAUNCHES] + 1) / _ALL_TIMED), _RAREST)
    if weight * _dice.random() < 1 and clock.is_ready(stream):
        result = clock.measure(launch, functools.partial(_add_time, counts, weight), _HEAD_START_CYCLES)
    else:
        result = launch()
    count(summary)
    return result


def count(summary: Summary) -> None:
    if clock.captures and clock.gpu().is_current_stream_capturing():
        captured = _graphs.setdefault(list(clock.captures)[-1], {})
        captured[summary["hash"]] = summary, captured.get(summary["hash"], (summary, 0))[1] + 1
    else:
        ledger.counts_of(summary)[LAUNCHES] += 1


def _add_time(counts: Any, weight: float, milliseconds: float) -> None:
    counts[WEIGHT] += weight
    counts[WEIGHTED_MILLISECONDS] += weight * milliseconds


def _note_kernel(stock: Any) -> Callable[..., Any]:
    """So that the report has kernels that are only compiled here, or launched from C++."""

    @functools.wraps(stock)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        ledger.counts_of(summarize(self))

    return init


def _count_launches(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def init_handles(self: Any) -> None:
        stock(self)
        if not getattr(self._run, "is_counted", False):
            self._run = _CountedLauncher(self._run, summarize(self))

    return init_handles


class _CountedLauncher(Launcher):
    is_counted = True

    def __init__(self, inner: Any, summary: Summary) -> None:
        super().__init__(inner)
        self._summary = summary

    def __call__(self, x: int, y: int, z: int, stream: int, *rest: Any) -> Any:
        return count_and_time(self._summary, stream, functools.partial(self.inner, x, y, z, stream, *rest))


def _forget_graph(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def capture_begin(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = stock(self, *args, **kwargs)
        _graphs.pop(self, None)
        return result

    return capture_begin


def _count_replays(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def replay(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = stock(self, *args, **kwargs)
        for summary, launches in _graphs.get(self, {}).values():
            ledger.counts_of(summary)[REPLAYED] += launches
        return result

    return replay
