"""Tunes the kernels that Inductor's Python wrapper launches, once Inductor has chosen their configs.

Each other schedule is a copy of the kernel's `CachingAutotuner`, which compiles that config and makes its launcher as
the original did. So the static launcher and the fast one read their own binary's warps and shared memory.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .. import _settings
from .._compat.availability import patch_on_import
from .._compat.patches import INDUCTOR_LAUNCH
from .._compiler import schedules
from .._runtime.tuning.kernel import TunedKernel, Variant
from . import launchers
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
        return tuned.launch(args, stream, lambda tuner: stock(tuner or self, *args, stream=stream))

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
    twin = object.__new__(type(tuner))
    vars(twin).update(vars(tuner), _cached_launcher=None, save_cache_hook=None)
    twin.inductor_meta = {**tuner.inductor_meta, schedules.OPTION: schedule, "coordinate_descent_tuning": False}
    if twin.fn.fn is None:  # A worker compiled it, or it comes from the graph cache.
        twin.fn = tuner._reload_kernel().fn
    twin.compile_results = [twin._precompile_config(config)]
    twin.launchers = [twin.compile_results[0].make_launcher()]
    note = launchers.note_of(twin.launchers[0])
    return note and Variant(note.summary["hash"], note.binary, twin)
