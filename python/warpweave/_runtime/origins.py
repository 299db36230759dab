"""Remembers what each kernel with the passes on was compiled from, so that it can be given another schedule later."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .._compat.patches import TRITON, TUNING
from .._compiler import schedules
from .._settings import OFF

_ATTRIBUTE = "_warpweave_origin"

_compiling = threading.local()


class Origin(NamedTuple):
    source: Any
    backend: Any
    options: Any
    key: str

    def compile(self, schedule: str) -> Any:
        """Loaded. None if more than the schedule would differ: a global that is read, or a variable of Triton's."""
        import triton
        from triton._C.libtriton import get_cache_invalidating_env_vars
        from triton.runtime.cache import get_cache_key

        read = self.source.fn.used_global_vals.items()
        if any(name not in scope or scope[name] != value for (name, _), (value, scope) in read):
            return None
        if get_cache_key(self.source, self.backend, self.options, get_cache_invalidating_env_vars()) != self.key:
            return None
        options = {**vars(self.options), schedules.OPTION: schedule}
        compiled = triton.compile(self.source, target=self.backend.target, options=options)
        compiled._init_handles()
        return compiled


def of(compiled: Any) -> Origin | None:
    """One whose schedule was named, other than as the default, has none."""
    origin = of_any(compiled)
    return origin if origin and schedules.chosen_in(origin.options) == schedules.DEFAULT else None


def of_any(compiled: Any) -> Origin | None:
    origin: Origin | None = vars(compiled).get(_ATTRIBUTE)
    return origin


@contextlib.contextmanager
def diverted() -> Iterator[list[Any]]:
    """Gives the kernels that this thread compiles meanwhile. They get no origin: Inductor compiles its own again."""
    kernels: list[Any] = []
    _compiling.kernels = kernels
    try:
        yield kernels
    finally:
        _compiling.kernels = None


def install() -> None:
    """Launches pay nothing for it."""
    TUNING["compile key"].patch(_note_origin)
    TRITON["compiled kernel"].patch(_attach_origin)


def _note_origin(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def get_cache_key(src: Any, backend: Any, backend_options: Any, env_vars: Any) -> Any:
        key = stock(src, backend, backend_options, env_vars)
        is_on = getattr(backend_options, "warpweave", OFF.text) != OFF.text
        _compiling.origin = Origin(src, backend, backend_options, key) if is_on and hasattr(src, "fn") else None
        return key

    return get_cache_key


def _attach_origin(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def init(self: Any, src: Any, metadata_group: Any, hash: str) -> None:
        stock(self, src, metadata_group, hash)
        origin = vars(_compiling).pop("origin", None)
        if (kernels := getattr(_compiling, "kernels", None)) is not None:
            kernels.append(self)
        elif origin and origin.source is src:
            vars(self)[_ATTRIBUTE] = origin

    return init
