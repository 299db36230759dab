"""Attaches warpweave to stock Triton's backends. The hooks are inert while the passes are off.

`knobs.runtime.add_stages_inspection_hook` is left to other tools: it has one slot, and from 3.7 every launch calls it.
"""

from __future__ import annotations

import functools
import hashlib
import os
import threading
from collections.abc import Callable
from typing import Any

from . import _settings
from ._compat import callers, patches, tlx_alias, versions
from ._compat.availability import passes_can_run, triton_problem
from ._compat.build_id import cache_key
from ._compiler import fallbacks, schedules
from ._runtime import launch_caches, origins
from ._settings import OFF, Settings

# The passes that exist for each `GPUTarget.backend`.
_BUILT = {"cuda": frozenset({"warp-pipeline", "membar"}), "hip": frozenset(_settings.PASSES)}

_OUR_OPTIONS = ("warpweave", "auto_stage", schedules.OPTION, _settings.NUMERICS_OPTION)

_lock = threading.Lock()
_installed = False


def install() -> None:
    """Patches Triton and applies the environment's settings, once."""
    global _installed
    # Outside the lock: importing Triton calls this function.
    from triton.backends import backends

    with _lock:
        if _installed:
            return
        _settings.start_with(_settings.from_environment(os.environ))
        can_weave = versions.is_supported() and not triton_problem()
        for backend in backends.values():
            _options_parser(backend.compiler).patch(_accept_option)
        launch_caches.hash_configs()
        if can_weave:
            from ._runtime import facts  # It imports Triton.

            for name in _BUILT:
                patches.TRITON[f"{name} stages"].patch(_weave_stages)
            fallbacks.install()
            origins.install()
            facts.install()
            launch_caches.separate_kernels(_with_settings)
            launch_caches.separate_tunings()
            tlx_alias.install()
        _installed = True
    if _settings.report_folder():  # Ahead of tuning, so that a launch is counted under the schedule that runs.
        from ._inductor import counting
        from ._runtime import reporting

        if reporting.install():
            counting.install()
    if can_weave:  # Behind the count, for the same reason.
        from ._inductor import facts as inductor_facts

        inductor_facts.install()
    prepare_tuning(_settings.current)


def prepare_tuning(settings: Settings) -> None:
    if settings.tune and versions.is_supported() and not triton_problem():
        from ._inductor import tuning as inductor_tuning
        from ._runtime import tuning

        if tuning.install(settings.strict):
            inductor_tuning.install()


def _options_parser(backend_class: Any) -> patches.Function:
    """Backends that have no passes take our options too, so that one program serves them all."""
    module, name = backend_class.__module__, backend_class.__qualname__
    known = [patches.TRITON[f"{built} options"] for built in _BUILT]
    other = patches.Function(module, f"{name}.parse_options(self, opts)", f"{name}.parse_options(self, options)")
    return next((function for function in known if function.module == module), other)


def _accept_option(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def parse_options(self: Any, opts: dict[str, Any]) -> Any:
        settings, given = _settings.of_options(opts, _settings.current), opts
        if settings.passes and opts.get("warpweave") is None and callers.is_inductor():
            settings = OFF
        elif settings.passes and callers.is_launcher_writer():
            given = {**opts, schedules.OPTION: schedules.FIXED_CTA}
        return _with_settings(_with_schedule(stock(self, opts), given), settings, self.target)

    return parse_options


def _with_schedule(options: Any, given: dict[str, Any]) -> Any:
    """Records our other options. Every backend takes them, so one list of configs serves them all."""
    fields: dict[str, object] = {}
    if _settings.NUMERICS_OPTION in given:
        fields[_settings.NUMERICS_OPTION] = given[_settings.NUMERICS_OPTION]
    if (staged := given.get("auto_stage")) is not None:
        fields["auto_stage"] = _settings.flag("auto_stage", staged)
    if (name := given.get(schedules.OPTION)) is not None:
        schedules.named(name)
        fields[schedules.OPTION] = name
    return _instance(options.__class__, {**vars(options), **fields}) if fields else options


def _with_settings(options: Any, settings: Settings, target: Any) -> Any:
    """A copy of a backend's options that also records what will run on `target`.

    Triton parses options again, perhaps later and in another thread, so even "off" has to be written down.
    """
    passes = settings.passes & _BUILT.get(target.backend, frozenset())
    if target.backend == "hip" and getattr(options, "auto_stage", False):
        passes |= {"warp-pipeline"}
    text = (settings._replace(passes=passes) if passes and passes_can_run(settings.strict) else OFF).text
    return _instance(_options_class(options.__class__), {**vars(options), "warpweave": text})


@functools.cache
def _options_class(stock: Any) -> Any:
    import dataclasses  # Slow to import, and `WARPWEAVE=1` loads this module into programs that never use Triton.

    if hasattr(stock, "warpweave"):
        return stock

    class Options(stock):  # type: ignore[misc]
        warpweave: str = OFF.text

        def hash(self) -> str:
            key: str = _without_settings(self).hash()
            if self.warpweave == OFF.text:
                return key
            schedule = schedules.chosen_in(self), schedules.wants_stages(self)
            return hashlib.sha256(
                f"{key}-{self.warpweave}-{schedule}-{_settings.is_forced()}-{cache_key()}".encode()
            ).hexdigest()

        def __reduce__(self) -> tuple[Any, ...]:
            return _unpickle_options, (stock, vars(self))

    def _without_settings(options: Options) -> Any:
        return _instance(stock, {name: value for name, value in vars(options).items() if name not in _OUR_OPTIONS})

    Options.__name__ = Options.__qualname__ = stock.__name__
    if not dataclasses.is_dataclass(stock):
        return Options
    return dataclasses.dataclass(frozen=stock.__dataclass_params__.frozen)(Options)  # type: ignore[union-attr]


def _unpickle_options(stock: Any, fields: dict[str, Any]) -> Any:
    return _instance(_options_class(stock), fields)


def _instance(cls: Any, fields: dict[str, Any]) -> Any:
    """Skips the constructor, which has already checked and normalised these fields."""
    instance = object.__new__(cls)
    vars(instance).update(fields)
    return instance


def _weave_stages(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def add_stages(self: Any, stages: dict[str, Any], options: Any, *args: Any, **kwargs: Any) -> Any:
        settings = _settings.resolve(getattr(options, "warpweave", None), OFF)
        woven = self
        if settings.passes:
            from ._compiler.backends import weave

            woven = weave(self, settings)
        if tlx_alias.is_loaded():
            from ._compiler.nvidia import tlx

            woven = tlx.weave(self, woven)
        return stock(woven, stages, options, *args, **kwargs)

    return add_stages
