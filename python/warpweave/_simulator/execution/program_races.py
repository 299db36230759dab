"""Finds races in global memory between the programs of a launch.

For each element it keeps the last write that changed it, and of reads, writes and atomics each the last and the last by
another program than that one's. A write that changes nothing races only with a later one that does. An atomic that
changes nothing is a poll, and like a volatile load it races with nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import RaceError
from ..ir.syntax import Array
from ..memory.extents import Extent
from ..memory.global_memory import GlobalMemory, Located
from ..memory.shadow import Shadow, overlapping
from ..sync.races import Kind
from ..sync.releases import Graph, History
from ..sync.warps import SEEN, Site, Warp

# The shadow's tables. Those of `_OLDER` have the last by another program.
_CHANGE, _WRITE, _READ, _ATOMIC, _RELEASE = "change", "write", "read", "atomic", "release"
_OLDER = {name: f"older {name}" for name in (_WRITE, _READ, _ATOMIC)}
_MOST_WARPS = 128


class Actor(NamedTuple):
    """A CTA, as others remember it."""

    number: int
    ids: tuple[int, int, int]
    history: History


class Trace:
    """What is remembered of one access. Each warp's part has a number, from `first` on."""

    __slots__ = ("actor", "ends", "first", "kind", "site", "time")

    def __init__(self, actor: Actor, site: Site, kind: Kind, first: int, warps: int, time: int) -> None:
        self.actor, self.site, self.kind, self.first, self.time = actor, site, kind, first, time
        # The warp's id, and the column and stamp that show its part to be over.
        self.ends = np.full((warps, 3), (0, 0, np.iinfo(np.int32).max), np.int32)


# By a warp's part of an access: earlier parts of other programs' that it conflicts with, and an address of each.
Conflicts = dict[int, list[tuple[int, int]]]


