"""Lets each launch of Inductor's Python wrapper choose its kernel's schedule, as one of Triton's does."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .. import _settings
from .._compat.availability import patch_on_import
from .._compat.patches import INDUCTOR_LAUNCH
from .._compiler.guards import Refusal
from .._compiler.stages import call_with
from .._runtime.choices import Choices, Offer, is_capturing
from .._runtime.launchers import try_schedule
from . import launchers, twins
from .wrappers import is_compiling

# On the launcher, which unlike its autotuner is never copied into a cache. None if there is nothing to choose.
_CHOICE = "_warpweave_choice"
_MOST_SIZES = 4096


@functools.cache
def install() -> None:
    patch_on_import(INDUCTOR_LAUNCH["launch"], _launch, "Inductor's kernels keep their first schedules.")


def _launch(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def run(self: Any, *args: Any, stream: int, **kwargs: Any) -> Any:
        choice: Any = vars(self.launchers[0]).get(_CHOICE, False) if self.launchers else False
        # Inductor's own benchmarks of choices and fusions are left alone.
        if choice is None or kwargs or _settings.current.tune or is_compiling():
            return stock(self, *args, stream=stream, **kwargs)
        if choice is False and not _is_settled(self):
            result = stock(self, *args, stream=stream)
            # A CUDA graph may be captured next, and nothing is compiled then.
            if len(self.launchers) == 1 and (choice := _start(self, has_run=True)):
                choice.choose(args)
            return result
        choice = choice or _start(self, has_run=False)
        other = choice and choice.choose(args)
        while other:
            try:
                return stock(other.twin, *args, stream=stream)
            except Refusal:
                other = choice.choose(args, other)
        return stock(self, *args, stream=stream)

    return run


def _is_settled(tuner: Any) -> bool:
    """Whether the next launch leaves the config as it is."""
    searches = (tuner.inductor_meta.get(name) for name in ("coordinate_descent_tuning", "combo_tuning_groups"))
    return len(tuner.launchers) == 1 and not any(searches)


def _start(tuner: Any, has_run: bool) -> _Choice | None:
    (launcher,) = tuner.launchers
    note, choice = launchers.note_of(launcher), None
    if note and note.offer and not launcher.store_cubin:  # The C++ wrapper is to embed this binary.
        is_fast = _settings.resolve(tuner.inductor_meta["warpweave"], _settings.OFF).is_fast
        decides_bits = is_fast and note.offer.chooser.may_reorder
        # Later launches must give the first one's bits.
        choice = None if decides_bits and has_run else _Choice(tuner, note.offer, decides_bits)
    vars(launcher)[_CHOICE] = choice
    return choice


class _Choice:
    def __init__(self, tuner: Any, offer: Offer, decides_bits: bool) -> None:
        self._tuner, self._launcher, self._decides_bits = tuner, tuner.launchers[0], decides_bits
        self._name, self._names = tuner.fn.__name__, offer.names
        self._choices = Choices(offer, tuner.device_props.multi_processor_count, self._compile)
        self._by_size: dict[object, Any] = {}

    def choose(self, args: tuple[Any, ...], refused: Any = None) -> Any:
        """One of Triton's compiled kernels, with the `twin` that launches it; or None."""
        if (key := (refused, *[each for each in args if type(each) is int])) in self._by_size:
            return self._by_size[key]
        size, may_compile = self._size(args), self._decides_bits or not is_capturing()
        if 0 in size[:3]:
            return None
        other = try_schedule(
            self._name, "for this size", lambda _: self._choices.other_for(size, may_compile, refused)
        )[0]
        if len(self._by_size) >= _MOST_SIZES:
            self._by_size.clear()
        if may_compile:
            self._by_size[key] = other
        return other

    def _size(self, args: tuple[Any, ...]) -> list[int]:
        """The launcher computes the grid, and gives it to its `runner` first."""
        size: list[int] = []
        call_with(self._launcher, {"runner": lambda *given: size.extend(given[:3])}, *args, 0)
        given = dict(zip(self._launcher.__code__.co_varnames, args, strict=False))
        return [*size, *(given[name] for name in self._names.values())]

    def _compile(self, schedule: str) -> Any:
        twin = try_schedule(self._name, schedule, functools.partial(twins.make, self._tuner, self._launcher.config))[0]
        if twin is None:
            return None
        twin.warpweave_kernel.twin = twin
        return twin.warpweave_kernel
