"""Hardware barriers and mbarriers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..errors import DeadlockError, RaceError, SimulationError
from ..ir.syntax import Array
from .warps import SEEN, TIME, Queue, Site, Warp, name_warps

Waiting = Iterator[Callable[[], str]]


class _Meeting:
    def __init__(self, size: int, clock: Array) -> None:
        self.size = size
        self.clock = clock.copy()
        self.warps: list[int] = []
        self.over = False


class NamedBarrier:
    """Counts the warps that arrive, whichever instruction they come from."""

    def __init__(self, id_: int) -> None:
        self._id = id_
        self._meeting: _Meeting | None = None
        self._excused = 0

    def arrive(self, warp: Warp, site: Site, size: int) -> _Meeting:
        meeting = self._meeting = self._meeting or _Meeting(size, warp.clock)
        if size != meeting.size:
            raise RaceError(
                f"barrier {self._id} is in use for {meeting.size} warps by {name_warps(meeting.warps)}"
                + site.explain(f"warp {warp.id} uses it for {size} warps")
            )
        warp.join_lanes()
        np.maximum(meeting.clock, warp.clock, out=meeting.clock)
        meeting.warps.append(warp.id)
        self._close_if_full()
        return meeting

    def sync(self, warp: Warp, site: Site, size: int) -> Waiting:
        meeting = self.arrive(warp, site, size)

        def reason() -> str:
            return f"for barrier {self._id}, which needs {size} warps and has only {name_warps(meeting.warps)},"

        while not meeting.over:
            yield reason
        warp.acquire(meeting.clock)

    def excuse(self) -> None:
        """Stops waiting for one warp, which has ended."""
        self._excused += 1
        self._close_if_full()

    def _close_if_full(self) -> None:
        if self._meeting and len(self._meeting.warps) + self._excused >= self._meeting.size:
            self._meeting.over = True
            self._meeting = None


class _Event(NamedTuple):
    site: Site
    warp: int
    column: int
    stamp: int

    def precedes(self, clock: Array) -> bool:
        return bool(clock[SEEN, self.column] >= self.stamp)


class _Phase:
    def __init__(self, columns: int) -> None:
        self.clock: Array = np.zeros((2, columns), np.int64)
        # The newest of each column is enough, and keeps a phase small however long it lasts.
        self.signals: dict[int, _Event] = {}
        self.waits: dict[int, _Event] = {}
        self.expected = self.delivered = 0  # bytes
        self.expect: Site | None = None

    def unknown_to(self, clock: Array) -> _Event | None:
        """A signal that this phase needed, and that may be yet to come for a warp with `clock`."""
        return next((event for event in self.signals.values() if not event.precedes(clock)), None)


class MBarrier:
    """An mbarrier, which also checks that each signal and each wait meets the same phase in every order of warps."""

    def __init__(self, name: str, count: int, site: Site, column: int, columns: int, stamp: int) -> None:
        self.name, self.count, self._site = name, count, site
        # Copies that complete on this mbarrier share a column. The stamp goes on from any earlier one at the address.
        self.column, self._first_stamp = column, stamp + 1
        self.completed = 0
        self._arrivals = count
        self._older, self._last, self._open = _Phase(columns), _Phase(columns), _Phase(columns)

    @property
    def stamp(self) -> int:
        """The stamp of the copies that complete in the open phase."""
        return self._first_stamp + self.completed

    def arrive(self, warp: Warp, site: Site, count: int, expect: int = 0, clock: Array | None = None) -> None:
        """`clock` is for an arrival that knows more than the warp, by coming later, or less, by being one lane's."""
        event = _Event(site, warp.id, warp.column, warp.tick())
        if clock is not None:
            clock[SEEN, warp.column] = event.stamp
        self._count(event, warp.clock if clock is None else clock, count, expect)

    def arrive_later(self, warp: Warp, site: Site, queue: Queue, clock: Array) -> None:
        """The newest piece of `queue` is an arrival. The warp's own progress does not show that it has happened."""
        self._count(_Event(site, warp.id, queue.column, queue.issued), clock, 1, 0)

    def _count(self, event: _Event, clock: Array, count: int, expect: int) -> None:
        self._signal(event, clock)
        if count > self._arrivals:
            raise SimulationError(
                f"{self.name} gets more arrivals than its count of {self.count} in phase {self.completed}"
                + event.site.explain(f"warp {event.warp} arrives {count} times, with {self._arrivals} to go,")
                + self.explain_counts()
            )
        self._arrivals -= count
        if expect:
            self._open.expected += expect
            self._open.expect = event.site
        self._complete_if_due(event)

    def deliver(self, warp: Warp, site: Site, size: int, time: int) -> None:
        """`size` bytes of a copy land, at `time`."""
        event = _Event(site, warp.id, self.column, self.stamp)
        self._signal(event, warp.clock)
        self._open.clock[SEEN, self.column] = self.stamp
        self._open.clock[SEEN, TIME] = max(self._open.clock[SEEN, TIME], time)
        self._open.delivered += size
        self._complete_if_due(event)

    def wait(self, warp: Warp, site: Site, parity: int) -> Waiting:
        def reason() -> str:
            phase, faults = self._open, [f"lacks {self._arrivals} of {self.count} arrivals"] * bool(self._arrivals)
            if phase.expected != phase.delivered:
                where = f" at {phase.expect.op.location}" if phase.expect else ""
                faults.append(f"expects {phase.expected} bytes{where} and has got {phase.delivered}")
            return f"for parity {parity} of {self.name}, whose phase {self.completed} {' and '.join(faults)},"

        while self.completed % 2 == parity:
            yield reason
        if signal := self._older.unknown_to(warp.clock):
            raise RaceError(
                f"a wait on {self.name} can pass too early: it sees only a parity, and may come before phase "
                f"{self.completed - 2} is over"
                + site.explain(f"warp {warp.id} waits for phase {self.completed - 1}")
                + signal.site.explain(f"warp {signal.warp} signals phase {self.completed - 2}")
                + self.explain_counts()
            )
        warp.acquire(self._last.clock)
        warp.explain_wait = functools.partial(self._explain_wait, site, self._last)
        self._last.waits[warp.id] = _Event(site, warp.id, warp.column, warp.tick())

    def _explain_wait(self, site: Site, phase: _Phase, absent: int) -> str:
        signallers = {event.warp for event in phase.signals.values()}
        if absent in signallers or not signallers:
            return ""
        return (
            f"\n  Its last wait, {site}, was on {self.name}. "
            f"The count of that is {self.count}, and {name_warps(signallers)} met it without warp {absent}."
        )

    def explain_counts(self) -> str:
        """Too low a count ends a phase early, and that shows only later."""
        text = self._site.explain(f"a phase takes {self.count} arrival{'s' * (self.count > 1)}, as set")
        if self._last.expect:
            text += self._last.expect.explain(f"phase {self.completed - 1} expected {self._last.expected} bytes")
        return text

    def _signal(self, event: _Event, clock: Array) -> None:
        if signal := self._last.unknown_to(clock):
            raise RaceError(
                f"a signal to {self.name} can count towards the wrong phase: nothing orders these two"
                + signal.site.explain(f"warp {signal.warp} signals phase {self.completed - 1}")
                + event.site.explain(f"warp {event.warp} signals phase {self.completed}")
                + self.explain_counts()
            )
        np.maximum(self._open.clock, clock, out=self._open.clock)
        self._open.signals[event.column] = event

    def _complete_if_due(self, event: _Event) -> None:
        if self._arrivals or self._open.expected != self._open.delivered:
            return
        if late := [wait for wait in self._last.waits.values() if not wait.precedes(self._open.clock)]:
            awaited = f"phase {self.completed - 1}" if self.completed else "parity 1 of the fresh mbarrier"
            raise DeadlockError(
                f"missed phase on {self.name}: it can flip again before a waiter looks, who then waits for ever"
                + late[0].site.explain(f"the wait of {name_warps(wait.warp for wait in late)} for {awaited} is")
                + event.site.explain(f"warp {event.warp} completes phase {self.completed}, with no sign of that wait,")
                + self.explain_counts()
            )
        self.completed += 1
        self._arrivals = self.count
        self._older, self._last, self._open = self._last, self._open, _Phase(self._open.clock.shape[1])
