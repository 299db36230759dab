"""The public switches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from . import _hooks, _settings
from ._compat.availability import passes_can_run


def enable(
    passes: Iterable[str] | None = None, strict: bool = False, tune: bool = False, numerics: str = "exact"
) -> None:
    """Turns the passes on for every kernel that this process launches or compiles from now on.

    `passes` picks among "warp-pipeline", "membar" and "in-thread-swap"; None means all. With `strict`, an internal
    failure raises; without, it warns once and the stock kernel is used. With `tune`, a kernel's first launches at each
    size time its schedules, and the fastest is kept. With `numerics="fast"`, results may round
    differently than under stock Triton.
    """
    _settings.replace(_prepare(passes, strict, tune, numerics))


def disable() -> None:
    """Turns the passes off: kernels compile and launch as with stock Triton."""
    _settings.replace(_prepare((), False, False, "exact"))


@contextlib.contextmanager
def enabled(
    passes: Iterable[str] | None = None, strict: bool = False, tune: bool = False, numerics: str = "exact"
) -> Iterator[None]:
    """`enable` for the length of a `with` block, in all threads. Blocks nest, and the earlier settings come back."""
    with _settings.scope(_prepare(passes, strict, tune, numerics)):
        yield


def _prepare(passes: Iterable[str] | None, strict: bool, tune: bool, numerics: str) -> _settings.Settings:
    settings = _settings.from_arguments(passes, strict, tune, numerics)
    # Installing applies the environment's settings, which must not come after the caller's.
    _hooks.install()
    if settings.passes:
        passes_can_run(settings.strict)  # So that the warning comes now.
    _hooks.prepare_tuning(settings)
    return settings
