"""The PTX that moves data in bulk or between CTAs: `cp.async.bulk`, `st.async` and `st.shared::cluster`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import BoundsError
from ...execution.partition import Partition
from ...ir import layouts
from ...memory.shared_memory import View
from ...sync.races import WRITE, Access, Kind, Proxy, byte_mask
from ...sync.warps import Warp
from .. import tma
from ..mbarriers import Handle
from .addresses import OFFSET_MASK, Place, locate, peer, peers
from .snippet import Snippet

_ALIGNMENT = 16
_REDUCTIONS = {"add": 1, "min": 2, "max": 3, "and": 6, "or": 7, "xor": 8}
_SEND = Kind("starts a copy from it to a peer", False, Proxy.ASYNC, completion="a sign that the peer has waited for it")
_STORE = Kind("starts a remote store to it", True, completion="a wait on the store's mbarrier")


def copy(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    partition, issuers = snippet.partition, snippet.partition.warps_where(snippet.guard)
    if "bulk" not in modifiers:
        raise snippet.unknown()
    if "commit_group" in modifiers:
        partition.emit(lambda warp: warp.stores.commit(), issuers)
        return
    if "prefetch" in modifiers or not snippet.issuer():
        return
    values = [snippet.read(operand) for operand in operands]
    target, source = (space.partition("::")[0] for space in modifiers if space.startswith(("shared", "global")))
    if "tensor" in modifiers:
        rank = int(modifiers[modifiers.index("tensor") + 1][0])
        (_load_box if target == "shared" else _store_box)(partition, issuers, modifiers, rank, values)
    elif target == source:
        _send(partition, issuers[0], *values[:4])
    else:
        _copy_bytes(partition, issuers, target == "shared", values)


def _box(partition: Partition, place: Place) -> View:
    """The hardware has the box and the swizzle from the descriptor. Here they are the buffer's."""
    if place.start % 128:
        raise partition.fault(f"the TMA needs a shared address that is a multiple of 128, not {place.start}")
    return place.view(partition, layouts.tma_box(place.origin.type), layout=place.origin.type.encoding)


def _corner(partition: Partition, coordinates: list[Any]) -> list[int]:
    return [partition.uniform(coordinate) for coordinate in reversed(coordinates)]


def _load_box(partition: Partition, issuers: list[Warp], modifiers: list[str], rank: int, values: list[Any]) -> None:
    view, barrier = _box(partition, locate(partition, values[0])), locate(partition, values[2 + rank])
    targets = peers(partition, values[3 + rank]) if "multicast::cluster" in modifiers else [partition.cta]
    # In each target's pair, the CTA with the parity of the named one gets the signal.
    is_paired = "cta_group::2" in modifiers
    signalled = [peer(partition, cta.rank & ~1 | barrier.cta.rank & 1) if is_paired else cta for cta in targets]
    if "multicast::cluster" not in modifiers and signalled != [barrier.cta]:
        raise partition.fault(
            "a TMA copy can signal only an mbarrier of its target, or with cta_group::2 of that one's pair"
        )
    corner = _corner(partition, values[2 : 2 + rank])
    tma.load_block(partition, values[1], corner, view, barrier.origin, issuers, targets, signalled)


def _store_box(partition: Partition, issuers: list[Warp], modifiers: list[str], rank: int, values: list[Any]) -> None:
    view = _box(partition, locate(partition, values[1 + rank]))
    kind = next((_REDUCTIONS[modifier] for modifier in modifiers if modifier in _REDUCTIONS), 0)
    pointers, inside = tma.resolve(partition, values[0]).block(
        tuple(_corner(partition, values[1 : 1 + rank])), view.type.shape
    )
    tma.store_from(
        partition,
        view,
        pointers,
        inside,
        issuers,
        kind,
        "xui" in partition.program.cast_types.get(partition.op.operands[0], ""),
    )


