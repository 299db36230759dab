"""Has Triton's autotuner time each config with its winner, and only once for all processes that share a cache.

Triton's own `cache_results` would not do for kernels that did not ask for it: it gives up on a config with a hook, and
raises on one that JSON cannot hold.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ... import _settings
from ..._compat.availability import passes_can_run
from ..._compat.build_id import cache_key
from ..._compat.patches import TUNING
from .. import clock
from ..launch_caches import has_fallback, jit_function_of, tuning_class
from .records import Entry
from .run import unfinished

FILE = "warpweave-config.json"
# Each takes a tuning run at least six launches further.
_MOST_BENCHMARKS = 15


def install() -> None:
    TUNING["benchmark"].patch(_bench)


def _bench(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def bench(self: Any, *args: Any, config: Any, **meta: Any) -> Any:
        entry = _entry(self, args, config, meta)
        if entry and _is_timing(stored := entry.load()):
            return stored
        for _ in range(_MOST_BENCHMARKS):
            unfinished.launched = False
            timing = stock(self, *args, config=config, **meta)
            if not unfinished.launched:
                break
        if entry and _is_timing(timing) and not has_fallback(self.fn):
            entry.store(timing)
        return timing

    return bench


def _is_timing(value: object) -> bool:
    """A time, or its quantiles."""
    return all(isinstance(part, float) for part in (value if isinstance(value, list) and value else [value]))


def _entry(tuner: Any, args: tuple[Any, ...], config: Any, meta: dict[str, Any]) -> Entry | None:
    """Keyed as the autotuner's choice is, and by all constants and options: they decide whether a config fits."""
    from triton import knobs
    from triton._C.libtriton import get_cache_invalidating_env_vars
    from triton.runtime.cache import triton_key
    from triton.runtime.jit import mangle_type

    settings = _settings.current
    is_tuning = settings.tune and settings.passes and passes_can_run(settings.strict) and not knobs.runtime.interpret
    if not is_tuning or (gpu := clock.gpu()) is None:
        return None
    function = jit_function_of(tuner)
    unkeyed = {parameter.name for parameter in function.params if not parameter.is_constexpr} - set(tuner.keys)
    named = {**dict(zip(tuner.arg_names, args, strict=False)), **meta}
    inputs = {
        name: str(mangle_type(value) if name in unkeyed else getattr(value, "cache_key", value))
        for name, value in sorted(named.items())
    }
    build = triton_key(), cache_key(), sorted(get_cache_invalidating_env_vars().items()), tuning_class(settings)
    return Entry(FILE, build, gpu.get_device_name(), function.cache_key, str(config), inputs)
