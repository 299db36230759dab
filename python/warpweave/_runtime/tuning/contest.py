"""Times launches that take turns among some schedules, without ever waiting for the GPU."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from typing import Any

ROUNDS = 5
# The GPU spins this long ahead of a timed launch, so that the host's time to make it is not measured.
_HEAD_START_CYCLES = 400_000


class Contest:
    def __init__(self, schedules: list[str], gpu: Any) -> None:
        """`gpu` is `torch.cuda`, or what Triton's driver has in its place."""
        self._schedules, self._gpu = schedules, gpu
        self._trials: list[tuple[str, Any, Any]] = []

    def wants_launch(self) -> bool:
        return len(self._schedules) > 1 and len(self._trials) < ROUNDS * len(self._schedules)

    def run(self, launch: Callable[[str], Any]) -> Any:
        # Each round starts one further on. The layers of a model launch a kernel in a cycle, on unlike data.
        schedule = self._schedules[sum(divmod(len(self._trials), len(self._schedules))) % len(self._schedules)]
        start, end = self._gpu.Event(enable_timing=True), self._gpu.Event(enable_timing=True)
        self._gpu._sleep(_HEAD_START_CYCLES)
        start.record()
        compiled = launch(schedule)
        end.record()
        self._trials.append((schedule, start, end))
        return compiled

    def milliseconds(self) -> dict[str, float] | None:
        """Each timed schedule's median, or None while a trial is still running."""
        if not all(end.query() for _, _, end in self._trials):
            return None
        times: dict[str, list[float]] = {}
        for schedule, start, end in self._trials:
            times.setdefault(schedule, []).append(start.elapsed_time(end))
        return {schedule: statistics.median(values) for schedule, values in times.items()}
