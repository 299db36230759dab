"""TDM, gfx1250's engine for copies of tiles between global memory and LDS.

Each wave copies a share of the tile, and counts its own copies, which end in the order of their issue. A copy that
names an mbarrier then arrives there, once for each wave that took part.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..execution import accesses
from ..execution.global_races import GlobalAccess
from ..execution.handlers import Flow, handler
from ..execution.partition import Partition
from ..ir.module import Op
from ..memory.descriptors import Descriptor
from ..memory.shared_memory import View
from ..sync.races import Access, Footprint, Kind
from ..sync.warps import MEMORY_LATENCY, Warp
from .lds_barriers import arrive_after
from .mbarriers import Handle

_LOAD = Kind("starts a TDM copy into it", writes=True, completion="a wait for the TDM copy")
_STORE = _LOAD._replace(verb="starts a TDM copy from it", writes=False)
_EVERY_WAVE = -1


class _Updated(NamedTuple):
    descriptor: Descriptor
    is_on: bool


def _resolve(value: Descriptor | _Updated) -> _Updated:
    return value if isinstance(value, _Updated) else _Updated(value, is_on=True)


@handler("tt.make_tensor_descriptor")
def make_descriptor(partition: Partition, op: Op, base: Any, *sizes: Any) -> Descriptor:
    rank, size = len(sizes) // 2, op.operand_types[0].pointee.dtype.itemsize
    return Descriptor(base, tuple(map(int, sizes[:rank])), tuple(int(stride) * size for stride in sizes[rank:]))


@handler("amdg.update_tensor_descriptor")
def update_descriptor(partition: Partition, op: Op, *operands: Any) -> _Updated:
    (old,), offsets, bounds, predicate = op.segments(operands)
    descriptor, is_on = _resolve(old)
    steps = [partition.uniform(offset) for offset in offsets] or [0] * len(descriptor.shape)
    shape = tuple(map(partition.uniform, bounds)) or descriptor.shape
    if op.attrs.get("clamp_bounds"):
        shape = tuple(max(0, size - step) if step >= 0 else 0 for size, step in zip(shape, steps, strict=True))
    base = descriptor.base + sum(step * stride for step, stride in zip(steps, descriptor.strides, strict=True))
    return _Updated(descriptor._replace(base=base, shape=shape), bool(predicate[0]) if predicate else is_on)


class _Copy(NamedTuple):
    view: View
    pointers: Any
    inside: Any  # which of them are in bounds
    waves: list[int]  # those that take part, by rank
    mbarrier: View | None


def _copy(partition: Partition, operands: tuple[Any, ...], hint: int) -> _Copy:
    """Before Triton 3.8 the copy has the corner and the predicate as operands; from then on the descriptor has them."""
    at, *barrier = [at for at, operand in enumerate(operands) if isinstance(operand, View)]
    (descriptor, is_on), view = _resolve(operands[0]), operands[at]
    corner = tuple(map(partition.uniform, operands[1:at])) or (0,) * len(descriptor.shape)
    is_on &= all(partition.uniform(operand) for operand in operands[at + 1 :] if not isinstance(operand, View))
    waves = [rank for rank in range(len(partition.warps)) if is_on and hint >> rank & 1][: view.type.size]
    return _Copy(view, *descriptor.block(corner, view.type.shape), waves, operands[barrier[0]] if barrier else None)


def _shares(partition: Partition, view: View, count: int) -> list[Footprint]:
    """The rows are dealt out in equal runs. Where there are too few, each wave is taken to touch all of the tile."""

    def parts() -> list[Any]:
        elements = np.arange(view.type.size)
        return np.split(elements, count) if view.type.shape[0] >= count else [elements] * count

    return view.footprints(partition.program.footprints, ("tdm", count), parts)


def _issue(partition: Partition, copies: list[tuple[_Copy, GlobalAccess]], kind: Kind) -> None:
    """One instruction in each wave. For a wave that takes no part it does nothing, but is counted."""
    site, cta, work = partition.site(), partition.cta, {}
    for copy, far_end in copies:
        handle = copy.mbarrier and Handle(partition, copy.mbarrier)
        for rank, share in zip(copy.waves, _shares(partition, copy.view, len(copy.waves)), strict=True):
            work[rank] = copy, share, handle, far_end

    def issue(warp: Warp) -> None:
        queue = warp.stores
        queue.issued += 1
        queue.done_at = warp.time + MEMORY_LATENCY
        queue.commit()
        if warp.rank not in work:
            return
        copy, share, handle, far_end = work[warp.rank]
        cta.races.record(warp, share, Access(kind, site, warp.id, copy.view.buffer, queue.column, queue.issued))
        if warp.rank == copy.waves[0]:
            cta.global_races.record(warp, far_end, queue.column, queue.issued)
        if handle:
            arrive_after(handle, warp, queue, 1)

    partition.emit(issue)


def _load(partition: Partition, copies: list[_Copy]) -> None:
    started = []
    for copy in filter(lambda copy: copy.waves, copies):
        values, source = accesses.read(partition, _STORE, copy.pointers, copy.inside, None, copy.view.type.dtype)
        partition.cta.shared.write(copy.view, partition.site(), values)
        started.append((copy, source))
    _issue(partition, started, _LOAD)


@handler("amdg.async_tdm_copy_global_to_local")
def load(partition: Partition, op: Op, *operands: Any) -> None:
    _load(partition, [_copy(partition, operands, op.attrs.get("warp_used_hint", _EVERY_WAVE))])


@handler("amdg.async_tdm_fused_copy_global_to_local")
def load_several(partition: Partition, op: Op, *operands: Any) -> None:
    """The descriptors come first, then the buffers. Each pair has waves of its own."""
    hints = op.attrs["warp_used_hints"]
    _load(partition, [_copy(partition, operands[at :: len(hints)], hint) for at, hint in enumerate(hints)])


@handler("amdg.async_tdm_copy_local_to_global")
def store(partition: Partition, op: Op, *operands: Any) -> None:
    copy, started = _copy(partition, operands, _EVERY_WAVE), []
    if copy.waves:
        values = partition.cta.shared.read(copy.view, partition.site())
        started.append((copy, accesses.write(partition, _LOAD, copy.pointers, copy.inside, values)))
    _issue(partition, started, _STORE)


@handler("amdg.tdm_prefetch", flow=Flow.FORWARD)
def prefetch(partition: Partition, op: Op, *operands: Any) -> None:
    """It fills L2, and faults on no address."""


@handler("amdg.async_tdm_wait", "amdg.async_tdm_intrinsic_wait")
def wait(partition: Partition, op: Op, *tokens: Any) -> None:
    pending = op.attrs["count" if "count" in op.attrs else "num"]
    partition.emit(lambda warp: warp.stores.wait(warp.clock, pending), label="TDM copies")
