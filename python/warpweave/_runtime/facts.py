"""Lets each launch choose its kernel's schedule by its facts: its grid, and the arguments that bound the loops.

Another binary is compiled when a launch first calls for it. A caller that launches `compiled.function` by other means
gets the schedule that was chosen for a large launch, which is right at any size.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from triton.compiler import CompiledKernel
from triton.runtime import driver

from .. import _settings
from .._compat.patches import TRITON
from .._compiler.cost.choice import PROFILE, Chooser
from .._compiler.cost.formulas import Facts
from .._compiler.plans import PLAN
from . import clock, origins
from .launchers import HOOK_ARGUMENTS, Launcher, launch_instead, try_schedule
from .parameters import paths_of
from .plans import PlannedKernel

_MOST_SIZES = 4096


def install() -> None:
    TRITON["compiled kernel"].patch(_let_choose)


def _let_choose(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        if hasattr(self.metadata, PLAN):
            self.__class__ = PlannedKernel
        elif hasattr(self.metadata, PROFILE) and origins.of(self):
            self.__class__ = ChoosingKernel

    return init


class ChoosingKernel(CompiledKernel):  # type: ignore[misc]
    """The class of a compiled kernel whose launches may choose another."""

    _run: Any

    def _init_handles(self) -> None:
        super()._init_handles()
        if not getattr(self._run, "is_choosing", False):
            self._run = _ChoosingLauncher(self)


class _ChoosingLauncher(Launcher):
    is_choosing = True

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled._run)
        self._function, self._packed, self._name = compiled.function, compiled.packed_metadata, compiled.name
        self._origin, self._chooser = origins.of(compiled), Chooser.from_json(getattr(compiled.metadata, PROFILE))
        self._is_fast = _settings.resolve(compiled.metadata.warpweave, _settings.OFF).is_fast
        self._sms = driver.active.utils.get_device_properties(driver.active.get_current_device())["multiprocessor_count"]
        paths = paths_of(compiled.src)
        found = {each: paths[each] for each in sorted(self._chooser.parameters)}
        # By the IR's parameters. One in a tuple counts as not known.
        self._positions = {each: HOOK_ARGUMENTS + path[0] for each, path in found.items() if path and len(path) == 1}
        self._getters = tuple(self._positions.values())
        # None stands for this kernel.
        self._by_size: dict[tuple[int, ...], Any] = {}
        self._others: dict[str, Any] = {}

    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> Any:
        size = (x, y, z, *map(rest.__getitem__, self._getters))
        try:
            other = self._by_size[size]
        except KeyError:
            other = self._choose(size)
        if other is None or function != self._function or _settings.current.tune:
            return self.inner(x, y, z, stream, function, packed, *rest)
        return launch_instead(other, other._run, (x, y, z), stream, rest)

    def _choose(self, size: tuple[int, ...]) -> Any:
        if _settings.current.tune:
            return None
        facts = Facts(size[:3], dict(zip(self._positions, size[3:], strict=True)), self._sms)
        other = None
        for candidate in self._chooser.better_for(facts):
            # Stock would load no kernel there. With `fast`, another schedule could give the graph other bits.
            if candidate.name not in self._others and _is_capturing() and not self._is_fast:
                return None
            other = self._other(candidate.name)
            if other and not self._chooser.objection(candidate, other.metadata._asdict(), facts):
                break
            other = None
        if len(self._by_size) >= _MOST_SIZES:
            self._by_size.clear()
        self._by_size[size] = other
        return other

    def _other(self, schedule: str) -> Any:
        if schedule not in self._others:
            assert self._origin
            other = self._others[schedule] = try_schedule(self._name, schedule, self._origin.compile)[0]
            if isinstance(other, PlannedKernel):
                other.planned.otherwise = self._launch_own
        return self._others[schedule]

    def _launch_own(self, grid: tuple[int, ...], stream: int, rest: tuple[Any, ...]) -> Any:
        return self.inner(*grid, stream, self._function, self._packed, *rest)


def _is_capturing() -> bool:
    return "torch.cuda.graphs" in sys.modules and bool(clock.gpu().is_current_stream_capturing())
