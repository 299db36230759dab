"""Asynchronous copies from pointers to shared memory: `cp.async`, and AMD's loads to LDS."""

from __future__ import annotations

from typing import Any

from ..execution import accesses
from ..execution.handlers import Flow, handler
from ..execution.partition import Partition
from ..ir.module import Op
from ..ir.syntax import Type
from ..memory.shared_memory import View
from ..sync.races import Access, Kind
from ..sync.warps import MEMORY_LATENCY, Warp

_COPY = Kind("starts an asynchronous copy into it", writes=True, completion="a wait for the copy")
_SOURCE = _COPY._replace(verb="starts an asynchronous copy from it", writes=False)


def copy(partition: Partition, op: Op, pointers: Any, layout: Type, view: View, mask: Any, other: Any) -> None:
    """The data lands at once. No correct kernel can tell, and the race detector treats it as still on its way."""
    site, program, record = partition.site(), partition.program, partition.cta.races.record
    # `cp.async` can only fill with zeros, and NVIDIA's lowering drops `other` without a word.
    values, source = accesses.read(
        partition, _SOURCE, pointers, mask, other if program.is_amd else None, view.type.dtype, layout
    )
    partition.cta.shared.write(view, site, accesses.without_other(partition, values, mask))
    footprints, distribution = program.held_by_warps(view, layout), program.distributions[layout]

    def issue(warp: Warp) -> None:
        queue = warp.copies
        queue.issued += op.lds_copies or 1
        queue.done_at = warp.time + MEMORY_LATENCY
        partition.cta.global_races.record(warp, source, queue.column, queue.issued)
        if not distribution.is_replica(warp.rank):
            record(warp, footprints[warp.rank], Access(_COPY, site, warp.id, view.buffer, queue.column, queue.issued))

    partition.emit(issue)


@handler("ttg.async_copy_global_to_local", flow=Flow.CARRY)
def copy_from_pointers(partition: Partition, op: Op, *operands: Any) -> None:
    pointers, view, mask, other = op.optionals(operands)
    copy(partition, op, pointers, op.operand_types[0], view, mask, other)


@handler("ttg.async_commit_group")
def commit(partition: Partition, op: Op, *tokens: Any) -> None:
    partition.emit(lambda warp: warp.copies.commit())


@handler("ttg.async_wait")
def wait(partition: Partition, op: Op, *tokens: Any) -> None:
    # Some releases never fence between this wait and a wgmma, in any pointer matmul, so there the wait has to do.
    is_fence = not partition.program.fences_async_copies

    def retire(warp: Warp) -> None:
        warp.copies.wait(warp.clock, op.attrs["num"])
        if is_fence:
            warp.fence()

    partition.emit(retire, label="asynchronous copies")
