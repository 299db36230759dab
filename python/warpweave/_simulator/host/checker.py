"""Simulates launch after launch, and keeps the user informed."""

from __future__ import annotations

import collections
import time
from typing import Any, TextIO

from ..errors import SimulationError
from ..execution.program import load
from ..execution.timeline import Timeline
from ..launch import Launch

# Seconds between reports of progress.
_ON_TERMINAL, _IN_LOG = 0.5, 5.0
# In a persistent kernel, the first few programs do all the work.
_ENOUGH_TO_JUDGE = 8


class Checker:
    def __init__(self, output: TextIO, seed: int, max_steps: int, timeline: Timeline | None) -> None:
        self._output, self._seed, self._max_steps, self._timeline = output, seed, max_steps, timeline
        self._interval = _ON_TERMINAL if output.isatty() else _IN_LOG
        self._next_report = 0.0
        self.launches: collections.Counter[str] = collections.Counter()
        # Kept here too, since the script may catch them.
        self.faults: list[SimulationError] = []

    def __call__(self, compiled: Any, grid: tuple[int, ...], args: tuple[Any, ...]) -> None:
        start = time.monotonic()
        self._next_report = start + self._interval
        try:
            launch = Launch(load(compiled), compiled, grid, args, self._seed, self._max_steps)
            launch.on_progress = lambda: self._report(launch, start)
            launch.run(self._timeline)
        except SimulationError as error:
            self.faults.append(error)
            raise
        finally:
            if self._output.isatty():
                self._output.write("\r\x1b[K")
        self.launches[compiled.name] += 1
        print(f"ok  {compiled.name}, grid {grid}, {time.monotonic() - start:.1f} s", file=self._output, flush=True)

    def _report(self, launch: Launch, start: float) -> None:
        now = time.monotonic()
        if now < self._next_report:
            return
        self._next_report = now + self._interval
        text = f"... {launch.program.name}: {launch.finished:,} of {launch.size:,} programs after {now - start:.0f} s"
        if launch.finished >= _ENOUGH_TO_JUDGE:
            text += f", about {(now - start) * (launch.size / launch.finished - 1):.0f} s to go"
        self._output.write(f"\r\x1b[K{text}" if self._output.isatty() else f"{text}\n")
        self._output.flush()
