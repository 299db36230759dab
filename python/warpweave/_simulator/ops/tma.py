"""TMA: descriptors, and copies of blocks between global and shared memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..execution import accesses
from ..execution.cta import CTA
from ..execution.global_races import GlobalAccess
from ..execution.handlers import handler
from ..execution.partition import Partition
from ..ir import layouts
from ..ir.module import Op
from ..memory.descriptors import Descriptor
from ..memory.shared_memory import View
from ..memory.undefined import spoil, unwrap
from ..numerics import as_unsigned, round_to_tf32
from ..sync.races import Access, Footprint, Kind, Proxy
from ..sync.warps import MEMORY_LATENCY, Warp
from .mbarriers import Handle

LOAD = Kind("starts a TMA copy into it", True, Proxy.ASYNC, completion="a wait on the copy's mbarrier")
_STORE = Kind("starts a TMA store from it", False, Proxy.ASYNC, completion="a wait for the TMA store")
_SOURCE = LOAD._replace(verb="starts a TMA copy from it", writes=False)
_TARGET = _STORE._replace(verb="starts a TMA store to it", writes=True)
_REDUCED = _TARGET._replace(verb="starts a TMA reduction into it", is_atomic=True)
_REDUCTIONS = {1: np.add, 2: np.minimum, 3: np.maximum, 6: np.bitwise_and, 7: np.bitwise_or, 8: np.bitwise_xor}


@handler("ttg.global_scratch_alloc")
def allocate_scratch(partition: Partition, op: Op) -> Any:
    """Triton keeps descriptors there. They are held by address, so the bytes need not exist."""
    return np.int64(op.line << 24)


@handler("ttng.tensormap_create")
def create_descriptor(partition: Partition, op: Op, *operands: Any) -> None:
    (address,), (base,), _, shape, strides, _ = op.segments(operands)
    if base % 16 or any(stride % 16 for stride in strides):
        raise partition.fault("a descriptor's base and strides must be multiples of 16 bytes")
    size = op.operand_types[1].pointee.dtype.itemsize
    partition.cta.tensormaps[int(address)] = Descriptor(
        base, tuple(map(int, shape[::-1])), (*map(int, strides[::-1]), size), bool(op.attrs["fill_mode"])
    )


@handler("ttng.tensormap_fenceproxy_acquire")
def acquire_descriptor(partition: Partition, op: Op, address: Any) -> None:
    """Only its barrier matters here, and that comes from its lowering."""


@handler("ttng.reinterpret_tensor_descriptor")
def descriptor_at(partition: Partition, op: Op, address: Any) -> Any:
    return address


def resolve(partition: Partition, descriptor: Any) -> Descriptor:
    found = descriptor if isinstance(descriptor, Descriptor) else partition.cta.tensormaps.get(int(descriptor))
    if found is None:
        raise partition.unsupported("the simulator knows only descriptors that the host passes or this program makes")
    return found


def shares(partition: Partition, view: View, count: int) -> list[Footprint]:
    """The bytes that each of `count` warps has TMA move. The boxes are dealt out to them, as far as they go."""

    def parts() -> list[Any]:
        if count == 1:
            return [np.arange(view.type.size)]
        numbers = layouts.tma_box_numbers(view.type) % count
        return [np.flatnonzero(numbers == rank) for rank in range(numbers.max() + 1)]

    return view.footprints(partition.program.footprints, ("tma", count), parts)


@handler("ttng.async_tma_copy_global_to_local")
def load(partition: Partition, op: Op, descriptor: Any, *operands: Any) -> None:
    *corner, barrier, view, predicate = operands
    if partition.uniform(predicate):
        load_block(partition, descriptor, corner, view, barrier, partition.warps, [partition.cta])


def load_block(
    partition: Partition,
    descriptor: Any,
    corner: list[Any],
    view: View,
    barrier: View,
    issuers: list[Warp],
    targets: list[CTA],
    signalled: list[CTA] | None = None,
) -> None:
    descriptor = resolve(partition, descriptor)
    if len(corner) != len(descriptor.shape):
        raise partition.unsupported("the simulator does not know TMA's im2col mode")
    pointers, inside = descriptor.block(tuple(corner), view.type.shape)
    values, source = fetch(partition, view, pointers, inside, descriptor)
    deliver(partition, values, view, barrier, issuers, targets, source, signalled=signalled)


def fetch(
    partition: Partition, view: View, pointers: Any, inside: Any, descriptor: Descriptor | None = None
) -> tuple[Any, GlobalAccess]:
    padding = np.nan if descriptor and descriptor.pads_with_nan else None
    values, access = accesses.read(partition, _SOURCE, pointers, inside, padding, view.type.dtype)
    if descriptor and descriptor.rounds_to_tf32:
        values, tags = unwrap(values)
        values = spoil(round_to_tf32(values), tags)
    return values, access


def _rows(partition: Partition, op: Op, view: View) -> tuple[list[Warp], list[Footprint]]:
    """In a gather or a scatter, each warp that is no replica moves the rows whose indices it holds."""
    spread = partition.program.distributions[op.operand_types[1]]
    issuers = [warp for warp in partition.warps if not spread.is_replica(warp.rank)]

    def parts() -> list[Any]:
        elements, held = np.arange(view.type.size).reshape(view.type.shape), spread.elements()
        return [elements[held[warp.rank]].ravel() for warp in issuers]

    return issuers, view.footprints(partition.program.footprints, ("rows", op.operand_types[1]), parts)


@handler("ttng.async_tma_gather")
def gather(
    partition: Partition, op: Op, descriptor: Any, rows: Any, column: Any, barrier: View, view: View, wanted: Any
) -> None:
    if partition.uniform(wanted):
        descriptor, (issuers, parts) = resolve(partition, descriptor), _rows(partition, op, view)
        pointers, inside = descriptor.rows(rows, column, view.type.shape[1])
        values, source = fetch(partition, view, pointers, inside, descriptor)
        deliver(partition, values, view, barrier, issuers, [partition.cta], source, parts=parts)


@handler("ttng.async_tma_scatter")
def scatter(partition: Partition, op: Op, descriptor: Any, rows: Any, column: Any, view: View) -> None:
    issuers, parts = _rows(partition, op, view)
    store_from(
        partition, view, *resolve(partition, descriptor).rows(rows, column, view.type.shape[1]), issuers, parts=parts
    )
    partition.emit(lambda warp: warp.stores.commit())


def deliver(
    partition: Partition,
    values: Any,
    view: View,
    barrier: View,
    issuers: list[Warp],
    targets: list[CTA],
    source: GlobalAccess | None = None,
    *,
    kind: Kind = LOAD,
    signalled: list[CTA] | None = None,
    parts: list[Footprint] | None = None,
) -> None:
    """Copies `values` to `view` in each target. `source` is the read of them from global memory.

    By default a target's own mbarrier is signalled, and the issuers' parts are their `shares`.
    """
    site, parts = partition.site(), parts or shares(partition, view, len(issuers))
    handles = {cta: Handle(partition, barrier, owner) for cta, owner in zip(targets, signalled or targets, strict=True)}
    for cta in targets:
        cta.shared.write(view, site, values)

    def issue(warp: Warp) -> None:
        share = parts[issuers.index(warp)]
        for cta, handle in handles.items():
            mbarrier = handle.use(warp)
            cta.races.record(warp, share, Access(kind, site, warp.id, view.buffer, mbarrier.column, mbarrier.stamp))
            if handle.cta is not cta:
                cta.cluster.claim(cta, warp, site, "starts a copy to it", mbarrier.column, mbarrier.stamp)
            if source and cta is partition.cta and warp is issuers[0]:
                cta.global_races.record(warp, source, mbarrier.column, mbarrier.stamp)
            handle.use_later(warp, mbarrier.column, mbarrier.stamp)
            mbarrier.deliver(warp, site, share.size, warp.time + MEMORY_LATENCY)

    partition.emit(issue, issuers[: len(parts)])


@handler("ttng.async_tma_copy_local_to_global", "ttng.async_tma_reduce")
def store(partition: Partition, op: Op, descriptor: Any, *operands: Any) -> None:
    *corner, view = operands
    pointers, inside = resolve(partition, descriptor).block(tuple(corner), view.type.shape)
    store_from(
        partition, view, pointers, inside, partition.warps, op.attrs.get("kind", 0), "xui" in op.operand_types[0].text
    )
    partition.emit(lambda warp: warp.stores.commit())


def store_from(
    partition: Partition,
    view: View,
    pointers: Any,
    inside: Any,
    issuers: list[Warp],
    kind: int = 0,
    unsigned: bool = False,
    parts: list[Footprint] | None = None,
) -> None:
    """Copies `view` to global memory, or with `kind` combines it with what is there."""
    site, parts = partition.site(), parts or shares(partition, view, len(issuers))
    values = partition.cta.shared.read(view, site)
    if not kind:
        target = accesses.write(partition, _TARGET, pointers, inside, values)
    elif combine := _REDUCTIONS.get(kind):
        target = accesses.reduce(
            partition, _REDUCED, pointers, inside, as_unsigned(combine) if unsigned else combine, values
        )
    else:
        raise partition.unsupported("the simulator does not know TMA's increment and decrement")

    def issue(warp: Warp) -> None:
        queue = warp.stores
        queue.issued += 1
        queue.done_at = warp.time + MEMORY_LATENCY
        access = Access(_STORE, site, warp.id, view.buffer, queue.column, queue.issued)
        partition.cta.races.record(warp, parts[issuers.index(warp)], access)
        if warp is issuers[0]:
            partition.cta.global_races.record(warp, target, queue.column, queue.issued)

    partition.emit(issue, issuers[: len(parts)])


@handler("ttng.async_tma_store_wait")
def wait_for_stores(partition: Partition, op: Op) -> None:
    partition.emit(lambda warp: warp.stores.wait(warp.clock, op.attrs["pendings"]), label="TMA store")
