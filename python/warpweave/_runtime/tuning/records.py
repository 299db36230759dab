"""Winners on disk, in Triton's cache. A record that cannot be read or written costs a contest, and nothing more."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

FILE = "warpweave-schedule.json"
_MOST_BYTES = 1 << 16


class Record:
    def __init__(self, kernel_hash: str, gpu_name: str, sizes: tuple[int, ...]) -> None:
        """The kernel's hash covers its source, its options, Triton and the warpweave build.

        Sizes between the same two powers of two share a record.
        """
        orders = [(size - 1).bit_length() for size in sizes]
        self._key = hashlib.sha256(json.dumps([kernel_hash, gpu_name, orders]).encode()).hexdigest()

    def _cache(self) -> Any:
        from triton.runtime.cache import get_cache_manager

        return get_cache_manager(self._key)

    def read(self, known: Collection[str]) -> str | None:
        try:
            with Path(self._cache().get_file(FILE)).open("rb") as file:
                winner: str = json.loads(file.read(_MOST_BYTES))["winner"]
        except Exception:  # No file, a damaged one, or whatever a remote cache raises.
            return None
        return winner if winner in known else None

    def write(self, winner: str, milliseconds: dict[str, float]) -> None:
        """Triton's cache replaces a file in one step, so the last of several writers wins."""
        try:
            self._cache().put(json.dumps({"winner": winner, "milliseconds": milliseconds}), FILE)
        except Exception as error:
            warnings.warn(f"warpweave cannot save a tuned schedule: {error}", RuntimeWarning, stacklevel=2)
