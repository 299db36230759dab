"""Tunes launches through a compiled kernel's `run`: `kernel[grid](...)`, `compiled[grid](...)` and direct calls.

A compiled kernel never changes. Its `run` hands a launch to another schedule's launcher, with that one's function and
metadata. So a caller that launches `compiled.function` by other means gets the binary that `compiled.metadata` is of.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

from ... import _settings
from ..._compat.patches import TUNING
from ..._compiler import schedules
from ..._compiler.guards import Refusal
from .. import origins
from ..launchers import HOOK_ARGUMENTS, Launcher, launch_instead
from ..plans import PlannedKernel
from ..summary import candidates
from .kernel import TunedKernel, Variant

_TUNED = "_warpweave_tuned"

# `kernels` has the compiled kernel that this thread last launched, and the one that ran in its place.
_last = threading.local()


def install() -> None:
    TUNING["load"].patch(_load)
    TUNING["launch"].patch(_launch)


def _load(stock: Any) -> Callable[..., Any]:
    """Each launch by a grid comes by here, and so does one of a kernel that was loaded before tuning was on."""

    @functools.wraps(stock)
    def init_handles(self: Any) -> None:
        stock(self)
        if _TUNED not in vars(self):
            vars(self)[_TUNED] = _tuned(self)
        if vars(self)[_TUNED] and not getattr(self._run, "is_tuned", False):
            self._run = _TunedLauncher(self)

    return init_handles


def _tuned(compiled: Any) -> TunedKernel | None:
    origin, names = origins.of(compiled), candidates(compiled)
    if not origin or not names or hasattr(origin.options, schedules.OPTION):
        return None
    return TunedKernel(compiled.name, names, _variant(compiled), functools.partial(_build, origin, compiled))


def _variant(compiled: Any) -> Variant:
    return Variant(compiled.hash, compiled.kernel, (compiled, compiled._run))


def _build(origin: origins.Origin, default: Any, schedule: str) -> Variant | None:
    if (compiled := origin.compile(schedule)) is None:
        return None
    variant = _variant(compiled)
    if isinstance(compiled, PlannedKernel):
        compiled.planned.is_optional = True
        return variant
    # A library may keep this one from a launch, and use it at other sizes.
    vars(compiled)[_TUNED] = vars(default)[_TUNED]
    compiled._run = _TunedLauncher(compiled)
    return variant


class _TunedLauncher(Launcher):
    is_tuned = True

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled._run)
        self._compiled, self._tuned = compiled, vars(compiled)[_TUNED]
        self._kinds = tuple(compiled.src.signature.values())

    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> Any:
        own = self._compiled
        if not _settings.current.tune or function != own.function or packed != own.packed_metadata:
            return self.inner(x, y, z, stream, function, packed, *rest)
        args = rest[HOOK_ARGUMENTS:]

        def launch(handle: tuple[Any, Any]) -> Any:
            compiled, launcher = handle
            # A caller may launch the kernel that it gets by other means, which apply no plan.
            _last.kernels = own, own if isinstance(compiled, PlannedKernel) else compiled
            if compiled is own:
                return launcher(x, y, z, stream, function, packed, *rest)
            try:
                return launch_instead(compiled, launcher, (x, y, z), stream, rest)
            except Refusal:
                return launch(self._tuned.default.handle)

        return self._tuned.launch((x, y, z, *map(_size, self._kinds, args)), stream, launch)


def _size(kind: Any, value: Any) -> Any:
    """Constants are in the kernel's hash, and an integer that stands for a pointer is an address."""
    if isinstance(kind, tuple):
        return tuple(map(_size, kind, value))
    return None if kind == "constexpr" or (isinstance(value, int) and kind.startswith("*")) else value


def _launch(stock: Any) -> Callable[..., Any]:
    """A launch returns the kernel that ran."""

    @functools.wraps(stock)
    def run(self: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        _last.kernels = None, None
        compiled = stock(self, *args, grid=grid, warmup=warmup, **kwargs)
        launched, ran = _last.kernels
        return ran if launched is compiled else compiled

    return run
