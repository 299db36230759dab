"""gfx1250's mbarriers: words of LDS that count the arrivals of threads and of copies. They count no bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..execution.handlers import handler
from ..execution.partition import Partition
from ..ir.module import Op
from ..memory.shared_memory import View
from ..memory.undefined import spoil
from ..sync.barriers import Waiting
from ..sync.warps import Queue, Warp
from . import mbarriers
from .mbarriers import Handle

handler("amdg.init_barrier")(mbarriers.initialise)


@handler("amdg.arrive_barrier")
def arrive(partition: Partition, op: Op, view: View) -> Any:
    """Every thread arrives. A wave's LDS instructions keep their order, so this vouches for those before it."""
    handle, count, issued = Handle(partition, view), op.attrs["count"] * partition.program.lanes, partition.lds_issued

    def signal(warp: Warp) -> None:
        mbarrier, clock = handle.use(warp), warp.clock.copy()
        warp.lds.retire(clock, issued)
        mbarrier.arrive(warp, handle.site, count, clock=clock)

    partition.emit(signal)
    unknown = "the simulator does not know the phase that an arrive returns" + handle.site.explain("it is")
    return spoil(np.int32(0), partition.cta.origins.tag(handle.site, "phase", lambda: unknown))


@handler("amdg.wait_barrier")
def wait(partition: Partition, op: Op, view: View, phase: Any) -> None:
    """It reads the word until the parity differs, and each read comes back after the wave's earlier accesses."""
    handle, parities = Handle(partition, view), partition.by_warp(phase)[:, 0]
    if (parities >> 1).any():
        raise partition.fault(f"a phase of {parities.max()} differs from both parities, so this wait would never wait")

    def spin(warp: Warp) -> Waiting:
        yield from handle.use(warp).wait(warp, handle.site, int(parities[warp.rank]))
        handle.use(warp)

    partition.wait_for_lds(partition.lds_issued)
    partition.emit(spin, label="mbarrier")


def arrive_after(handle: Handle, warp: Warp, queue: Queue, count: int) -> None:
    """The arrivals come once all that is now in the queue is over."""
    mbarrier, later = handle.use(warp), warp.clock.copy()
    queue.retire(later, queue.issued, queue.done_at)
    handle.use_later(warp, queue.column, queue.issued)
    mbarrier.arrive(warp, handle.site, count, clock=later)


@handler("amdg.async_copy_mbarrier_arrive")
def arrive_after_copies(partition: Partition, op: Op, view: View) -> None:
    handle = Handle(partition, view)

    def signal(warp: Warp) -> None:
        warp.copies.issued += 1
        arrive_after(handle, warp, warp.copies, partition.program.lanes)

    partition.emit(signal)
