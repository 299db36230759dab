"""One kernel's schedules, each compiled when it is first needed, and a tuning run for each size of launch."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._compiler.fallbacks import is_fallback
from ..._compiler.schedules import DEFAULT
from .. import clock
from ..launchers import try_schedule
from .records import Record
from .run import TuningRun

_MOST_SIZES = 4096


class Variant(NamedTuple):
    """The kernel under one schedule, loaded."""

    hash: str
    binary: object  # equal if the machine code is
    handle: Any  # what launches it


class TunedKernel:
    def __init__(self, name: str, names: tuple[str, ...], default: Variant, build: Callable[[str], Any]) -> None:
        """`build` gives a schedule's `Variant`, or None if it can no longer be compiled."""
        self._name, self._names, self._build = name, names, build
        # They live as long as the default: a CUDA graph may hold any of them.
        self._variants: dict[str, Variant | None] = {DEFAULT: default}
        self.default = default
        self._runs: dict[object, TuningRun] = {}
        self._is_incomplete = is_fallback(default.hash)
        self._lock = threading.RLock()

    def launch(self, inputs: tuple[Any, ...], stream: int, launch: Callable[[Any], Any]) -> Any:
        """Calls `launch` once, with the handle of a variant."""
        if (run := self._runs.get(key := outline(inputs)) or self._start(key)) is None:
            return launch(self.default.handle)
        return run.launch(stream, lambda schedule: launch((self._variant(schedule) or self.default).handle))

    def count_first_launch(self, inputs: tuple[Any, ...]) -> None:
        """Of one that the default has already made."""
        if run := self._start(outline(inputs)):
            run.count_first_launch()

    def _start(self, key: object) -> TuningRun | None:
        if (gpu := clock.gpu()) is None:
            return None
        # Sizes between the same two powers of two share a record.
        orders = tuple((size - 1).bit_length() for size in _sizes(key))
        record = Record(self.default.hash, gpu.get_device_name(), orders, self._names)
        if self._is_incomplete:
            record.withdraw()
        run = TuningRun(self._name, record, functools.partial(self._entrants, record))
        with self._lock:
            if len(self._runs) >= _MOST_SIZES:
                del self._runs[next(iter(self._runs))]
            return self._runs.setdefault(key, run)

    def _entrants(self, record: Record) -> list[str]:
        """The first name of each different binary that the GPU can load."""
        by_binary: dict[object, str] = {}
        for name in self._names:
            if variant := self._variant(name):
                by_binary.setdefault(variant.binary, name)
        if self._is_incomplete:
            record.withdraw()
        return list(by_binary.values())

    def _variant(self, schedule: str) -> Variant | None:
        if schedule not in self._variants:
            with self._lock:
                if schedule not in self._variants:
                    self._variants[schedule] = self._compile(schedule)
        return self._variants[schedule]

    def _compile(self, schedule: str) -> Variant | None:
        variant: Variant | None
        variant, is_final = try_schedule(self._name, schedule, self._build)
        self._is_incomplete |= not is_final or (variant is not None and is_fallback(variant.hash))
        return variant


def outline(value: Any) -> object:
    """What of an argument can change how long a launch takes. Floats are taken for data, and left out."""
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, (tuple, list)):
        return tuple(map(outline, value))
    if hasattr(value, "data_ptr") or hasattr(value, "block_shape"):
        return tuple(getattr(value, "shape", ()))
    return value.__index__() if hasattr(value, "__index__") else None


def _sizes(key: object) -> Iterator[int]:
    if isinstance(key, int):
        yield key
    elif isinstance(key, tuple):
        for part in key:
            yield from _sizes(part)
