"""Finds races in global memory among the warps of one program.

Two accesses race if one writes and nothing orders them. Kernels write one value twice, so a write
counts against earlier accesses only where it changes memory. Atomics do not race with each other, and volatile loads
are exempt.
"""

from __future__ import annotations

import functools
from collections import deque
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import RaceError
from ..ir.syntax import Array, Type
from ..memory.global_memory import ADDRESS_MASK
from ..sync.races import Kind
from ..sync.warps import SEEN, Warp
from .program_races import Conflicts, Trace

if TYPE_CHECKING:
    from .partition import Partition

# Of the reads, and of the writes, that some warp does not know to be over. A bound keeps time and memory flat.
_REMEMBERED = 32


class GlobalAccess:
    """One execution of an op. `layout` says which warp has which pointer; without one, the first warp has all.

    `changed` masks the elements to which a write gave another value.
    """

    def __init__(
        self,
        partition: Partition,
        kind: Kind,
        pointers: Any,
        mask: Any,
        size: int,
        layout: Type | None,
        changed: Any = None,
    ) -> None:
        self.partition, self.site, self.kind, self.size = partition, partition.site(), kind, size
        self.changes = None if changed is None else GlobalAccess(partition, kind, pointers, changed, size, layout)
        self._pointers, self._mask = np.asarray(pointers), mask
        self._distribution = partition.program.distributions.get(layout) if layout else None
        self.warps = len(partition.warps) if self._distribution else 1
        self.ends: dict[Warp, tuple[int, int]] = {}  # the column and stamp that show each warp's part to be over
        self._parts: dict[Warp, Array] = {}
        self._meets: dict[int, bool] = {}
        self.serial = next(partition.cta.stamps)
        # Between programs.
        self.trace: Trace | None = None
        self.conflicts: Conflicts = {}

    def _active(self, elements: Any = ...) -> Array:
        chosen = self._pointers.ravel()[elements]
        if self._mask is not None:
            chosen = chosen[np.broadcast_to(self._mask, self._pointers.shape).ravel()[elements]]
        addresses: Array = chosen & ADDRESS_MASK
        return addresses

    @functools.cached_property
    def bounds(self) -> tuple[int, int]:
        active = self._active()
        return (int(active.min()), int(active.max()) + self.size) if active.size else (0, 0)

    @functools.cached_property
    def _sorted(self) -> Array:
        return np.sort(self._active())

    def _part(self, warp: Warp) -> Array:
        if warp not in self._parts:
            rank, spread = self.partition.warps.index(warp), self._distribution
            elements = ... if spread is None else slice(0) if spread.is_replica(rank) else spread.elements()[rank]
            self._parts[warp] = np.sort(self._active(elements))
        return self._parts[warp]

    def repeats(self, other: GlobalAccess) -> bool:
        """Whether this stands for `other` from now on."""
        return (
            self.site.op is other.site.op
            and self.bounds == other.bounds
            and np.array_equal(self._active(), other._active())
        )

    def is_near(self, other: GlobalAccess) -> bool:
        return self.bounds[0] < other.bounds[1] and other.bounds[0] < self.bounds[1]

    def common_address(self, warp: Warp, other: GlobalAccess, other_warp: Warp) -> int | None:
        if other.serial not in self._meets:
            self._meets[other.serial] = _common(self._sorted, self.size, other._sorted, other.size) is not None
        if not self._meets[other.serial]:
            return None
        return _common(self._part(warp), self.size, other._part(other_warp), other.size)


def _common(first: Array, first_size: int, second: Array, second_size: int) -> int | None:
    """The address of an element of `first` that overlaps one of `second`. Both are sorted."""
    hits = first[np.searchsorted(second, first + first_size) > np.searchsorted(second, first - second_size + 1)]
    return int(hits[0]) if hits.size else None


class GlobalRaceDetector:
    def __init__(self, warps: list[Warp]) -> None:
        self._warps = warps
        self._reads: deque[GlobalAccess] = deque(maxlen=_REMEMBERED)
        self._writes: deque[GlobalAccess] = deque(maxlen=_REMEMBERED)

    def record(self, warp: Warp, access: GlobalAccess, column: int, stamp: int) -> None:
        """`warp` starts its part of `access`, which is over for any clock that has reached `stamp` in `column`."""
        if trace := access.trace:
            part = warp.rank if access.warps > 1 else 0
            access.partition.cta.launch.races.check(trace, warp, access.conflicts.get(part, []), access.size)
            trace.ends[part : part + 1] = warp.id, column, stamp
        if access.site.op.is_intended:
            return
        for earlier in (*self._writes, *self._reads) if access.kind.writes else self._writes:
            if earlier is access or (earlier.kind.is_atomic and access.kind.is_atomic):
                continue
            # A copy, or another partition, may read at any time.
            is_late = not earlier.kind.writes and (earlier.kind.completion or earlier.partition is not access.partition)
            if earlier.changes and access.changes and earlier.serial > access.serial:
                _check(earlier, earlier.changes, access, warp)
            else:
                _check(earlier, earlier, access if is_late else access.changes or access, warp)
        if not access.ends:
            self._remember(access)
        access.ends[warp] = column, stamp

    def _remember(self, access: GlobalAccess) -> None:
        history = self._writes if access.kind.writes else self._reads
        while history and self._is_known_to_all(history[0]):
            history.popleft()
        if access.kind.writes and (repeated := next(filter(access.repeats, history), None)):
            history.remove(repeated)
        history.append(access)

    def _is_known_to_all(self, access: GlobalAccess) -> bool:
        """A partition that is not running will start from what the default warps know."""
        if len(access.ends) < access.warps:
            return False
        columns, stamps = map(list, zip(*access.ends.values(), strict=True))
        partitions = access.partition.cta.partitions
        return all((warp.clock[SEEN, columns] >= stamps).all() for partition in partitions for warp in partition.warps)


def _check(earlier: GlobalAccess, part: GlobalAccess, access: GlobalAccess, warp: Warp) -> None:
    """`part` has the elements of `earlier` that count."""
    if not access.is_near(part):
        return
    for other, (column, stamp) in earlier.ends.items():
        if warp.clock[SEEN, column] >= stamp or (address := access.common_address(warp, part, other)) is None:
            continue
        needs = earlier.kind.completion
        raise RaceError(
            f"race on {access.partition.cta.memory.name_element(address, access.size)}, in global memory"
            + earlier.site.explain(f"warp {other.id} {earlier.kind.verb}")
            + access.site.explain(f"warp {warp.id} {access.kind.verb}")
            + (
                f"\n  Warp {warp.id} cannot know that the first is over. That takes {needs}."
                if needs
                else "\n  No barrier (tl.debug_barrier) or mbarrier orders them."
            )
        )
