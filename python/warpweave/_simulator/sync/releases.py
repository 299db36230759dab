"""Happens-before between programs, as a graph of the releases and acquires of their atomics.

A vector clock over all programs would grow with the square of the grid. So the graph is searched instead, newest event
first, and only when two programs have accessed one element.
"""

from __future__ import annotations

import bisect
import heapq
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..ir.syntax import Array
from .warps import SEEN, Site, Warp

_SHORT_CUTS = 4
_REMEMBERED_SEARCHES = 16


class Order(NamedTuple):
    """The semantics and the scope of an atomic."""

    acquires: bool = False
    releases: bool = False
    spans_programs: bool = True

    @property
    def weakness(self) -> str:
        if not self.spans_programs:
            return 'has the scope "cta", and so orders nothing between programs'
        lacking = ["acquires"] * (not self.acquires) + ["releases"] * (not self.releases)
        if len(lacking) == 1:
            return f"only {'releases' if self.releases else 'acquires'}"
        return "is relaxed or volatile, and so neither releases nor acquires" if lacking else ""


class Event(NamedTuple):
    """A release, or with no `history` an acquire. All that precedes its parents precedes it."""

    number: int
    parents: tuple[int, ...]
    # The first event of a line in which each is a parent of the next, as with the updates of one counter.
    line: int
    history: History | None = None
    clock: Array | None = None  # what the releasing warps know of their own cluster
    site: Site | None = None


class Graph:
    def __init__(self) -> None:
        self.events = [Event(0, (), 0)]  # 0 stands for none
        self._tips: dict[int, int] = {}

    def add(self, parents: Iterable[int], follows: int, *release: object) -> Event:
        number, line = len(self.events), self.events[follows].line
        if not follows or self._tips[line] != follows:
            line = number
        self._tips[line] = number
        self.events.append(Event(number, tuple(filter(None, parents)), line, *release))  # type: ignore[arg-type]
        return self.events[-1]


class _Search:
    """Goes back from some events, no further than a question needs."""

    def __init__(self, graph: Graph, start: Iterable[int]) -> None:
        self._events = graph.events
        self._frontier: list[int] = []
        self._seen: set[int] = set()
        self._lines: dict[int, int] = {}
        self._clocks: dict[History, Array] = {}
        self._reach(start)

    def _reach(self, numbers: Iterable[int]) -> None:
        for number in set(numbers) - self._seen:
            event = self._events[number]
            self._seen.add(number)
            heapq.heappush(self._frontier, -number)
            self._lines[event.line] = max(number, self._lines.get(event.line, 0))
            if event.history and event.clock is not None:
                self._clocks[event.history] = np.maximum(self._clocks.get(event.history, 0), event.clock)

    def finds(self, history: History, column: int, stamp: int, releases: list[Event]) -> bool:
        """`releases` are the first of those by `history` that tell of the stamp."""
        while releases:
            if any(self._lines.get(release.line, 0) >= release.number for release in releases):
                return True
            if history in self._clocks and self._clocks[history][column] >= stamp:
                return True
            if not self._frontier or -self._frontier[0] <= releases[0].number:
                break
            self._reach(self._events[-heapq.heappop(self._frontier)].parents)
        return False


class History:
    """What one cluster has released and acquired. It outlives the cluster."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._releases: list[int] = []
        # By a warp's column, the stamp and the event of each of its acquires.
        self._acquires: dict[int, list[tuple[int, int]]] = {}
        self._searches: dict[tuple[int, ...], _Search] = {}
        # A fence makes an acquire of the relaxed reads before it, and a release of the relaxed writes after it.
        self._observed: dict[int, set[int]] = {}
        self._fenced: dict[int, Array] = {}
        self.weak: tuple[Site, Order] | None = None  # its last atomic that lacked something, for a report

    def end(self) -> None:
        for state in self._acquires, self._searches, self._observed, self._fenced:
            state.clear()

    def _known(self, seen: Array | None) -> tuple[int, ...]:
        """The last acquire of each warp that a clock knows of; with no clock, the last of all."""
        found = []
        for column, acquires in self._acquires.items():
            count = len(acquires) if seen is None else bisect.bisect_left(acquires, (seen[column] + 1,))
            found += [acquires[count - 1][1]] if count else []
        return tuple(found)

    def release(self, warps: Sequence[Warp], site: Site, order: Order, previous: Sequence[int]) -> Event | None:
        """An update of elements whose last releases were `previous`. None if it adds nothing to those."""
        if order.releases:
            clocks = [warp.clock[SEEN] for warp in warps]
        else:
            clocks = [self._fenced[warp.column] for warp in warps if warp.column in self._fenced]
        if not clocks or not order.spans_programs:
            return None
        clock = np.max(clocks, axis=0)
        event = self._graph.add((*previous, *self._known(clock)), max(previous, default=0), self, clock, site)
        self._releases.append(event.number)
        return event

    def observe(self, warp: Warp, order: Order, releases: Sequence[int]) -> None:
        """`warp` reads what those releases wrote."""
        if not order.spans_programs or not releases:
            return
        if not order.acquires:
            self._observed.setdefault(warp.column, set()).update(releases)
            return
        acquires = self._acquires.setdefault(warp.column, [])
        last = acquires[-1][1] if acquires else 0
        if not set(releases) <= set(self._graph.events[last].parents):
            acquires.append((warp.tick(), self._graph.add((last, *releases), last).number))

    def fence(self, warp: Warp) -> None:
        self.observe(warp, Order(acquires=True), list(self._observed.pop(warp.column, ())))
        self._fenced[warp.column] = warp.clock[SEEN].copy()

    def releases_since(self, time: int) -> Iterable[Event]:
        first = bisect.bisect_left(self._releases, time)
        return (self._graph.events[self._releases[at]] for at in range(first, len(self._releases)))

    def knows(self, seen: Array | None, other: History, time: int, column: int, stamp: int) -> bool:
        """Whether a clock of this cluster follows what `other` did at `time`. With None, whether any warp's does."""
        if other is self and seen is not None and seen[column] >= stamp:
            return True
        if (start := self._known(seen)) not in self._searches:
            if len(self._searches) == _REMEMBERED_SEARCHES:
                self._searches.clear()
            self._searches[start] = _Search(self._graph, start)
        telling = (e for e in other.releases_since(time) if e.clock is not None and e.clock[column] >= stamp)
        return self._searches[start].finds(other, column, stamp, list(itertools.islice(telling, _SHORT_CUTS)))
