"""Winners on disk, in Triton's cache. A record that cannot be read or written costs a tuning run, and nothing more."""

from __future__ import annotations

import hashlib
import json
import time
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

FILE = "warpweave-schedule.json"
_MOST_BYTES = 1 << 16

# A run that was left unfinished before this time is taken to be over. One of a rank beside this process may go on.
_started = time.time()


class Entry:
    """One small JSON file. Triton's cache replaces it in one step, so the last of several writers wins."""

    def __init__(self, name: str, *key: object) -> None:
        self._name, self._key = name, hashlib.sha256(json.dumps(key).encode()).hexdigest()
        self._has_warned = False

    def _cache(self) -> Any:
        from triton.runtime.cache import get_cache_manager

        return get_cache_manager(self._key)

    def load(self) -> Any:
        try:
            with Path(self._cache().get_file(self._name)).open("rb") as file:
                return json.loads(file.read(_MOST_BYTES))
        except Exception:  # No file, a damaged one, or whatever a remote cache raises.
            return None

    def store(self, value: object) -> None:
        try:
            self._cache().put(json.dumps(value), self._name)
        except Exception as error:
            if not self._has_warned:
                self._has_warned = True
                warnings.warn(f"warpweave cannot save a tuned schedule: {error}", RuntimeWarning, stacklevel=2)


class Record:
    def __init__(self, kernel_hash: str, gpu_name: str, orders: tuple[int, ...], known: Collection[str]) -> None:
        """The kernel's hash covers its source, its options, Triton and the warpweave build."""
        self._entry, self._known = Entry(FILE, kernel_hash, gpu_name, orders), known
        self._is_withdrawn = False

    def _load(self) -> tuple[str, float, float] | None:
        """The winner, its trials and when it was written. A finished run has infinitely many, and no time."""
        found = self._entry.load()
        try:
            progress = found.get("unfinished", {"trials": "inf", "time": "-inf"})
            winner = found["winner"]
            return (winner, float(progress["trials"]), float(progress["time"])) if winner in self._known else None
        except (AttributeError, LookupError, TypeError, ValueError):
            return None

    def read(self) -> str | None:
        found = self._load()
        return found[0] if found and found[2] < _started else None

    def write(self, winner: str, milliseconds: dict[str, float], trials: int | None = None) -> None:
        """With `trials`, the run is unfinished, and gives way to any that has got as far."""
        record: dict[str, object] = {"winner": winner, "milliseconds": milliseconds}
        if trials is not None:
            if (found := self._load()) and found[1] >= trials:
                return
            record["unfinished"] = {"trials": trials, "time": time.time()}
        if not self._is_withdrawn:
            self._entry.store(record)

    def withdraw(self) -> None:
        """Leaves the tuning to the next process."""
        if not self._is_withdrawn and (found := self._load()) and not found[1]:
            self._entry.store({"winner": None})
        self._is_withdrawn = True
