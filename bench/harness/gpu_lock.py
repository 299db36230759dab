"""Lets processes compile at the same time, and have the GPU one at a time."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

import torch

from .workers import watch

_PATIENCE_SECONDS = 1800
_HOLD_SECONDS = 120


class GpuLock:
    def __init__(self, folder: str) -> None:
        """Those who share the GPU name the same folder."""
        self._lock = (Path(folder) / "gpu").open("w")
        self._held = False

    def _hold(self, wanted: bool) -> None:
        if wanted == self._held:
            return
        if not wanted:
            torch.cuda.synchronize()
        watch("compiling, or waiting for the GPU", _PATIENCE_SECONDS)
        fcntl.flock(self._lock, fcntl.LOCK_EX if wanted else fcntl.LOCK_UN)
        self._held = wanted
        if wanted:
            watch("running", _HOLD_SECONDS)

    @contextlib.contextmanager
    def held(self, held: bool = True) -> Iterator[None]:
        """With `held` false, gives the GPU up for the block."""
        before = self._held
        self._hold(held)
        yield
        self._hold(before)  # An error ends the process, and so its hold.