def _span(partition: Partition, place: Place, size: Any, pointer: Any = 0) -> View:
    size = partition.uniform(size)
    if size % _ALIGNMENT or place.start % _ALIGNMENT or partition.uniform(pointer) % _ALIGNMENT:
        what = f"size, {size} bytes," if size % _ALIGNMENT else "address"
        raise BoundsError(f"a bulk copy's {what} is not a multiple of 16" + partition.site().explain("it is"))
    return place.view(partition, (size // place.origin.type.dtype.itemsize,))


def _copy_bytes(partition: Partition, issuers: list[Warp], loads: bool, values: list[Any]) -> None:
    address, pointer = values[:2] if loads else values[1::-1]
    view = _span(partition, locate(partition, address), values[2], pointer)
    pointers = pointer + np.arange(view.type.size) * view.type.dtype.itemsize
    inside = np.ones(pointers.shape, np.bool_)
    if loads:
        loaded, source = tma.fetch(partition, view, pointers, inside)
        tma.deliver(partition, loaded, view, locate(partition, values[3]).origin, issuers, [partition.cta], source)
    else:
        tma.store_from(partition, view, pointers, inside, issuers)


def _send(partition: Partition, issuer: Warp, to: Any, from_: Any, size: Any, barrier: Any) -> None:
    site, target, signal = partition.site(), locate(partition, to), locate(partition, barrier)
    source = _span(partition, locate(partition, from_), size)
    values = partition.cta.shared.read(source, site)
    handle, footprint = Handle(partition, signal.origin, signal.cta), tma.shares(partition, source, 1)[0]

    def read(warp: Warp) -> None:
        mbarrier = handle.use(warp)
        partition.cta.races.record(
            warp, footprint, Access(_SEND, site, warp.id, source.buffer, mbarrier.column, mbarrier.stamp)
        )
        partition.cta.cluster.claim(
            partition.cta, warp, site, "has its own buffer copied to a peer", mbarrier.column, mbarrier.stamp
        )

    partition.emit(read, [issuer])
    tma.deliver(partition, values, _span(partition, target, size), signal.origin, [issuer], [target.cta])


def store(snippet: Snippet, opcode: str, modifiers: list[str], address: str, *operands: str) -> None:
    """Each register has an entry for each run of elements that some thread holds."""
    if "shared::cluster" not in modifiers or not np.ndim(snippet.read(address)):
        raise snippet.unknown()
    addresses = snippet.read(address)
    active, tags = np.broadcast_to(snippet.guard, addresses.shape), addresses & ~OFFSET_MASK
    for tag in np.unique(tags[active]):
        _store_to_one(snippet, "async" in modifiers, active & (tags == tag), addresses, operands)


def _store_to_one(snippet: Snippet, is_async: bool, active: Any, addresses: Any, operands: tuple[str, ...]) -> None:
    partition, site = snippet.partition, snippet.partition.site()
    addresses, ranks = addresses[active], (snippet.read("%tid.x")[active] // 32) - partition.warps[0].id
    words = (np.broadcast_to(snippet.read(name), active.shape) for name in operands[: len(operands) - is_async])
    data = np.stack([word[active] for word in words], axis=1)
    place, starts, size = locate(partition, addresses.min()), addresses & OFFSET_MASK, data[0].nbytes
    whole = place.view(partition, (int(starts.max()) + size - place.start,), "i8")
    place.cta.shared.write(whole, site, data.view(np.int8), (starts - place.start)[:, None] + np.arange(size))
    handle = (
        Handle(partition, locate(partition, snippet.read(operands[-1])[active]).origin, place.cta) if is_async else None
    )

    def issue(warp: Warp) -> None:
        own = starts[ranks == warp.rank]
        mbarrier = handle.use(warp) if handle else None
        column, stamp = (mbarrier.column, mbarrier.stamp) if mbarrier else (warp.lane_column, warp.tick_lanes())
        access = Access(_STORE if is_async else WRITE, site, warp.id, whole.buffer, column, stamp)
        partition.cta.cluster.claim(place.cta, warp, site, "stores to it", column, stamp)
        place.cta.races.record(warp, partition.program.footprints.of(byte_mask(own, size)), access)
        if handle and mbarrier:
            handle.use_later(warp, column, stamp)
            mbarrier.deliver(warp, site, len(own) * size, warp.time)

    partition.emit(issue, [warp for warp in partition.warps if warp.rank in ranks])


def spread_over_threads(snippet: Snippet, run: int, operands: tuple[Any, ...]) -> None:
    """Sets the registers for flat tensors of which thread t holds the t-th run, and later threads hold copies."""
    threads, runs = snippet.partition.threads, operands[0].size // run
    entries = np.arange(max(runs, len(threads)))
    snippet.registers = {"%tid.x": threads[entries % len(threads)]}
    for operand in operands:
        packed = np.ascontiguousarray(operand).view(f"i{max(operand.itemsize, 4)}").reshape(runs, -1)
        for register in packed[entries % runs].T:
            snippet.registers[f"${run + len(snippet.registers) - 1}"] = register
