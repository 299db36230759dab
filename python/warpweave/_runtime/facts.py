"""Chooses by the facts of a launch, its grid and its arguments, between a kernel's producer and Triton's schedule.

The planner says which facts matter, so other kernels' launches pay nothing. The second binary is compiled when a launch
first calls for it. A caller that launches `compiled.function` by other means gets the producer, which is always right.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

from triton.compiler import CompiledKernel
from triton.runtime import driver

from .. import _settings
from .._compat.patches import TRITON
from .._compiler.schedules import SHORT, SHORT_IF
from . import clock, origins
from .launchers import HOOK_ARGUMENTS, Launcher, launch_instead, try_schedule


def install() -> None:
    TRITON["compiled kernel"].patch(_let_choose)


def _let_choose(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        if hasattr(self.metadata, SHORT_IF) and origins.of(self):
            self.__class__ = ChoosingKernel

    return init


class ChoosingKernel(CompiledKernel):  # type: ignore[misc]
    """The class of a compiled kernel whose metadata has `SHORT_IF`."""

    _run: Any

    def _init_handles(self) -> None:
        super()._init_handles()
        if not getattr(self._run, "is_choosing", False):
            self._run = _ChoosingLauncher(self)


class _ChoosingLauncher(Launcher):
    is_choosing = True

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled._run)
        self._function, self._name, self._origin = compiled.function, compiled.name, origins.of(compiled)
        conditions = getattr(compiled.metadata, SHORT_IF)
        self._wave: float = math.inf
        if "short_wave" in conditions:
            device = driver.active.utils.get_device_properties(driver.active.get_current_device())
            self._wave = conditions["short_wave"][0] * device["multiprocessor_count"]
        self._position: int | None = None
        if "short_below" in conditions:
            parameter, self._least = conditions["short_below"]
            self._position = _position_of(parameter, compiled.src)
            if self._position is None:
                self._wave = -1

    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> Any:
        if (
            x * y * z <= self._wave
            and (self._position is None or rest[HOOK_ARGUMENTS + self._position] < self._least)
            and function == self._function
            and not _settings.current.tune
            and ("_short" in vars(self) or not _is_capturing())
            and (short := self._short)
        ):
            return launch_instead(short, short._run, (x, y, z), stream, rest)
        return self.inner(x, y, z, stream, function, packed, *rest)

    @functools.cached_property
    def _short(self) -> Any:
        assert self._origin
        return try_schedule(self._name, SHORT, self._origin.compile)[0]


def _is_capturing() -> bool:
    """Stock would load no kernel there, as it has launched this one before."""
    return "torch.cuda.graphs" in sys.modules and bool(clock.gpu().is_current_stream_capturing())


def _position_of(parameter: int, source: Any) -> int | None:
    """Where a launch has the integer that is the IR's `parameter`. None if it is part of a tuple or a descriptor."""
    for index, name in enumerate(source.fn.arg_names):
        kind = "constexpr" if (index,) in source.constants else source.signature.get(name, "constexpr")
        if (parameter := parameter - _parameters_for(kind)) < 0:
            return list(source.signature).index(name) if kind in ("i32", "i64", "u32", "u64") else None
    return None


def _parameters_for(kind: Any) -> int:
    if isinstance(kind, tuple):
        return sum(map(_parameters_for, kind))
    if kind.startswith("tensordesc"):  # Its sizes and its strides follow it.
        return 1 + 2 * len(kind.partition("]")[0].split(","))
    return int(kind != "constexpr")
