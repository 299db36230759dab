"""Keeps apart what launches remember under different settings: compiled kernels and the autotuner's best configs."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

from .. import _settings
from .._compat.availability import extension_problem, self_test_problem
from .._compat.build_id import cache_key
from .._compat.patches import TRITON
from .._compiler.fallbacks import is_fallback
from .._settings import OFF, Settings

_KEY_MARK = "|warpweave="


def separate_kernels(with_settings: Callable[[Any, Settings, Any], Any]) -> None:
    """Puts the settings into JITFunction's cache key, and compiles for the settings that the key names.

    The key is the only reading of the settings that counts, so another thread's switch between the lookup and the
    compile cannot file a kernel under the wrong key. With the passes off, the key is stock's.
    """
    TRITON["launch key"].patch(_key_with_settings)
    TRITON["launch compile"].patch(functools.partial(_compile_for_key, with_settings))


def _key_with_settings(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def compute_cache_key(kernel_key_cache: dict[Any, str], specialization: list[Any], options: dict[str, Any]) -> str:
        # Every launch runs this. Stock formats the options as a string; not doing so pays for the settings.
        ambient = _settings.current
        try:
            lookup = (ambient, *specialization, *options.items())
            key = kernel_key_cache.get(lookup)
        except TypeError:  # A list or a dict among the options.
            lookup = (ambient, *specialization, str(options))
            key = kernel_key_cache.get(lookup)
        if key is None:
            settings = _settings.of_options(options, ambient)
            key = stock({}, specialization, options) + (_KEY_MARK + settings.text if settings.passes else "")
            kernel_key_cache[lookup] = key
        return key

    return compute_cache_key


def _compile_for_key(with_settings: Callable[[Any, Settings, Any], Any], stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def _do_compile(
        self: Any, key: str, signature: Any, device: Any, constexprs: Any, options: Any, *args: Any, **kwargs: Any
    ) -> Any:
        target = self.device_caches[device][2]
        options = with_settings(options, _settings_in(key), target)
        return stock(self, key, signature, device, constexprs, options, *args, **kwargs)

    return _do_compile


def _settings_in(key: str) -> Settings:
    _, mark, text = key.rpartition(_KEY_MARK)
    # Stock's key ends with a dict, and a kernel's string argument ahead of that may spell the mark.
    return _settings.resolve(text, OFF) if mark and not key.endswith("}") else OFF


def separate_tunings() -> None:
    """Tunes again for each set of passes, and for `fast` numerics: they change which config is fastest."""
    from triton.runtime.autotuner import Autotuner

    Autotuner._warpweave_settings = OFF
    TRITON["autotuner run"].patch(_run_with_own_tunings)
    TRITON["autotuner launcher"].patch(lambda stock: functools.wraps(stock)(_launcher))
    TRITON["autotuner cache"].patch(_salt_disk_cache)


def _run_with_own_tunings(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        settings = _settings.current
        if "warpweave" in kwargs or _settings.NUMERICS_OPTION in kwargs:
            settings = _settings.of_options(kwargs, settings)
        if settings != self._warpweave_settings:
            _swap_tunings(self, settings)
        return stock(self, *args, **kwargs)

    return run


def _launcher(self: Any, grid: Any) -> Any:
    # Stock returns a lambda. Doing without its frame pays for that of `run`.
    return functools.partial(self.run, grid=grid, warmup=False)


class _TimedFallback(Exception):
    """Leaves `check_disk_cache` between timing the configs and storing their times."""


def _salt_disk_cache(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def check_disk_cache(self: Any, tuning_key: tuple[Any, ...], configs: list[Any], bench_fn: Any) -> Any:
        if not self._warpweave_settings.passes and not any(map(_asks_for_passes, configs)):
            return stock(self, tuning_key, configs, bench_fn)
        tuning_key = _SaltedKey(tuning_key)
        tuning_key.salt = f"{tuning_class(self._warpweave_settings)}-{cache_key()}"

        def benchmark() -> None:
            bench_fn()
            if extension_problem() or self_test_problem() or has_fallback(self.fn):
                raise _TimedFallback

        try:
            return stock(self, tuning_key, configs, benchmark)
        except _TimedFallback:
            return False

    return check_disk_cache


def _asks_for_passes(config: Any) -> bool:
    return bool(config.kwargs.get("warpweave") or config.kwargs.get("auto_stage"))


def jit_function_of(function: Any) -> Any:
    while not hasattr(function, "device_caches"):  # Under `triton.autotune` or `triton.heuristics`.
        function = function.fn
    return function


def has_fallback(function: Any) -> bool:
    """Among the kernels that launches of this function have compiled."""
    function = jit_function_of(function)
    kernels = (kernel for cache, *_ in list(function.device_caches.values()) for kernel in list(cache.values()))
    return any(is_fallback(getattr(kernel, "hash", None)) for kernel in kernels)


def tuning_class(settings: Settings) -> str:
    """What of the settings a kernel's speed depends on."""
    return settings._replace(strict=False).text


def _swap_tunings(tuner: Any, settings: Settings) -> None:
    caches = vars(tuner).setdefault("_warpweave_caches", {})
    caches[tuning_class(tuner._warpweave_settings)] = tuner.cache
    tuner.cache = caches.setdefault(tuning_class(settings), {})
    tuner._warpweave_settings = settings


class _SaltedKey(tuple[Any, ...]):
    """Equal to the tuple in memory, but different on disk, where Triton keys a tuning by the tuple's text."""

    salt = ""

    def __str__(self) -> str:
        return f"{tuple(self)}{self.salt}"


def hash_configs() -> None:
    """Lets a `triton.Config` hold a list of passes, although the autotuner hashes its values."""
    TRITON["config hash"].patch(_hash_with_passes)


def _hash_with_passes(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def config_hash(self: Any) -> Any:
        if isinstance(passes := self.kwargs.get("warpweave"), (list, set)):
            self = copy.copy(self)
            self.kwargs = {**self.kwargs, "warpweave": _settings.parse_passes(passes)}
        return stock(self)

    return config_hash
