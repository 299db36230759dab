"""gfx1250's mbarriers: words of LDS that count the arrivals of threads and of copies. They count no bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..barriers import Waiting
from ..held import spoil
from ..ir import Op
from ..meanings import meaning
from ..shared_memory import View
from ..warps import Queue, Warp
from . import mbarriers
from .mbarriers import Handle

if TYPE_CHECKING:
    from ..team import Team

meaning("amdg.init_barrier")(mbarriers.initialise)


@meaning("amdg.arrive_barrier")
def arrive(team: Team, op: Op, view: View) -> Any:
    """Every thread arrives. A wave's LDS instructions keep their order, so this vouches for those before it."""
    handle, count, issued = Handle(team, view), op.attrs["count"] * team.program.lanes, team.lds_issued

    def signal(warp: Warp) -> None:
        mbarrier, clock = handle.use(warp), warp.clock.copy()
        warp.lds.retire(clock, issued)
        mbarrier.arrive(warp, handle.site, count, clock=clock)

    team.emit(signal)
    unknown = "the simulator does not know the phase that an arrive returns" + handle.site.explain("it is")
    return spoil(np.int32(0), np.True_, unknown)


@meaning("amdg.wait_barrier")
def wait(team: Team, op: Op, view: View, phase: Any) -> None:
    """It reads the word until the parity differs, and each read comes back after the wave's earlier accesses."""
    handle, parities = Handle(team, view), team.by_warp(phase)[:, 0]
    if (parities >> 1).any():
        raise team.fault(f"a phase of {parities.max()} differs from both parities, so this wait would never wait")

    def spin(warp: Warp) -> Waiting:
        yield from handle.use(warp).wait(warp, handle.site, int(parities[warp.rank]))
        handle.use(warp)

    team.wait_for_lds(team.lds_issued)
    team.emit(spin, label="mbarrier")


def arrive_after(handle: Handle, warp: Warp, queue: Queue, count: int) -> None:
    """The arrivals come once all that is now in the queue is over."""
    mbarrier, later = handle.use(warp), warp.clock.copy()
    queue.retire(later, queue.issued, queue.done_at)
    handle.use_later(warp, queue.column, queue.issued)
    mbarrier.arrive(warp, handle.site, count, clock=later)


@meaning("amdg.async_copy_mbarrier_arrive")
def arrive_after_copies(team: Team, op: Op, view: View) -> None:
    handle = Handle(team, view)

    def signal(warp: Warp) -> None:
        warp.copies.issued += 1
        arrive_after(handle, warp, warp.copies, team.program.lanes)

    team.emit(signal)
