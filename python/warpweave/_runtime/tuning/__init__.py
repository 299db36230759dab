"""The tuning mode: a kernel's own launches take turns among its schedules, and the fastest is kept.

No launch is added or repeated, and all schedules give the same results. So kernels that work in place need no care.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ... import _settings
from ..._compat.availability import is_unchanged
from ..._compat.patches import TUNING, first_problem
from ..._compiler import schedules
from .problem import Problem, unsettled

_MOST_PROBLEMS = 4096
# Each takes a contest at least six launches further.
_MOST_BENCHMARKS = 8

_problems: dict[object, Problem] = {}
_lock = threading.Lock()
_installed = False


def install(strict: bool) -> None:
    """Comes with the first request to tune, so that other processes' launches pay nothing."""
    global _installed
    with _lock:
        if not _installed and is_unchanged(first_problem(TUNING), "Kernels keep their default schedules.", strict):
            TUNING["launch"].patch(_tuned_run)
            TUNING["benchmark"].patch(_settled_bench)
            _installed = True


def _tuned_run(stock: Any) -> Callable[..., Any]:
    from triton.runtime import driver

    @functools.wraps(stock)
    def run(self: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        settings = _settings.current
        if warmup or not settings.tune or schedules.OPTION in kwargs:
            return stock(self, *args, grid=grid, warmup=warmup, **kwargs)

        def launch(schedule: str, warmup: bool) -> Any:
            named = {} if schedule == schedules.DEFAULT else {schedules.OPTION: schedule}
            return stock(self, *args, grid=grid, warmup=warmup, **kwargs, **named)

        inputs = _outline((grid, *args, *kwargs.values()))
        key = (self.fn, settings, driver.active.get_current_device(), tuple(kwargs), inputs)
        problem = _problems.get(key)
        if problem is None:
            problem = Problem(launch, tuple(_sizes(inputs)))
            with _lock:
                if len(_problems) >= _MOST_PROBLEMS:
                    del _problems[next(iter(_problems))]
                _problems[key] = problem
        return problem.run(launch)

    return run


def _outline(value: Any) -> object:
    """What of an argument can change how long a launch takes. Floats are taken for data, and left out."""
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, (tuple, list)):
        return tuple(map(_outline, value))
    tensor = getattr(value, "base", value) if hasattr(value, "block_shape") else value
    if hasattr(tensor, "data_ptr"):
        return tensor.dtype, tuple(getattr(value, "shape", ())), tuple(getattr(value, "block_shape", ()))
    if hasattr(value, "value"):  # A `tl.constexpr`.
        return _outline(value.value)
    return None if isinstance(value, float) else getattr(value, "__qualname__", None) or str(value)


def _sizes(outline: object) -> Iterator[int]:
    if isinstance(outline, int):
        yield outline
    elif isinstance(outline, tuple):
        for part in outline:
            yield from _sizes(part)


def _settled_bench(stock: Any) -> Callable[..., Any]:
    """Triton's autotuner compares configs, so it must time each with its winner, and not during the contest."""

    @functools.wraps(stock)
    def bench(*args: Any, **kwargs: Any) -> Any:
        for _ in range(_MOST_BENCHMARKS):
            unsettled.launched = False
            timing = stock(*args, **kwargs)
            if not unsettled.launched:
                break
        return timing

    return bench
