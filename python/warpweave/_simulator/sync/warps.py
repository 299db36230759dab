"""A warp, and its vector clock: what it knows to have happened."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..ir.module import Block, Op
from ..ir.syntax import Array

# A clock has two rows. SEEN is the happens-before relation; FENCED is the part of it that a proxy fence has covered.
SEEN, FENCED = 0, 1
# Column 0 is a rough time in cycles, for the timeline. It merges by maximum, like the others.
TIME = 0
# Then each warp has a column for its own instructions, one for the accesses that its lanes make each by itself, and one
# for each queue of work that finishes behind its back.
COLUMNS_PER_WARP = 8

MEMORY_LATENCY = 600  # cycles

Loops = tuple[tuple[Block, int], ...]
# What a warp does for one op. One that may block is a generator, and yields a description of what it waits for.
Action = Callable[["Warp"], "Iterator[Callable[[], str]] | None"]


class Site(NamedTuple):
    """One execution of an op."""

    op: Op
    loops: Loops  # the enclosing loops, outermost first, each with its iteration
    cta: int | None = None  # its rank, in a cluster of several

    def __str__(self) -> str:
        text = f"at {self.op.location}"
        if self.loops:
            text += f", iteration {'.'.join(str(count) for _, count in self.loops)}"
        return text if self.cta is None else f"{text}, in CTA {self.cta} of the cluster"

    def explain(self, what: str) -> str:
        """Two lines of a report: who does what and where, then the source."""
        code = self.op.location.code
        return f"\n  {what} {self}" + (f"\n      {code}" if code else "")


def name_warps(ids: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for id_ in (ids := sorted(set(ids))):
        if runs and runs[-1][-1] == id_ - 1:
            runs[-1].append(id_)
        else:
            runs.append([id_])
    return "warp" + "s" * (len(ids) > 1) + " " + ", ".join(f"{r[0]}-{r[-1]}" if r[1:] else str(r[0]) for r in runs)


class Queue:
    """Asynchronous work of one warp that a wait retires in the order of issue."""

    def __init__(self, column: int) -> None:
        self.column = column
        self.issued = 0
        self.done_at = 0  # the time when the newest piece ends
        self._groups: deque[tuple[int, int]] = deque(maxlen=256)  # no wait can leave more in flight

    def commit(self) -> None:
        self._groups.append((self.issued, self.done_at))

    def wait(self, clock: Array, pending: int) -> None:
        while len(self._groups) > pending:
            self.retire(clock, *self._groups.popleft())

    def drain(self, clock: Array) -> None:
        self.retire(clock, self.issued)

    def retire(self, clock: Array, upto: int, time: int = 0) -> None:
        clock[SEEN, self.column] = max(clock[SEEN, self.column], upto)
        clock[SEEN, TIME] = max(clock[SEEN, TIME], time)


class Warp:
    def __init__(self, id_: int, columns: int, first_column: int) -> None:
        self.id = id_
        self.rank = id_  # within its partition
        self.clock: Array = np.zeros((2, columns), np.int64)
        self.column = first_column + id_ * COLUMNS_PER_WARP
        self.copies = Queue(self.column + 1)  # cp.async, and AMD's copies to LDS
        self.stores = Queue(self.column + 2)  # TMA stores
        self.lds = Queue(self.column + 3)  # AMD's LDS reads and writes
        self.mmas = Queue(self.column + 4)  # its tcgen05 MMAs, or in a warp group's first warp that group's wgmmas
        self.lane_column = self.column + 5
        self.tensor_loads, self.tensor_stores = Queue(self.column + 6), Queue(self.column + 7)
        self._lanes_met = 0
        # The bytes of scratch memory that its lanes have read since they last met, and where they did so.
        self.scratch_reads: dict[int, Site] = {}
        self.actions: deque[tuple[Site, str, Action]] = deque()
        self.suspended: Iterator[Callable[[], str]] | None = None
        self.waits_for: Callable[[], str] | None = None
        # Explains its last wait on an mbarrier, if a given warp had no part in that phase.
        self.explain_wait: Callable[[int], str] = lambda _: ""
        self._ticks = 0

    @property
    def time(self) -> int:
        return int(self.clock[SEEN, TIME])

    def tick(self) -> int:
        """Numbers a new event of this warp."""
        self._ticks += 1
        self.clock[SEEN, self.column] = self._ticks
        return self._ticks

    def tick_lanes(self) -> int:
        """Numbers a new access of its lanes."""
        self.clock[SEEN, self.lane_column] += 1
        return int(self.clock[SEEN, self.lane_column])

    def join_lanes(self) -> None:
        self._lanes_met = int(self.clock[SEEN, self.lane_column])
        self.scratch_reads.clear()

    def clock_of_one_lane(self) -> Array:
        """A lane can speak for the others only as far as they have met."""
        clock = self.clock.copy()
        clock[:, self.lane_column] = np.minimum(clock[:, self.lane_column], self._lanes_met)
        return clock

    def acquire(self, clock: Array) -> None:
        np.maximum(self.clock, clock, out=self.clock)

    def fence(self) -> None:
        self.clock[FENCED] = self.clock[SEEN]

    def spend(self, cycles: int) -> None:
        self.clock[SEEN, TIME] += cycles
