"""Finds conflicting accesses to shared memory that happens-before does not order."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..errors import RaceError
from ..ir.module import Op
from ..ir.syntax import Array
from .warps import FENCED, SEEN, Site, Warp


def byte_mask(addresses: Array, size: int) -> int:
    """An integer with a bit set for each byte of the `size`-byte elements at `addresses`."""
    if not addresses.size:
        return 0
    low = int(addresses.min())
    bits = np.zeros(int(addresses.max()) - low + size, np.bool_)
    bits[(addresses - low).reshape(-1, 1) + np.arange(size)] = True
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little") << low


class Footprint:
    """A set of bytes. A kernel uses the same few on every trip, so their overlaps are found once."""

    def __init__(self, mask: int) -> None:
        self.mask, self.size = mask, mask.bit_count()
        self.start, self.stop = (mask & -mask).bit_length() - 1, mask.bit_length()
        self.overlaps: list[Footprint] = []


class Footprints:
    def __init__(self) -> None:
        self._known: dict[int, Footprint] = {}

    def of(self, mask: int) -> Footprint:
        if mask not in self._known:
            new = self._known[mask] = Footprint(mask)
            for other in self._known.values():
                if other.start < new.stop and new.start < other.stop and other.mask & mask:
                    new.overlaps.append(other)
                    if other is not new:
                        other.overlaps.append(new)
        return self._known[mask]


class Proxy(enum.Enum):
    GENERIC = enum.auto()
    ASYNC = enum.auto()  # wgmma and TMA, which see generic accesses only through a proxy fence
    MBARRIER = enum.auto()
    CAPTURES = enum.auto()  # written and read back between barriers of all warps, after which Triton puts no fence


class Kind(NamedTuple):
    """A way to access shared memory."""

    verb: str
    writes: bool
    proxy: Proxy = Proxy.GENERIC
    completion: str = ""  # for an asynchronous one, what must show it to be over
    is_atomic: bool = False


READ, WRITE = Kind("reads it", writes=False), Kind("writes it", writes=True)


class Access(NamedTuple):
    kind: Kind
    site: Site
    warp: int
    buffer: Op  # the op that allocated the bytes
    # It is over for any warp whose clock has reached `stamp` in `column`.
    column: int
    stamp: int


def name_buffer(op: Op) -> str:
    if "tcgen05.alloc" in op.attrs.get("asm_string", ""):
        return f"the tensor memory allocated at {op.location}"
    if op.name not in ("ttg.local_alloc", "ttng.tmem_alloc", "builtin.unrealized_conversion_cast"):
        return f"the scratch memory of {op.name} at {op.location}"
    name = f"buffer '{op.location.name}'" if op.location.name else "the buffer"
    return f"{name} allocated at {op.location}"


def _name_bytes(common: Footprint) -> str:
    return f"bytes {common.start}-{common.stop - 1} of shared memory"


class RaceDetector:
    """Keeps each column's last read and write of each footprint, so its size does not grow with time."""

    def __init__(self, name_place: Callable[[Footprint], str] = _name_bytes) -> None:
        self._name_place = name_place
        self._warps: dict[int, Warp] = {}
        self._reads: dict[Footprint, dict[int, tuple[int, Access]]] = defaultdict(dict)
        self._writes: dict[Footprint, dict[int, tuple[int, Access]]] = defaultdict(dict)
        self._count = 0

    def record(self, warp: Warp, footprint: Footprint, access: Access) -> None:
        seen, fenced = warp.clock.tolist()
        generic = fenced if access.kind.proxy is Proxy.ASYNC else seen
        conflicts = [
            (order, earlier, other)
            for history in ((self._writes, self._reads) if access.kind.writes else (self._writes,))
            for other in footprint.overlaps
            if other in history
            for order, earlier in history[other].values()
            if (generic if earlier.kind.proxy is Proxy.GENERIC else seen)[earlier.column] < earlier.stamp
            # The warps of one op may write the same value twice; a wave's LDS accesses keep their order, as do MMAs.
            and earlier.site is not access.site
            and not (earlier.site.op.is_intended or access.site.op.is_intended)
            and not (earlier.column == access.column and access.column in (warp.lds.column, warp.mmas.column))
        ]
        if conflicts:
            _, earlier, other = max(conflicts, key=lambda c: (seen[c[1].column] < c[1].stamp, c[0]))
            place = self._name_place(Footprint(other.mask & footprint.mask))
            # Either warp may be the one whose wait ended too soon.
            wait = warp.explain_wait(earlier.warp) or self._warps[earlier.warp].explain_wait(warp.id)
            raise RaceError(_report(warp, earlier, access, place, wait))
        self._warps[access.warp] = warp
        self._count += 1
        (self._writes if access.kind.writes else self._reads)[footprint][access.column] = (self._count, access)

    def check_exit(self, warps: list[Warp]) -> None:
        """The program's shared memory goes to another, so no TMA store may still be reading it."""
        unfinished = {w.stores.column: w for w in warps if w.clock[SEEN, w.stores.column] < w.stores.issued}
        for reads in self._reads.values() if unfinished else ():
            for column, (_, access) in reads.items():
                if column in unfinished and unfinished[column].clock[SEEN, column] < access.stamp:
                    raise _given_up(access, "the program ends, and so gives it up")

    def check_over(self, seen: Array, event: str) -> None:
        """Every access must be over for a clock that has `seen`, when `event` happens."""
        for history in (*self._writes.values(), *self._reads.values()):
            for column, (_, access) in history.items():
                if seen[column] < access.stamp:
                    raise _given_up(access, event)


def order_lanes(warp: Warp, site: Site, reads: int, writes: int) -> None:
    """Scratch memory carries data between lanes, so one lane would overwrite what another has yet to read."""
    for earlier, reader in warp.scratch_reads.items():
        if earlier & writes:
            raise RaceError(
                f"race on {name_buffer(reader.op)}, within {_name_bytes(Footprint(earlier & writes))}"
                + reader.explain(f"some lanes of warp {warp.id} read it")
                + site.explain("others write it")
                + "\n  No barrier of the warp's lanes orders them."
            )
    if reads:
        warp.scratch_reads[reads] = site


def _given_up(access: Access, event: str) -> RaceError:
    return RaceError(
        f"race on {name_buffer(access.buffer)}: {event}, without {access.kind.completion}"
        + access.site.explain(f"warp {access.warp} {access.kind.verb}")
    )


def _report(warp: Warp, first: Access, second: Access, place: str, wait: str) -> str:
    text = f"race on {name_buffer(first.buffer)}, within {place}"
    if second.buffer is not first.buffer:
        text += f", which are reused for {name_buffer(second.buffer)}"
    for access in (first, second):
        text += access.site.explain(f"warp {access.warp} {access.kind.verb}")
    if warp.clock[SEEN, first.column] >= first.stamp > warp.clock[FENCED, first.column]:
        return f"{text}\n  They are in order, but need a proxy fence (fence_async_shared) between them."
    if first.kind.completion:
        return (
            f"{text}\n  Warp {second.warp} cannot know that the first is over. That takes {first.kind.completion}, "
            f"by warp {second.warp} or by a warp that then signals it through a barrier or an mbarrier."
        ) + wait
    return f"{text}\n  No barrier or mbarrier orders them.{wait}"
