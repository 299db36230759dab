"""Lets each launch choose its kernel's schedule by its facts: its grid, and the arguments that bound the loops.

Another binary is compiled when a launch first calls for it. A caller that launches `compiled.function` by other means
gets the schedule that was chosen for a large launch, which is right at any size.
"""

from __future__ import annotations

import functools
import operator
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from triton.compiler import CompiledKernel
from triton.runtime import driver

from .. import _settings
from .._compat.patches import TRITON
from .._compiler.cost.choice import PROFILE, Chooser
from .._compiler.cost.formulas import Facts
from .._compiler.cost.space import Candidate
from .._compiler.plans import PLAN
from .._compiler.targets import Usage
from . import clock, origins
from .launchers import HOOK_ARGUMENTS, Launcher, launch_instead, try_schedule
from .parameters import paths_of
from .plans import PlannedKernel, admitted

_MOST_SIZES = 4096


def install() -> None:
    TRITON["compiled kernel"].patch(_let_choose)


def _let_choose(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        if hasattr(self.metadata, PLAN):
            self.__class__ = PlannedKernel
        elif getattr(self.metadata, PROFILE, [False])[-1] and origins.of(self):
            self.__class__ = ChoosingKernel

    return init


class ChoosingKernel(CompiledKernel):  # type: ignore[misc]
    """The class of a compiled kernel whose launches may choose another."""

    _run: Any

    def _init_handles(self) -> None:
        super()._init_handles()
        if not getattr(self._run, "is_choosing", False):
            self._run = _ChoosingLauncher(self)


def chosen_for(compiled: Any, grid: tuple[int, ...], arguments: tuple[Any, ...]) -> Any:
    """The kernel that runs for a launch of this one, which is loaded."""
    if not isinstance(compiled, ChoosingKernel):
        return admitted(compiled, grid, arguments)
    other = compiled._run.choose(grid, (*[None] * HOOK_ARGUMENTS, *arguments))
    return admitted(other or compiled, grid, arguments, otherwise=compiled)


class Choices:
    """The schedule that each class of launch gets. Sizes that agree in their first four bits are of one class."""

    def __init__(self, compiled: Any, sms: int, build: Callable[[str], Any]) -> None:
        """`build` compiles the kernel under a schedule, or gives None."""
        profile, known, own, _ = getattr(compiled.metadata, PROFILE)
        self._compiled, self._own = Chooser.from_json(profile, known), Candidate(*own)
        self._sms, self._build = sms, build
        paths = paths_of(compiled.src)
        found = {each: paths[each] for each in sorted(self._compiled.parameters)}
        # Among a launch's arguments, by the IR's parameters. One in a tuple counts as not known.
        self.positions = {each: path[0] for each, path in found.items() if path and len(path) == 1}
        self._by_class: dict[tuple[int, ...], Candidate] = {}
        self._others: dict[Candidate, Any] = {}
        self._lock = threading.Lock()

    def other_for(self, size: Sequence[int], may_compile: bool = True) -> Any:
        """The kernel for that grid and those arguments, or None for the one that was launched."""
        key = tuple(each >> (low := max(0, each.bit_length() - 4)) << low for each in map(int, size))
        if key not in self._by_class:
            facts = Facts(key[:3], dict(zip(self.positions, key[3:], strict=True)), self._sms)
            # What earlier launches have compiled must not count: with `fast`, the choice decides the bits.
            chooser = Chooser(self._compiled.profile, self._compiled.known)
            if not may_compile:
                return self._others.get(chooser.best(facts, self._own))
            with self._lock:
                chosen = chooser.settle(facts, self._own, self._usage_of)
                # The first compile may have made it only to see its usage.
                if chosen != self._own:
                    self._usage_of(chosen)
                self._by_class[key] = chosen
        return self._others.get(self._by_class[key])

    def _usage_of(self, candidate: Candidate) -> Usage | None:
        if candidate not in self._others:
            self._others[candidate] = self._build(candidate.name)
        other = self._others[candidate]
        return other and self._compiled.usage_in(candidate, other.metadata._asdict())


class _ChoosingLauncher(Launcher):
    is_choosing = True

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled._run)
        self._function, self._packed, self._name = compiled.function, compiled.packed_metadata, compiled.name
        self._origin = origins.of(compiled)
        self._is_fast = _settings.resolve(compiled.metadata.warpweave, _settings.OFF).is_fast
        device = driver.active.utils.get_device_properties(driver.active.get_current_device())
        self._choices = Choices(compiled, device["multiprocessor_count"], self._compile)
        self._positions = [HOOK_ARGUMENTS + at for at in self._choices.positions.values()]
        # A key for the arguments that bound the loops. With none, any constant will do.
        self._bounds: Callable[[Any], Any] = operator.itemgetter(*self._positions) if self._positions else len
        self._by_size: dict[object, Any] = {}

    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> Any:
        try:
            other = self._by_size[x, y, z, self._bounds(rest)]
        except KeyError:
            other = self.choose((x, y, z), rest)
        if other is None or function != self._function or _settings.current.tune:
            return self.inner(x, y, z, stream, function, packed, *rest)
        return launch_instead(other, other._run, (x, y, z), stream, rest)

    def choose(self, grid: tuple[int, ...], rest: tuple[Any, ...]) -> Any:
        if _settings.current.tune or 0 in grid:
            return None
        # Stock would load no kernel there. With `fast`, another schedule could give the graph other bits.
        may_compile = self._is_fast or not _is_capturing()
        size = (*grid, *(rest[at] for at in self._positions))
        other = try_schedule(self._name, "for this size", lambda _: self._choices.other_for(size, may_compile))[0]
        if len(self._by_size) >= _MOST_SIZES:
            self._by_size.clear()
        if may_compile:
            self._by_size[(*grid, self._bounds(rest))] = other
        return other

    def _compile(self, schedule: str) -> Any:
        assert self._origin
        other = try_schedule(self._name, schedule, self._origin.compile)[0]
        if isinstance(other, PlannedKernel):
            other.planned.otherwise = self._launch_own
        return other

    def _launch_own(self, grid: tuple[int, ...], stream: int, rest: tuple[Any, ...]) -> Any:
        return self.inner(*grid, stream, self._function, self._packed, *rest)


def _is_capturing() -> bool:
    gpu = clock.gpu() if "torch.cuda.graphs" in sys.modules else None
    return bool(gpu and gpu.is_current_stream_capturing())
