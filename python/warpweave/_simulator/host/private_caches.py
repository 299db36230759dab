"""Gives `warpweave check` caches of its own.

Its times are made up, so a real launch must never find them. And a stored winner would keep it from running the other
configs.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

# Where Triton, Inductor and the libraries that store their own tunings keep them.
_FOLDERS = (
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "FLAGGEMS_CACHE_DIR",
    "TRITON_DEJAVU_STORAGE",
    "VLLM_CACHE_ROOT",
)
# What leads to a cache elsewhere. None unsets a variable.
_OTHERS = {
    "TRITON_CACHE_MANAGER": None,
    "FLAGGEMS_DB_URL": None,
    "TORCHINDUCTOR_FORCE_DISABLE_CACHES": "1",  # The remote ones too, whatever a script puts into Inductor's config.
}


@contextlib.contextmanager
def private_caches() -> Iterator[None]:
    """They start empty and are removed afterwards. The script cannot name others, and its child processes get these."""
    from triton import knobs

    with tempfile.TemporaryDirectory(prefix="warpweave-check-", ignore_cleanup_errors=True) as root:
        folders = {name: os.path.join(root, name.lower()) for name in _FOLDERS}
        for folder in folders.values():
            os.mkdir(folder)
        with (
            _fixed_environment({**folders, **_OTHERS}),
            mock.patch.multiple(type(knobs.cache), dir=_fixed(folders["TRITON_CACHE_DIR"]), manager_class=_fixed(None)),
        ):
            yield


def _fixed(value: object) -> property:
    return property(lambda _: value, lambda _, __: None, lambda _: None)


@contextlib.contextmanager
def _fixed_environment(fixed: dict[str, str | None]) -> Iterator[None]:
    stock: Any = type(os.environ)

    def assign(values: dict[str, str | None]) -> None:
        for name, value in values.items():
            if value is not None:
                stock.__setitem__(os.environ, name, value)
            else:
                with contextlib.suppress(KeyError):
                    stock.__delitem__(os.environ, name)

    class Environment(stock):  # type: ignore[misc]
        def __setitem__(self, name: str, value: str) -> None:
            if name not in fixed:
                super().__setitem__(name, value)

        def __delitem__(self, name: str) -> None:
            if name not in fixed:
                super().__delitem__(name)

        def clear(self) -> None:  # The inherited one goes on until nothing is left.
            for name in list(self):
                del self[name]

    earlier = {name: os.environ.get(name) for name in fixed}
    assign(fixed)
    os.environ.__class__ = Environment
    try:
        yield
    finally:
        os.environ.__class__ = stock
        assign(earlier)
