"""Ops on mbarriers, and the proxy fence."""

from __future__ import annotations

from typing import Any

from ..errors import SimulationError
from ..execution.cta import CTA
from ..execution.handlers import handler
from ..execution.partition import Partition
from ..ir.module import Op
from ..ir.syntax import Array
from ..memory.shared_memory import View
from ..sync.barriers import MBarrier, Waiting
from ..sync.races import Access, Kind, Proxy, name_buffer
from ..sync.warps import Queue, Warp

_INIT = Kind("initialises an mbarrier there", writes=True, proxy=Proxy.MBARRIER)
_INVALIDATE = Kind("invalidates an mbarrier there", writes=True, proxy=Proxy.MBARRIER)
_USE = Kind("uses an mbarrier there", writes=False, proxy=Proxy.MBARRIER)
_LATER = Kind("has a copy signal an mbarrier there", False, Proxy.MBARRIER, completion="a wait on that mbarrier")
_COMMIT = _LATER._replace(verb="has a commit signal an mbarrier there")
# What a live mbarrier's bytes hold here, so that overwriting them shows.
_ALIVE = 0x6D62_6172_7269_6572


class Handle:
    """An mbarrier as one execution of an op names it."""

    def __init__(self, partition: Partition, view: View, cta: CTA | None = None) -> None:
        self.site, self.cta, self._view = partition.site(), cta or partition.cta, view
        self._is_remote = self.cta is not partition.cta
        view.check(self.site)
        self._address = view.start
        self._bytes = partition.program.footprints.of(0xFF << self._address)

    def _touch(self, warp: Warp, kind: Kind, column: int, stamp: int) -> None:
        if self._is_remote and kind is _LATER:
            self.cta.cluster.claim(self.cta, warp, self.site, "starts a copy to it", column, stamp)
        self.cta.races.record(warp, self._bytes, Access(kind, self.site, warp.id, self._view.buffer, column, stamp))

    def _name(self) -> str:
        buffer = self._view.buffer
        slot = (self._address - buffer.attrs["allocation.offset"]) // 8
        name = f"{f'mbarrier {slot}' if buffer.type.size > 1 else 'the mbarrier'} in {name_buffer(buffer)}"
        return name if self.cta.cluster.size == 1 else f"{name} in CTA {self.cta.rank}"

    def initialise(self, warp: Warp, count: int) -> None:
        self._touch(warp, _INIT, warp.column, warp.tick())
        self.cta.shared.word(self._address)[:] = _ALIVE
        self.cta.new_mbarrier(self._address, self._name(), count, self.site)

    def invalidate(self, warp: Warp) -> None:
        self._touch(warp, _INVALIDATE, warp.column, warp.tick())
        self.cta.shared.word(self._address)[:] = 0

    def use(self, warp: Warp) -> MBarrier:
        self._touch(warp, _USE, warp.column, warp.tick())
        if self.cta.shared.word(self._address)[0] != _ALIVE:
            raise SimulationError(
                f"{self._name()} is not initialised, or has been invalidated or overwritten"
                + self.site.explain(f"warp {warp.id} uses it")
            )
        return self.cta.mbarriers[self._address]

    def arrive(self, warp: Warp, count: int, expect: int, all_lanes: bool) -> None:
        if self._is_remote:
            self.cta.cluster.claim(self.cta, warp, self.site, "arrives on its mbarrier", warp.column, warp.tick())
        self.use(warp).arrive(warp, self.site, count, expect, None if all_lanes else warp.clock_of_one_lane())

    def arrive_later(self, warp: Warp, queue: Queue, clock: Array) -> None:
        """A tcgen05 commit, which is the newest piece of `queue`."""
        if self._is_remote:
            self.cta.cluster.claim(self.cta, warp, self.site, "has a commit signal it", queue.column, queue.issued)
        self._touch(warp, _COMMIT, queue.column, queue.issued)
        self.use(warp).arrive_later(warp, self.site, queue, clock)

    def use_later(self, warp: Warp, column: int, stamp: int) -> None:
        """A copy will signal it, at some time before a clock reaches `stamp` in `column`."""
        self._touch(warp, _LATER, column, stamp)


@handler("ttng.init_barrier")
def initialise(partition: Partition, op: Op, view: View) -> None:
    handle = Handle(partition, view)
    partition.emit(lambda warp: handle.initialise(warp, op.attrs["count"]), partition.warps[:1])


@handler("ttng.inval_barrier")
def invalidate(partition: Partition, op: Op, view: View) -> None:
    partition.emit(Handle(partition, view).invalidate, partition.warps[:1])


def arrive(
    partition: Partition,
    view: View,
    warps: list[Warp],
    count: int,
    expect: int = 0,
    all_lanes: bool = True,
    cta: CTA | None = None,
) -> None:
    if warps:
        handle = Handle(partition, view, cta)
        partition.emit(lambda warp: handle.arrive(warp, count, expect, all_lanes), warps)


def _leader_if(partition: Partition, predicate: Any) -> list[Warp]:
    """The partition's first thread speaks for all."""
    return partition.warps[:1] if predicate is None or predicate.flat[0] else []


@handler("ttng.arrive_barrier")
def arrive_once(partition: Partition, op: Op, view: View, predicate: Any = None) -> None:
    arrive(partition, view, _leader_if(partition, predicate), op.attrs["count"])


@handler("ttng.barrier_expect")
def expect(partition: Partition, op: Op, view: View, predicate: Any = None) -> None:
    arrive(partition, view, _leader_if(partition, predicate), 1, op.attrs["size"])


@handler("ttng.wait_barrier")
def wait(partition: Partition, op: Op, *operands: Any) -> None:
    view, phase, predicate = op.optionals(operands)[:3]
    if warps := partition.warps_where(predicate):
        handle, parities = Handle(partition, view), partition.by_warp(phase)[:, 0] & 1

        def spin(warp: Warp) -> Waiting:
            yield from handle.use(warp).wait(warp, handle.site, int(parities[warp.rank]))
            handle.use(warp)

        partition.emit(spin, warps, label="mbarrier")


@handler("ttng.async_copy_mbarrier_arrive")
def arrive_after_copies(partition: Partition, op: Op, view: View) -> None:
    """Each thread arrives once its copies have landed. Without `noIncrement` it first adds to the count."""
    handle, count = Handle(partition, view), partition.program.lanes if op.attrs.get("noIncrement") else 0

    def signal(warp: Warp) -> None:
        queue, later = warp.copies, warp.clock.copy()
        queue.issued += 1
        queue.retire(later, queue.issued, queue.done_at)
        handle.use_later(warp, queue.column, queue.issued)
        handle.use(warp).arrive(warp, handle.site, count, clock=later)

    partition.emit(signal)


@handler("ttng.fence_async_shared", "nvvm.fence.proxy")
def proxy_fence(partition: Partition, op: Op) -> None:
    partition.emit(Warp.fence)


@handler("ttng.fence_mbarrier_init_release_cluster")
def cluster_fence(partition: Partition, op: Op) -> None:
    """It orders nothing within one CTA."""
