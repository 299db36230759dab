"""Keeps a kernel that fell back after an internal failure, and what was timed with it, out of Inductor's caches.

A graph is stored without such a kernel, which is compiled again when the graph is loaded. A process that has met one
stores no more timings, and once it has chosen by them or embedded a binary, no more graphs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._compiler.fallbacks import is_fallback

_has_fallback = False
_graphs_depend_on_it = False


def _bundle_kernel(stock: Any, bundler: Any, kernel_hash: Any, *args: Any) -> Any:
    """Each kernel comes by here, also in the process for which a worker compiled it."""
    global _has_fallback
    if not is_fallback(kernel_hash):
        return stock(bundler, kernel_hash, *args)
    _has_fallback = True
    return None


def _bundle_launcher(stock: Any, bundler: Any, key: Any, tuner: Any) -> Any:
    if _has_fallback and any(is_fallback(result.kernel.hash) for result in tuner.compile_results):
        return None
    return stock(bundler, key, tuner)


class _TimeOfFallback(float):
    """Tells the process that unpickles it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_time, (float(self),)


def _receive_time(time: float) -> float:
    global _has_fallback
    _has_fallback = True
    return time


def _time_choice(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Inductor may time its choices in a subprocess."""
    time = stock(*args, **kwargs)
    return _TimeOfFallback(time) if _has_fallback else time


def _taint_graphs() -> bool:
    global _graphs_depend_on_it
    _graphs_depend_on_it |= _has_fallback
    return _has_fallback


def _embed_kernel(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """The C++ wrapper's source names the binary."""
    result = stock(*args, **kwargs)
    _taint_graphs()
    return result


def _store_timings(stock: Any, *args: Any, **kwargs: Any) -> Any:
    return None if _taint_graphs() else stock(*args, **kwargs)


def _write_file(stock: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    """A fusion's time has a file of its own."""
    if _has_fallback and str(path).endswith(".kernel_perf"):
        return _store_timings(stock, path, *args, **kwargs)
    return stock(path, *args, **kwargs)


def _store_winner(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Of the configs or variants of one kernel, which a stored graph does not depend on."""
    return None if _has_fallback else stock(*args, **kwargs)


def _store_graph(stock: Any, *args: Any, **kwargs: Any) -> Any:
    return None if _graphs_depend_on_it else stock(*args, **kwargs)


WRAPPERS: dict[str, Callable[..., Any]] = {
    "bundle kernel": _bundle_kernel,
    "bundle launcher": _bundle_launcher,
    "time choice": _time_choice,
    "embed kernel": _embed_kernel,
    "store timings": _store_timings,
    "write file": _write_file,
    "store config": _store_winner,
    "store variant": _store_winner,
    "store graph": _store_graph,
    "store autograd": _store_graph,
}
