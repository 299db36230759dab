"""Lets each launch choose its kernel's schedule by its facts: its grid, and the arguments that bound the loops.

Another binary is compiled when a launch first calls for it. A caller that launches `compiled.function` by other means
gets the schedule that was chosen for a large launch, which is right at any size.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from triton.compiler import CompiledKernel
from triton.runtime import driver

from .. import _settings
from .._compat.patches import TRITON
from .._compiler.guards import Refusal
from .._compiler.plans import PLAN
from . import origins
from .choices import Choices, Offer, is_capturing, may_choose
from .launchers import HOOK_ARGUMENTS, Launcher, launch_instead, try_schedule
from .plans import PlannedKernel, admitted, first_to_admit

_MOST_SIZES = 4096


def install() -> None:
    TRITON["compiled kernel"].patch(_let_choose)


def _let_choose(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        if hasattr(self.metadata, PLAN):
            self.__class__ = PlannedKernel
        elif may_choose(self.metadata) and origins.of(self):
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
    rest = *[None] * HOOK_ARGUMENTS, *arguments
    return first_to_admit(functools.partial(compiled._run.choose, grid, rest), grid, arguments) or compiled


class _ChoosingLauncher(Launcher):
    is_choosing = True

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled._run)
        self._function, self._packed, self._name = compiled.function, compiled.packed_metadata, compiled.name
        self._origin, offer = origins.of(compiled), Offer.of(compiled)
        self._decides_bits = (
            offer.chooser.may_reorder and _settings.resolve(compiled.metadata.warpweave, _settings.OFF).is_fast
        )
        device = driver.active.utils.get_device_properties(driver.active.get_current_device())
        self._choices = Choices(offer, device["multiprocessor_count"], self._compile)
        self._positions = [HOOK_ARGUMENTS + list(compiled.src.signature).index(name) for name in offer.names.values()]
        # A key for the arguments that bound the loops. With none, any constant will do.
        self._bounds: Callable[[Any], Any] = operator.itemgetter(*self._positions) if self._positions else len
        self._by_size: dict[object, Any] = {}

    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> Any:
        try:
            other = self._by_size[x, y, z, self._bounds(rest)]
        except KeyError:
            other = self.choose((x, y, z), rest)
        while other is not None and function == self._function and not _settings.current.tune:
            try:
                return launch_instead(other, other._run, (x, y, z), stream, rest)
            except Refusal:
                other = self.choose((x, y, z), rest, other)
        return self.inner(x, y, z, stream, function, packed, *rest)

    def choose(self, grid: tuple[int, ...], rest: tuple[Any, ...], refused: Any = None) -> Any:
        if _settings.current.tune or 0 in grid:
            return None
        # Stock would load no kernel there. With `fast`, another schedule could give the graph other bits.
        may_compile = self._decides_bits or not is_capturing()
        size = (*grid, *(rest[at] for at in self._positions))
        other = try_schedule(
            self._name, "for this size", lambda _: self._choices.other_for(size, may_compile, refused)
        )[0]
        if len(self._by_size) >= _MOST_SIZES:
            self._by_size.clear()
        if may_compile and refused is None:
            self._by_size[(*grid, self._bounds(rest))] = other
        return other

    def _compile(self, schedule: str) -> Any:
        assert self._origin
        other = try_schedule(self._name, schedule, self._origin.compile)[0]
        if isinstance(other, PlannedKernel):
            other.planned.is_optional = True
        return other
