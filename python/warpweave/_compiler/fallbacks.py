"""Keeps a kernel that fell back after an internal failure out of Triton's disk cache, so the next compile tries again.

From the failure on, the compile's files go into another folder, under a hash that marks them. They have to be on disk,
where Triton and Inductor load them from, but no lookup leads there, and they never mix with those of a process that
succeeds meanwhile.
"""

from __future__ import annotations

import functools
import hashlib
import threading
from collections.abc import Callable
from typing import Any

from .._compat.patches import TRITON

# How a fallback's hash starts. It has ten bytes, so that the start of its base 32 is fixed as well.
_MARK = "fa11bac0" + "0" * 12
_MARK_IN_BASE_32 = "7II3VQAAAAAAAAAA"

_compiling = threading.local()


def is_fallback(kernel_hash: object) -> bool:
    """Takes a compiled kernel's hash, or the name of its folder."""
    return isinstance(kernel_hash, str) and kernel_hash.startswith((_MARK, _MARK_IN_BASE_32))


class DiskEntry:
    """Stands for the cache manager of one compile."""

    def __init__(self, open_manager: Callable[[str], Any], key: str) -> None:
        self._open_manager, self._key = open_manager, key
        self._manager = open_manager(key)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._manager, name)

    def divert(self, failure: str) -> None:
        """Compiles that fail at the same places write the same files, and share a folder."""
        digest = hashlib.sha256(f"{self._key}-{failure}".encode()).hexdigest()
        self._key = _MARK + digest[len(_MARK) :]
        self._manager = self._open_manager(self._key)

    def put_group(self, filename: str, group: dict[str, str]) -> Any:
        if not is_fallback(self._key):
            return self._manager.put_group(filename, group)
        _compiling.fallback = group, self._key
        return None


def current_entry() -> DiskEntry | None:
    """Of the compile whose stages this thread is setting up."""
    entry: DiskEntry | None = getattr(_compiling, "entry", None)
    return entry


def install() -> None:
    TRITON["disk cache"].patch(_open_entry)
    TRITON["compiled kernel"].patch(_mark_kernel)


def _open_entry(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def get_cache_manager(key: str) -> Any:
        _compiling.entry = entry = DiskEntry(stock, key)
        return entry

    return get_cache_manager


def _mark_kernel(stock: Any) -> Callable[..., Any]:
    """Inductor finds a kernel's folder by its hash."""

    @functools.wraps(stock)
    def init(self: Any, src: Any, metadata_group: Any, hash: str) -> None:
        group, key = vars(_compiling).pop("fallback", (None, None))
        stock(self, src, metadata_group, key if group is metadata_group else hash)

    return init
