"""Runs a grid of programs."""

from __future__ import annotations

import itertools
import math
import numbers
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._compiler.nvidia.tlx import check_cluster_grid
from ..._compiler.plans import LaunchPlan, plan_of
from ..devices import programs_per_processor
from ..errors import DeadlockError, Runaway, SimulationError, UnsupportedError
from ..memory.arguments import bind
from ..memory.global_memory import GlobalMemory
from ..memory.planned import Planner
from . import order
from .backlog import Backlog, Ids
from .cluster import Cluster
from .program import Program, load
from .program_races import ProgramRaceDetector
from .timeline import Timeline

MAX_STEPS = 1_000_000
MOST_PROGRAMS = 100_000
# The rounds in which all of a sample's programs poll in vain, before it takes in others.
_PATIENCE = 32
_ELEMENTS_PER_STEP = 256  # of global memory, which take about as long


class Options(NamedTuple):
    seed: int = 0
    max_steps: int = MAX_STEPS
    programs: int | None = None  # the size of a sample
    budget: int | None = None  # the work after which a sample is large enough, in steps
    zero_fill: bool = False  # whether a masked load with no `other` is taken to give zeros

    def check(self) -> None:
        if not isinstance(self.seed, (int, np.integer)):
            raise TypeError(f"seed must be an integer, not {self.seed!r}")
        for name, value in ("max_steps", self.max_steps), ("programs", 1 if self.programs is None else self.programs):
            if not isinstance(value, (int, np.integer)) or value < 1:
                raise ValueError(f"{name} must be a positive integer, not {value!r}")


def simulate(
    compiled: Any,
    grid: Sequence[int] | int,
    *args: Any,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    programs: int | None = None,
    zero_fill: bool = False,
    timeline: str | os.PathLike[str] | None = None,
) -> None:
    """Runs a compiled kernel on NumPy arrays or CPU tensors, in place, and checks its synchronisation.

    `compiled` is what `triton.compile` or a launch returns, and `args` are its run-time arguments. `seed` varies the
    order of warps and of programs. A program that has not ended after `max_steps` ops is an error. With `programs`,
    only a sample of so many runs, and the values are incomplete. With `zero_fill`, a masked load with no `other` gives
    zeros. `timeline` names a file for Perfetto, which gets the first program's work and waits even if the run fails.

    Raises `RaceError`, `DeadlockError`, `BoundsError`, `UndefinedValueError`, or their base `SimulationError` for any
    other fault; and `UnsupportedError` for what it cannot run.
    """
    launch = Launch(load(compiled), compiled, grid, args, Options(seed, max_steps, programs, zero_fill=zero_fill))
    if timeline is None:
        launch.run()
        return
    with Timeline(timeline) as recorder:
        launch.run(recorder)


