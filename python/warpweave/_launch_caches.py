"""Keeps apart what launches remember under different settings: compiled kernels and the autotuner's best configs."""

from __future__ import annotations

import copy
import functools
import importlib
from collections.abc import Callable
from typing import Any

from . import _settings
from ._build_id import build_id
from ._settings import OFF, Settings

_KEY_MARK = "|warpweave="


def separate_kernels(with_settings: Callable[[Any, Settings, Any], Any]) -> None:
    """Puts the settings into JITFunction's cache key, and compiles for the settings that the key names.

    The key is the only reading of the settings that counts, so another thread's switch between the lookup and the
    compile cannot file a kernel under the wrong key. With the passes off, the key is stock's.
    """
    jit: Any = importlib.import_module("triton.runtime.jit")
    stock_key = jit.compute_cache_key
    stock_compile = jit.JITFunction._do_compile

    def compute_cache_key(known: dict[Any, str], specialization: list[Any], options: dict[str, Any]) -> str:
        # Every launch runs this. Stock formats the options as a string; not doing so pays for the settings.
        ambient = _settings.current
        try:
            lookup = (ambient, *specialization, *options.items())
            key = known.get(lookup)
        except TypeError:  # A list or a dict among the options.
            lookup = (ambient, *specialization, str(options))
            key = known.get(lookup)
        if key is None:
            settings = _settings.resolve(options.get("warpweave"), ambient)
            key = stock_key({}, specialization, options) + (_KEY_MARK + settings.text if settings.passes else "")
            known[lookup] = key
        return key

    @functools.wraps(stock_compile)
    def _do_compile(
        self: Any, key: str, signature: Any, device: Any, constexprs: Any, options: Any, *args: Any, **kwargs: Any
    ) -> Any:
        target = self.device_caches[device][2]
        options = with_settings(options, _settings_in(key), target)
        return stock_compile(self, key, signature, device, constexprs, options, *args, **kwargs)

    jit.compute_cache_key = compute_cache_key
    jit.JITFunction._do_compile = _do_compile


def _settings_in(key: str) -> Settings:
    _, mark, text = key.rpartition(_KEY_MARK)
    # Stock's key ends with a dict, and a kernel's string argument ahead of that may spell the mark.
    return _settings.resolve(text, OFF) if mark and not key.endswith("}") else OFF


def separate_tunings() -> None:
    """Tunes again for each set of passes: they change which config is fastest."""
    from triton.runtime.autotuner import Autotuner

    stock_run = Autotuner.run
    stock_check_disk_cache = Autotuner.check_disk_cache

    @functools.wraps(stock_run)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        settings = _settings.current
        if "warpweave" in kwargs:
            settings = _settings.resolve(kwargs["warpweave"], settings)
        if settings.passes is not self._warpweave_passes:
            _swap_tunings(self, settings.passes)
        return stock_run(self, *args, **kwargs)

    def launcher(self: Any, grid: Any) -> Any:
        # Stock returns a lambda. Doing without its frame pays for that of `run`.
        return functools.partial(self.run, grid=grid, warmup=False)

    @functools.wraps(stock_check_disk_cache)
    def check_disk_cache(self: Any, tuning_key: tuple[Any, ...], configs: list[Any], bench_fn: Any) -> Any:
        if self._warpweave_passes or any(config.kwargs.get("warpweave") for config in configs):
            tuning_key = _SaltedKey(tuning_key)
            tuning_key.salt = f"{sorted(self._warpweave_passes)}-{build_id()}"
        return stock_check_disk_cache(self, tuning_key, configs, bench_fn)

    Autotuner._warpweave_passes = OFF.passes
    Autotuner.run = run
    Autotuner.__getitem__ = launcher
    Autotuner.check_disk_cache = check_disk_cache


def _swap_tunings(tuner: Any, passes: frozenset[str]) -> None:
    caches = vars(tuner).setdefault("_warpweave_caches", {})
    caches[tuner._warpweave_passes] = tuner.cache
    tuner.cache = caches.setdefault(passes, {})
    tuner._warpweave_passes = passes


class _SaltedKey(tuple[Any, ...]):
    """Equal to the tuple in memory, but different on disk, where Triton keys a tuning by the tuple's text."""

    salt = ""

    def __str__(self) -> str:
        return f"{tuple(self)}{self.salt}"


def hash_configs() -> None:
    """Lets a `triton.Config` hold a list of passes, although the autotuner hashes its values."""
    from triton import Config

    stock = Config.__hash__

    def config_hash(self: Any) -> Any:
        if isinstance(passes := self.kwargs.get("warpweave"), (list, set)):
            self = copy.copy(self)
            self.kwargs = {**self.kwargs, "warpweave": _settings.parse_passes(passes)}
        return stock(self)

    Config.__hash__ = config_hash