class ProgramRaceDetector:
    def __init__(self, memory: GlobalMemory) -> None:
        self.graph, self._memory = Graph(), memory
        self._shadows: dict[Extent, Shadow] = {}
        for group in overlapping([*memory.extents, *(extent.whole for extent in memory.extents if extent.whole)]):
            self._shadows.update(dict.fromkeys(group, Shadow(group)))
            may_change = any(extent.may_change for extent in group)
            for extent in group:
                extent.may_change = may_change
        # By a part's number, its access and its actor's number. Part 0 stands for none.
        self._traces: list[Any] = [None]
        self._actors = np.zeros(1024, np.int32)

    def _cells(self, located: Located, only: Array | None = None) -> Iterator[tuple[Shadow, Array, Any]]:
        """Each shadow that the access meets, its cells there, and which of the active elements those are."""
        for part in located.parts:
            if not (part.extent.may_change or part.extent.was_written):
                continue
            if part.extent not in self._shadows:
                self._shadows[part.extent] = Shadow([part.extent])
            shadow, which, indices = self._shadows[part.extent], part.which, part.indices
            if only is not None and not (kept := only[which]).all():
                which, indices = np.arange(located.length)[which][kept], indices[kept]
            cells = shadow.cells(part.first, indices, located.size)
            if len(cells) > len(indices):
                which = np.arange(located.length)[which].repeat(len(cells) // len(indices))
            yield shadow, cells, which

    def record(
        self, actor: Actor, site: Site, kind: Kind, located: Located, owners: Array | None, changed: Array | None
    ) -> tuple[Trace | None, Conflicts]:
        """`owners` has the warp of each element, and `changed` says to which active ones a write gave another value."""
        trace, conflicts = None, defaultdict(list)
        if site.op.is_intended:
            return None, {}
        for shadow, cells, which in self._cells(located, changed if kind.is_atomic else None):
            if not cells.size:
                continue
            ranks = np.zeros(len(cells), np.int32) if owners is None else located.select(owners)[which]
            trace = trace or self._new_trace(actor, site, kind, 1 if owners is None else int(owners.max()) + 1)
            self._actors[0] = actor.number
            changes = np.True_ if changed is None else changed[which]
            for earlier, where in self._conflicting(shadow, cells, kind, changes):
                pairs, firsts = np.unique(earlier[where] * np.int64(_MOST_WARPS) + ranks[where], return_index=True)
                for pair, cell in zip(pairs.tolist(), cells[where][firsts].tolist(), strict=True):
                    conflicts[pair % _MOST_WARPS].append((pair // _MOST_WARPS, shadow.address(cell)))
            self._remember(shadow, cells, kind, ranks + trace.first, changes)
        return trace, conflicts

    def _new_trace(self, actor: Actor, site: Site, kind: Kind, warps: int) -> Trace:
        trace = Trace(actor, site, kind, len(self._traces), warps, len(self.graph.events))
        self._traces += [trace] * warps
        if len(self._traces) > len(self._actors):
            self._actors = np.resize(self._actors, 2 * len(self._traces))
        self._actors[trace.first : len(self._traces)] = actor.number
        return trace

    def _is_foreign(self, parts: Array) -> Any:
        return self._actors.take(parts) != self._actors[0]

    def _conflicting(self, shadow: Shadow, cells: Array, kind: Kind, changes: Any) -> Iterator[tuple[Array, Array]]:
        """The earlier parts that each table has for those cells, and where they conflict."""

        def earlier(name: str) -> Array | None:
            parts = shadow.tables[name].take(cells) if name in shadow.tables else None
            return parts if parts is not None and parts.any() else None

        def are_own(*names: str) -> Any:
            found = (parts for name in names if (parts := earlier(name)) is not None)
            return np.any([(parts != 0) & ~self._is_foreign(parts) for parts in found], axis=0)

        names = [_CHANGE]
        if kind.writes:
            names += [_WRITE, _OLDER[_WRITE], _READ, _OLDER[_READ]]
        if not kind.is_atomic:
            names += [_ATOMIC, _OLDER[_ATOMIC]]
        for name in names:
            if (parts := earlier(name)) is None or not (where := self._is_foreign(parts) & changes).any():
                continue
            if name.endswith(_ATOMIC):  # A program's own atomic follows all earlier ones on its element.
                where &= ~are_own(_ATOMIC)
            elif not kind.writes:  # It reads what it has itself written, with the same value.
                where &= ~are_own(_WRITE, _OLDER[_WRITE])
            if where.any():
                yield parts, where

    def _remember(self, shadow: Shadow, cells: Array, kind: Kind, parts: Array, changes: Any) -> None:
        name = _ATOMIC if kind.is_atomic else _WRITE if kind.writes else _READ
        table = shadow.table(name)
        if (last := table.take(cells)).any() and (foreign := self._is_foreign(last)).any():
            shadow.table(_OLDER[name])[cells[foreign]] = last[foreign]
        table[cells] = parts
        if name != _WRITE:
            return
        if not changes.all():
            cells, parts = cells[changes], parts[changes]
        shadow.table(_CHANGE)[cells] = parts
        # What came before is ordered ahead of this write, or is being reported.
        for name in _READ, _OLDER[_READ], _ATOMIC, _OLDER[_ATOMIC], _OLDER[_WRITE], _RELEASE:
            if name in shadow.tables:
                shadow.tables[name][cells] = 0

    def releases_at(self, located: Located) -> list[int]:
        """The releases whose values an atomic reads."""
        found = [
            shadow.tables[_RELEASE].take(cells)
            for shadow, cells, _ in self._cells(located)
            if _RELEASE in shadow.tables
        ]
        numbers = {int(n) for each in found for n in (np.unique(each) if np.ptp(each) else each[:1])}
        return sorted(numbers - {0})

    def set_release(self, located: Located, number: int, only: Array | None) -> None:
        for shadow, cells, _ in self._cells(located, only):
            if number or _RELEASE in shadow.tables:
                shadow.table(_RELEASE)[cells] = number

    def check(self, trace: Trace, warp: Warp, conflicts: list[tuple[int, int]], size: int) -> None:
        """Each of the earlier parts has to happen before `warp` starts its own."""
        for part, address in conflicts:
            earlier = self._traces[part]
            other, column, stamp = earlier.ends[part - earlier.first].tolist()
            question = earlier.actor.history, earlier.time, column, stamp
            if not trace.actor.history.knows(warp.clock[SEEN], *question):
                raise RaceError(
                    f"race between programs on {self._memory.name_element(address, size)}, in global memory"
                    + earlier.site.explain(f"warp {other} of program {earlier.actor.ids} {earlier.kind.verb}")
                    + trace.site.explain(f"warp {warp.id} of program {trace.actor.ids} {trace.kind.verb}")
                    + _advice(earlier, other, trace, warp, question)
                )


def _advice(earlier: Trace, other: int, later: Trace, warp: Warp, question: tuple[History, int, int, int]) -> str:
    history, time, column, stamp = question
    if later.actor.history.knows(None, *question):
        return f"\n  Another warp has acquired, but no barrier (tl.debug_barrier) makes warp {warp.id} wait for that."
    releases = list(history.releases_since(time))
    if releases and releases[0].site and not any(e.clock is not None and e.clock[column] >= stamp for e in releases):
        return releases[0].site.explain(f"program {earlier.actor.ids} releases") + (
            f"\n  That does not wait for warp {other}. It takes "
            f"{earlier.kind.completion or 'a barrier (tl.debug_barrier)'} ahead of the release."
        )
    text = (
        "\n  To order two programs takes an atomic that releases after the first access, "
        "and one that acquires before the second."
    )
    if weak := (later.actor.history if releases else history).weak:
        text += weak[0].explain(f"This access {weak[1].weakness},")
    return text
