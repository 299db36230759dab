"""Lets each launch choose its kernel's schedule by its facts: its grid, and the arguments that bound the loops.

Another binary is compiled when a launch first calls for it. A caller that launches `compiled.function` by other means
gets the schedule that was chosen for a large launch, which is right at any size.
"""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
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


class _ChoosingLauncher(Launcher):
    is_choosing = True

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled._run)
        self._function, self._packed, self._name = compiled.function, compiled.packed_metadata, compiled.name
        profile, known, own, _ = getattr(compiled.metadata, PROFILE)
        self._origin, self._chooser, self._own = origins.of(compiled), Chooser.from_json(profile, known), Candidate(*own)
        self._is_fast = _settings.resolve(compiled.metadata.warpweave, _settings.OFF).is_fast
        self._sms = driver.active.utils.get_device_properties(driver.active.get_current_device())["multiprocessor_count"]
        paths = paths_of(compiled.src)
        found = {each: paths[each] for each in sorted(self._chooser.parameters)}
        # By the IR's parameters. One in a tuple counts as not known.
        self._positions = {each: HOOK_ARGUMENTS + path[0] for each, path in found.items() if path and len(path) == 1}
        self._getters = tuple(self._positions.values())
        # None stands for this kernel.
        self._by_size: dict[tuple[int, ...], Any] = {}
        self._others: dict[Candidate, Any] = {}
        self._lock = threading.Lock()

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
        facts = Facts(size[:3], dict(zip(self._positions, map(int, size[3:]), strict=True)), self._sms)
        # Stock would load no kernel there. With `fast`, another schedule could give the graph other bits.
        if not self._is_fast and _is_capturing():
            return self._others.get(self._chooser.best(facts, self._own))
        with self._lock:
            chosen = self._chooser.settle(facts, self._own, self._build)
            # Triton's schedule may have been compiled only for its usage.
            if chosen != self._own and chosen not in self._others:
                self._build(chosen)
            if len(self._by_size) >= _MOST_SIZES:
                self._by_size.clear()
            self._by_size[size] = self._others.get(chosen)
            return self._by_size[size]

    def _build(self, candidate: Candidate) -> Usage | None:
        assert self._origin
        other = self._others[candidate] = try_schedule(self._name, candidate.name, self._origin.compile)[0]
        if isinstance(other, PlannedKernel):
            other.planned.otherwise = self._launch_own
        return other and self._chooser.usage_in(candidate, other.metadata._asdict())

    def _launch_own(self, grid: tuple[int, ...], stream: int, rest: tuple[Any, ...]) -> Any:
        return self.inner(*grid, stream, self._function, self._packed, *rest)


def _is_capturing() -> bool:
    return "torch.cuda.graphs" in sys.modules and bool(clock.gpu().is_current_stream_capturing())
