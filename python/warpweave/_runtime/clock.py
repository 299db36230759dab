"""Times single launches with events. It never waits for the GPU, and stands still while a CUDA graph is captured."""

from __future__ import annotations

import atexit
import collections
import contextlib
import functools
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from .._compat.availability import patch_on_import
from .._compat.patches import CUDA_GRAPHS

T = TypeVar("T")

_MOST_PENDING = 1024
_MOST_SECONDS_AT_EXIT = 2.0

# `warpweave check` sets this: its events give made-up times.
is_simulated = False
# The graphs that are being captured, by any thread, the newest last.
captures: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()

# Each timed launch's two events, and what to tell of its milliseconds.
_pending: collections.deque[tuple[Any, Any, list[Callable[[float], None]]]] = collections.deque()
_measuring = threading.local()
_inherited: list[object] = []
_lock = threading.RLock()


@functools.cache
def install() -> None:
    """To ask for an event's state spoils a capture, also one of another thread or stream, which CUDA does not show."""
    consequence = "A launch that is timed beside the capture of a CUDA graph may spoil it."
    patch_on_import(CUDA_GRAPHS["capture_begin"], _begin_capture, consequence)
    patch_on_import(CUDA_GRAPHS["capture_end"], _end_capture, consequence)
    atexit.register(_collect_at_exit)
    os.register_at_fork(after_in_child=_start_afresh)


def gpu() -> Any:
    """`torch.cuda`, or what Triton's driver has in its place. None if there is no clock."""
    from triton.runtime import driver

    return None if is_simulated else getattr(driver.active, "get_device_interface", lambda: None)()


def is_ready(stream: int) -> bool:
    """Whether a launch on this raw stream can be timed now. If so, the times that have come in are delivered."""
    from triton.runtime import driver

    if getattr(_measuring, "receivers", None):
        return True
    if captures or (device := gpu()) is None:
        return False
    if stream != driver.active.get_current_stream(driver.active.get_current_device()):
        return False
    if device.is_current_stream_capturing():
        return False
    collect()
    return len(_pending) < _MOST_PENDING


def measure(launch: Callable[[], T], deliver: Callable[[float], None], head_start: int) -> T:
    """For when the clock `is_ready`. `deliver` gets the milliseconds later, and no two of them run at once.

    The GPU first spins for `head_start` cycles, so that the host's time to make the launch is not measured.
    """
    if receivers := getattr(_measuring, "receivers", None):  # A tuning trial, which a second spin would lengthen.
        receivers.append(deliver)
        return launch()
    device = gpu()
    start, end = device.Event(enable_timing=True), device.Event(enable_timing=True)
    device._sleep(head_start)
    start.record()
    _measuring.receivers = receivers = [deliver]
    try:
        result = launch()
    finally:
        _measuring.receivers = None
    end.record()
    _pending.append((start, end, receivers))
    return result


def collect() -> None:
    with _lock:
        while _pending and not captures and _pending[0][1].query():
            start, end, receivers = _pending.popleft()
            milliseconds = start.elapsed_time(end)
            for deliver in receivers:
                deliver(milliseconds)


def _begin_capture(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def capture_begin(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _lock:
            if _pending and not gpu().is_current_stream_capturing():
                collect()  # The graph gets the schedules that are ahead.
            result = stock(self, *args, **kwargs)
            captures[self] = None
        return result

    return capture_begin


def _end_capture(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def capture_end(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return stock(self, *args, **kwargs)
        finally:
            captures.pop(self, None)

    return capture_end


def _collect_at_exit() -> None:
    """It polls, so that a kernel that hangs does not keep the process."""
    deadline = time.monotonic() + _MOST_SECONDS_AT_EXIT
    with contextlib.suppress(RuntimeError):  # An error of CUDA's, which the program has had its chance to see.
        while _pending and not captures and time.monotonic() < deadline:
            collect()
            time.sleep(0.001)


def _start_afresh() -> None:
    """A forked child may not call CUDA, not even to destroy its parent's events."""
    global _lock
    _lock = threading.RLock()
    _inherited.extend(_pending)
    _pending.clear()
