"""Tunes the kernels that Inductor's Python wrapper launches, once Inductor has chosen their configs."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .. import _settings
from .._compat.availability import patch_on_import
from .._compat.patches import INDUCTOR_LAUNCH
from .._compiler.guards import Refusal
from .._runtime.tuning.kernel import TunedKernel, Variant
from . import launchers, twins
from .wrappers import is_compiling

# On the launcher, which unlike its autotuner is never copied into a cache. None if there is nothing to choose.
_TUNED = "_warpweave_tuned"


@functools.cache
def install() -> None:
    patch_on_import(INDUCTOR_LAUNCH["launch"], _launch, "Inductor's kernels keep their default schedules.")


def _launch(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def run(self: Any, *args: Any, stream: int, **kwargs: Any) -> Any:
        # Inductor's own benchmarks of choices and fusions are left alone.
        if kwargs or not _settings.current.tune or is_compiling():
            return stock(self, *args, stream=stream, **kwargs)
        if len(self.launchers) != 1 or _TUNED not in vars(self.launchers[0]):
            # This launch may still change the config. It counts as the first at its size.
            result = stock(self, *args, stream=stream)
            if len(self.launchers) == 1 and (tuned := vars(self.launchers[0]).setdefault(_TUNED, _tuned(self))):
                tuned.count_first_launch(args)
            return result
        if (tuned := vars(self.launchers[0])[_TUNED]) is None:
            return stock(self, *args, stream=stream)

        def launch(twin: Any) -> Any:
            try:
                return stock(twin or self, *args, stream=stream)
            except Refusal:
                return stock(self, *args, stream=stream)

        return tuned.launch(args, stream, launch)

    return run


def _tuned(tuner: Any) -> TunedKernel | None:
    (launcher,) = tuner.launchers
    note = launchers.note_of(launcher)
    if not note or not note.candidates or launcher.store_cubin:  # The C++ wrapper is to embed this binary.
        return None
    default = Variant(note.summary["hash"], note.binary, None)
    return TunedKernel(
        note.summary["name"], note.candidates, default, functools.partial(_build, tuner, launcher.config)
    )


def _build(tuner: Any, config: Any, schedule: str) -> Variant | None:
    twin = twins.make(tuner, config, schedule)
    note = launchers.note_of(twin.launchers[0])
    return note and Variant(note.summary["hash"], note.binary, twin)