class Launch:
    def __init__(self, program: Program, compiled: Any, grid: Any, args: Sequence[Any], options: Options) -> None:
        options.check()
        self.program: Program = program
        self.memory: GlobalMemory = GlobalMemory()
        planner = Planner(plan_of(compiled.metadata) or LaunchPlan(), _check_grid(grid), self.memory)
        self.arguments = bind(compiled, program.entry, args, self.memory, program.written_parameters, planner)
        self.grid: Ids = _check_grid(planner.grid)
        check_cluster_grid(self.grid, program.cluster_shape)
        self.seed, self.max_steps, self._options = int(options.seed), options.max_steps, options
        self.zero_fill: bool = options.zero_fill
        self.size: int = math.prod(self.grid)
        self.wanted = min(self.size, options.programs or self.size)
        if self.size > MOST_PROGRAMS and not (options.programs or options.budget):
            raise UnsupportedError(
                f"{program.name}: the grid has {self.size:,} programs, and the limit is {MOST_PROGRAMS:,}. Use smaller "
                "sizes, or check a sample with --programs N (in simulate, programs=N)."
            )
        self.races = ProgramRaceDetector(self.memory)
        self._is_sample = self.wanted < self.size or bool(options.budget)
        # Few SMs, so that even a small grid makes a persistent kernel's programs take several tiles each.
        self.num_sms: int = program.device.num_sms if self._is_sample else 1 + (self.seed + 1) % 3
        self._per_processor = programs_per_processor(compiled, program.device)
        self._resident = self._per_processor * program.device.num_sms // program.ctas
        if getattr(compiled.metadata, "launch_cooperative_grid", False) and self.size > self._resident:
            raise SimulationError(f"{program.name}: the cooperative launch would be refused. {self._describe_room()}")
        self.finished = self.steps = 0
        self._unstarted = self._order()
        self._backlog = Backlog(self._sample() if self._is_sample else self._unstarted, self.seed)
        self.on_progress: Callable[[], None] = lambda: None

    def run(self, timeline: Timeline | None = None) -> None:
        polling: deque[Cluster] = deque()
        with np.errstate(all="ignore"):
            self._start(self._backlog, polling, timeline)
            if self._is_sample:  # Its programs may wait for others.
                self._drain(polling, 0, _PATIENCE)
                self._start(itertools.takewhile(lambda _: polling, self._unstarted), polling, None)
            self._drain(polling, 0)
        if self.finished < self.size:
            self.assume_written()

    def assume_written(self) -> None:
        """For a launch that did not run in full."""
        for extent in self.memory.extents:
            if extent.may_change and extent.written is not None:
                extent.written[:] = True

    def _start(self, clusters: Iterable[Ids], polling: deque[Cluster], timeline: Timeline | None) -> None:
        room = max(1, self._resident // math.prod(self.program.cluster_shape))
        for ids in clusters:
            first = not self.finished and not polling
            track = timeline.track(self.program, ids) if timeline and first else None
            self._resume(Cluster(self, ids, track), polling)
            for _ in range(min(len(polling), 2)):
                self._resume(polling.popleft(), polling)
            self._drain(polling, room - 1)

    def _describe_room(self) -> str:
        return (
            f"The binary's registers and shared memory let {self._resident:,} of the {self.size:,} programs run at "
            f"once, {self._per_processor} on each of {self.program.device.num_sms} SMs."
        )

    def cancel(self, thief: Cluster) -> Ids | None:
        ids = self._backlog.cancel(thief.ids)
        self.finished += thief.size if ids else 0
        return ids

    def _drain(self, polling: deque[Cluster], left: int, patience: float = math.inf) -> None:
        """Gives the polling programs turns until only `left` of them remain, or so many rounds have changed nothing."""
        while (count := len(polling)) > left and patience:
            stores = self.memory.stores
            for _ in range(count):
                self._resume(polling.popleft(), polling)
            # While all poll in vain, one gets half the turns, so that the step limit comes soon in a large grid too.
            for _ in range(count):
                if len(polling) == count and self.memory.stores == stores:
                    self._resume(polling.pop(), polling)
            patience -= len(polling) == count and self.memory.stores == stores

    def _in_programs(self, clusters: Callable[[Ids, int], Iterator[Ids]], seed: int) -> Iterator[Ids]:
        x, y, z = self.program.cluster_shape
        counts = self.grid[0] // x, self.grid[1] // y, self.grid[2] // z
        return ((i * x, j * y, k * z) for i, j, k in clusters(counts, seed))

    def _order(self) -> Iterator[Ids]:
        """The clusters that no sample has taken."""
        self._taken: set[Ids] = set()
        clusters = self._in_programs(order.whole, 0 if self._is_sample else self.seed)
        return (ids for ids in clusters if ids not in self._taken)

    def _sample(self) -> Iterator[Ids]:
        count = -(-self.wanted // math.prod(self.program.cluster_shape))
        for ids in itertools.islice(self._in_programs(order.edges_first, self.seed), count):
            if len(self._taken) > 1 and self.steps + self.memory.accessed // _ELEMENTS_PER_STEP > (
                self._options.budget or math.inf
            ):
                return
            self._taken.add(ids)
            yield ids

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
