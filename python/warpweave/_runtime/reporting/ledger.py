"""One process's kernels and their counts, in files that are up to date however the process ends.

The counts are in shared mappings of those files, so that a launch makes no system call.
"""

from __future__ import annotations

import array
import contextlib
import json
import mmap
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ... import _settings
from ..summary import Summary

# A kernel's counts. Each timed launch has a weight: the launches that it stands for.
LAUNCHES, REPLAYED, WEIGHT, WEIGHTED_MILLISECONDS = range(4)
_FIELDS = 4
_KERNELS_IN_A_PAGE = 1024
_PAGE_BYTES = 8 * _FIELDS * _KERNELS_IN_A_PAGE


class _Page:
    """A file of counts, and one with a line for each of their kernels."""

    def __init__(self) -> None:
        handle, self._path = tempfile.mkstemp(".counts", f"{os.getpid()}-", _folder)
        with open(handle, "r+b") as file:
            file.write(bytes(_PAGE_BYTES))  # A hole would raise SIGBUS on a full disk.
            file.flush()
            self._counts = memoryview(mmap.mmap(handle, _PAGE_BYTES)).cast("d")
        self.size = 0

    def add(self, summary: Summary) -> Any:
        at, self.size = self.size, self.size + 1
        with open(f"{self._path}.jsonl", "a") as file:
            file.write(json.dumps([at, summary]) + "\n")
        return self._counts[_FIELDS * at : _FIELDS * (at + 1)]


# Read once: a program may clear its environment.
_folder: str | None = None
_page: _Page | None = None
_by_hash: dict[str, Any] = {}
_lock = threading.RLock()


def open_ledger() -> None:
    global _folder
    _folder = _settings.report_folder()
    os.register_at_fork(after_in_child=_start_afresh)


def counts_of(summary: Summary) -> Any:
    if (counts := _by_hash.get(summary["hash"])) is None:
        with _lock:
            counts = _by_hash[summary["hash"]] = _by_hash.get(summary["hash"]) or _add(summary)
    return counts


def _add(summary: Summary) -> Any:
    global _page
    try:
        if _page is None or _page.size == _KERNELS_IN_A_PAGE:
            _page = _Page()
        return _page.add(summary)
    except OSError as error:
        if not isinstance(error, FileNotFoundError):  # As when a process outlives the command, and so the report.
            with contextlib.suppress(OSError):
                os.write(2, f"warpweave: the report will lack {summary['name']}: {error}\n".encode())
        return [0.0] * _FIELDS


def _start_afresh() -> None:
    global _page, _lock
    _page, _lock = None, threading.RLock()
    _by_hash.clear()


def read(folder: str) -> Iterator[tuple[int, Summary, list[float]]]:
    """Each process's id, with each of its kernels and that one's counts."""
    for path in sorted(Path(folder).glob("*.counts.jsonl")):
        counts = array.array("d", path.with_suffix("").read_bytes()).tolist()
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # The process ended within this line.
                at, summary = json.loads(line)
                yield int(path.name.partition("-")[0]), summary, counts[_FIELDS * at : _FIELDS * (at + 1)]
