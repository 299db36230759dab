"""Runs a grid of programs."""

from __future__ import annotations

import math
import numbers
import os
import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._bridge.tlx import check_cluster_grid
from .errors import DeadlockError, Runaway, SimulationError
from .execution.backlog import Backlog, Ids
from .execution.cluster import Cluster
from .execution.program import Program, load
from .execution.timeline import Timeline
from .memory.arguments import bind
from .memory.global_memory import GlobalMemory
from .residency import programs_per_processor

MAX_STEPS = 1_000_000


def simulate(
    compiled: Any,
    grid: Sequence[int] | int,
    *args: Any,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    timeline: str | os.PathLike[str] | None = None,
) -> None:
    """Runs a compiled kernel on NumPy arrays or CPU tensors, in place, and checks its synchronisation.

    `compiled` is what `triton.compile` or a launch returns, and `args` are its run-time arguments. `seed` varies the
    order of warps and of programs. A program that has not ended after `max_steps` ops is an error. `timeline` names a
    file for Perfetto, which gets the first program's work and waits even if the run fails.

    Raises `RaceError`, `DeadlockError`, `BoundsError`, or their base `SimulationError` for any other fault.
    """
    launch = Launch(load(compiled), compiled, grid, args, seed, max_steps)
    if timeline is None:
        launch.run()
        return
    with Timeline(timeline) as recorder:
        launch.run(recorder)


class Launch:
    def __init__(
        self, program: Program, compiled: Any, grid: Any, args: Sequence[Any], seed: int = 0, max_steps: int = MAX_STEPS
    ) -> None:
        if not isinstance(seed, (int, np.integer)):
            raise TypeError(f"seed must be an integer, not {seed!r}")
        if not isinstance(max_steps, (int, np.integer)) or max_steps < 1:
            raise ValueError(f"max_steps must be a positive integer, not {max_steps!r}")
        self.program: Program = program
        self.grid: tuple[int, int, int] = _check_grid(grid)
        check_cluster_grid(self.grid, program.cluster_shape)
        self.seed: int = int(seed)
        self.max_steps: int = max_steps
        self.memory: GlobalMemory = GlobalMemory()
        self.arguments: list[Any] = bind(compiled, program.entry, args, self.memory)
        self.size: int = math.prod(self.grid)
        self._per_processor = programs_per_processor(compiled, program.device)
        self._resident = self._per_processor * program.device.processors
        if getattr(compiled.metadata, "launch_cooperative_grid", False) and self.size > self._resident:
            raise SimulationError(f"{program.name}: the cooperative launch would be refused. {self._describe_room()}")
        self.finished: int = 0
        self._backlog = Backlog(self._order(), self.seed)
        self.on_progress: Callable[[], None] = lambda: None

    def run(self, timeline: Timeline | None = None) -> None:
        polling: deque[Cluster] = deque()
        room = max(1, self._resident // math.prod(self.program.cluster_shape))
        with np.errstate(all="ignore"):
            for ids in self._backlog:
                first = not self.finished and not polling
                track = timeline.track(self.program, ids) if timeline and first else None
                self._resume(Cluster(self, ids, track), polling)
                for _ in range(min(len(polling), 2)):
                    self._resume(polling.popleft(), polling)
                self._drain(polling, room - 1)
            self._drain(polling, 0)

    def _describe_room(self) -> str:
        return (
            f"The binary's registers and shared memory let {self._resident:,} of the {self.size:,} programs run at "
            f"once, {self._per_processor} on each of {self.program.device.processors} SMs."
        )

    def cancel(self, thief: Cluster) -> Ids | None:
        ids = self._backlog.cancel(thief.ids)
        self.finished += thief.size if ids else 0
        return ids

    def _drain(self, polling: deque[Cluster], left: int) -> None:
        """Gives the polling programs turns until only `left` of them remain."""
        while (count := len(polling)) > left:
            stores = self.memory.stores
            for _ in range(count):
                self._resume(polling.popleft(), polling)
            # While all poll in vain, one gets half the turns, so that the step limit comes soon in a large grid too.
            for _ in range(count):
                if len(polling) == count and self.memory.stores == stores:
                    self._resume(polling.pop(), polling)

    def _order(self) -> Iterator[Ids]:
        """Seed 0 keeps the grid's order. Another starts anywhere, and strides so as to visit each cluster once."""
        x, y, z = self.program.cluster_shape
        start, stride, clusters = 0, 1, self.size // (x * y * z)
        if self.seed and clusters:
            dice = random.Random(self.seed)
            start = dice.randrange(clusters)
            while math.gcd(stride := dice.randrange(1, clusters + 1), clusters) != 1:
                pass
        width, height = self.grid[0] // x, self.grid[1] // y
        for count in range(clusters):
            at = (start + count * stride) % clusters
            yield at % width * x, at // width % height * y, at // (width * height) * z

    def _resume(self, cluster: Cluster, polling: deque[Cluster]) -> None:
        try:
            if cluster.run():
                self.finished += cluster.size
            else:
                polling.append(cluster)
        except SimulationError as error:
            which = "program" if cluster.size == 1 else "the cluster from program"
            text = f"{self.program.name}, {which} {cluster.ids}: {error}"
            running = (len(polling) + 1) * cluster.size
            if isinstance(error, Runaway) and self._resident - cluster.size < running < self.size - self.finished:
                text += f"\n  All running programs wait, and the others cannot start. {self._describe_room()}"
                raise DeadlockError(text) from None
            raise (SimulationError if isinstance(error, Runaway) else type(error))(text) from None


def _check_grid(grid: Any) -> tuple[int, int, int]:
    sizes = [grid] if isinstance(grid, numbers.Integral) else list(grid) if isinstance(grid, (tuple, list)) else []
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, numbers.Integral) and int(size) >= 0 for size in sizes):
        raise ValueError(f"grid must be one to three integers, none negative, not {grid!r}")
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    return x, y, z
