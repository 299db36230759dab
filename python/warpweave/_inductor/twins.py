"""Gives one of Inductor's kernels another schedule, once Inductor has chosen its config.

A twin is a copy of the kernel's `CachingAutotuner`, which compiles that config and makes its launcher as the original
did. So the static launcher and the fast one read their own binary's warps and shared memory.
"""

from __future__ import annotations

from typing import Any

from .._compiler import schedules


def make(tuner: Any, config: Any, schedule: str) -> Any:
    """Its `warpweave_kernel` is Triton's compiled kernel. A launch that refuses its plan raises `Refusal`."""
    twin = object.__new__(type(tuner))
    vars(twin).update(vars(tuner), _cached_launcher=None, save_cache_hook=None)
    twin.inductor_meta = {**tuner.inductor_meta, schedules.OPTION: schedule, "coordinate_descent_tuning": False}
    if twin.fn.fn is None:  # A worker compiled it, or it comes from the graph cache.
        twin.fn = tuner._reload_kernel().fn
    twin.compile_results = [twin._precompile_config(config)]
    twin.launchers = [twin.compile_results[0].make_launcher()]
    if planned := getattr(twin.warpweave_kernel, "planned", None):
        planned.is_optional = True
    return twin
