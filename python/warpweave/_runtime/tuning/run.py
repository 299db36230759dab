"""One kernel at one size, from its first launch until it has a winner."""

from __future__ import annotations

import collections
import functools
import statistics
import threading
from collections.abc import Callable
from typing import Any

from ..._compiler.schedules import DEFAULT
from .. import clock
from .records import Record

ROUNDS = 5
_HEAD_START_CYCLES = 400_000
# Until the run is finished, a schedule has to take less than this much of the default's time to be ahead of it.
_CLEAR_LEAD = 0.97

# `launched` is set when this thread launches a size that has no winner yet.
unfinished = threading.local()


class TuningRun:
    """Its record always names the schedule that is ahead, for the process may end at any launch, and in any way."""

    def __init__(self, name: str, record: Record, entrants: Callable[[], list[str]]) -> None:
        """`entrants` compiles the schedules, and gives those that are to be timed."""
        self._name, self._record, self._entrants = name, record, entrants
        self._winner = record.read()
        self._leader = DEFAULT
        self._was_launched = False
        self._trials: collections.deque[str] | None = None  # those still to launch
        self._wanted = 0
        self._times: dict[str, list[float]] = {}
        self._lock = threading.Lock()

    def launch(self, stream: int, launch: Callable[[str], Any]) -> Any:
        """Calls `launch` once, with a schedule."""
        if self._winner is None:
            unfinished.launched = True
            # Sizes that never come back are not worth a compile, and a first launch finds the GPU's caches cold.
            if not self._was_launched:
                self.count_first_launch()
            elif clock.is_ready(stream) and (schedule := self._next_trial()):
                return self._try(schedule, launch)
        return launch(self._winner or self._leader)

    def count_first_launch(self) -> None:
        self._was_launched = True
        self._record.write(DEFAULT, {}, trials=0)

    def _next_trial(self) -> str | None:
        with self._lock:
            if self._trials is None:
                self._winner = self._record.read()
                self._trials = collections.deque() if self._winner else self._plan(self._entrants())
            return self._trials.popleft() if self._trials else None

    def _plan(self, names: list[str]) -> collections.deque[str]:
        if len(names) < 2:
            self._finish({})
            return collections.deque()
        self._wanted = ROUNDS * len(names)
        # Each round starts one further on. The layers of a model launch a kernel in a cycle, on unlike data.
        return collections.deque(names[sum(divmod(at, len(names))) % len(names)] for at in range(self._wanted))

    def _try(self, schedule: str, launch: Callable[[str], Any]) -> Any:
        try:
            return clock.measure(
                functools.partial(launch, schedule), functools.partial(self._note, schedule), _HEAD_START_CYCLES
            )
        except BaseException:
            assert self._trials is not None
            self._trials.appendleft(schedule)
            raise

    def _note(self, schedule: str, milliseconds: float) -> None:
        self._times.setdefault(schedule, []).append(milliseconds)
        medians = {name: statistics.median(times) for name, times in self._times.items()}
        trials = sum(map(len, self._times.values()))
        if trials == self._wanted:
            self._finish(medians)
            return
        fastest = min(medians, key=medians.__getitem__)
        self._leader = fastest if medians[fastest] < _CLEAR_LEAD * medians.get(DEFAULT, 0.0) else DEFAULT
        self._record.write(self._leader, medians, trials)

    def _finish(self, medians: dict[str, float]) -> None:
        from triton import knobs

        self._winner = min(medians, key=medians.__getitem__, default=DEFAULT)
        self._record.write(self._winner, medians)
        if medians and knobs.autotuning.print:
            listed = ", ".join(f"{name} {1e3 * time:.1f} µs" for name, time in medians.items())
            print(f"warpweave tuning for function {self._name}: {listed}; keeping {self._winner}")
