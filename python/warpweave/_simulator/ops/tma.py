"""TMA: descriptors, and copies of blocks between global and shared memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import layouts
from ..errors import SimulationError
from ..global_memory import Descriptor
from ..global_races import GlobalAccess
from ..ir import Op
from ..meanings import meaning
from ..numerics import as_unsigned, round_to_tf32
from ..races import Access, Footprint, Kind, Proxy
from ..shared_memory import View
from ..warps import MEMORY_LATENCY, Warp
from . import memory, shared
from .mbarriers import Handle

if TYPE_CHECKING:
    from ..cta import CTA
    from ..team import Team

LOAD = Kind("starts a TMA copy into it", True, Proxy.ASYNC, completion="a wait on the copy's mbarrier")
_STORE = Kind("starts a TMA store from it", False, Proxy.ASYNC, completion="a wait for the TMA store")
_SOURCE = LOAD._replace(verb="starts a TMA copy from it", writes=False)
_TARGET = _STORE._replace(verb="starts a TMA store to it", writes=True)
_REDUCED = _TARGET._replace(verb="starts a TMA reduction into it", is_atomic=True)
_REDUCTIONS = {1: np.add, 2: np.minimum, 3: np.maximum, 6: np.bitwise_and, 7: np.bitwise_or, 8: np.bitwise_xor}


@meaning("ttg.global_scratch_alloc")
def allocate_scratch(team: Team, op: Op) -> Any:
    """Triton keeps descriptors there. They are held by address, so the bytes need not exist."""
    return np.int64(op.line << 24)


@meaning("ttng.tensormap_create")
def create_descriptor(team: Team, op: Op, *operands: Any) -> None:
    (address,), (base,), _, shape, strides, _ = op.segments(operands)
    if base % 16 or any(stride % 16 for stride in strides):
        raise team.fault("a descriptor's base and strides must be multiples of 16 bytes")
    size = op.operand_types[1].pointee.dtype.itemsize
    team.cta.tensormaps[int(address)] = Descriptor(
        base, tuple(map(int, shape[::-1])), (*map(int, strides[::-1]), size), bool(op.attrs["fill_mode"])
    )


@meaning("ttng.tensormap_fenceproxy_acquire")
def acquire_descriptor(team: Team, op: Op, address: Any) -> None:
    """Only its barrier matters here, and that comes from its lowering."""


@meaning("ttng.reinterpret_tensor_descriptor")
def descriptor_at(team: Team, op: Op, address: Any) -> Any:
    return address


def resolve(team: Team, descriptor: Any) -> Descriptor:
    found = descriptor if isinstance(descriptor, Descriptor) else team.cta.tensormaps.get(int(descriptor))
    if found is None:
        raise team.fault("this descriptor was neither passed by the host nor made by this program")
    return found


def shares(team: Team, view: View, count: int) -> list[Footprint]:
    """The bytes that each of `count` warps has TMA move. The boxes are dealt out to them, as far as they go."""

    def parts() -> list[Any]:
        if count == 1:
            return [np.arange(view.type.size)]
        numbers = layouts.box_numbers(view.type.shape, layouts.tma_box(view.type)) % count
        return [np.flatnonzero(numbers == rank) for rank in range(numbers.max() + 1)]

    return view.footprints(team.program.footprints, ("tma", count), parts)


@meaning("ttng.async_tma_copy_global_to_local")
def load(team: Team, op: Op, descriptor: Any, *operands: Any) -> None:
    *corner, barrier, view, predicate = operands
    if team.uniform(predicate):
        load_block(team, descriptor, corner, view, barrier, team.warps, [team.cta])


def load_block(
    team: Team,
    descriptor: Any,
    corner: list[Any],
    view: View,
    barrier: View,
    issuers: list[Warp],
    targets: list[CTA],
    signalled: list[CTA] | None = None,
) -> None:
    descriptor = resolve(team, descriptor)
    if len(corner) != len(descriptor.shape):
        raise team.fault("the simulator does not know TMA's im2col mode")
    pointers, inside = descriptor.block(tuple(corner), view.type.shape)
    values = _fetch(team, descriptor, view, pointers, inside)
    deliver(team, values, view, barrier, issuers, targets, (pointers, inside), signalled=signalled)


def _fetch(team: Team, descriptor: Descriptor, view: View, pointers: Any, inside: Any) -> Any:
    padding = np.nan if descriptor.pads_with_nan else None
    values = team.cta.memory.load(team.site(), pointers, view.type.dtype, inside, padding)
    return round_to_tf32(values) if descriptor.rounds_to_tf32 else values


def _rows(team: Team, op: Op, view: View) -> tuple[list[Warp], list[Footprint]]:
    """In a gather or a scatter, each warp that is no replica moves the rows whose indices it holds."""
    spread = team.program.distributions[op.operand_types[1]]
    issuers = [warp for warp in team.warps if not spread.is_replica(warp.rank)]

    def parts() -> list[Any]:
        elements, held = np.arange(view.type.size).reshape(view.type.shape), spread.elements()
        return [elements[held[warp.rank]].ravel() for warp in issuers]

    return issuers, view.footprints(team.program.footprints, ("rows", op.operand_types[1]), parts)


@meaning("ttng.async_tma_gather")
def gather(team: Team, op: Op, descriptor: Any, rows: Any, column: Any, barrier: View, view: View, wanted: Any) -> None:
    if team.uniform(wanted):
        descriptor, (issuers, parts) = resolve(team, descriptor), _rows(team, op, view)
        origin = descriptor.rows(rows, column, view.type.shape[1])
        deliver(team, _fetch(team, descriptor, view, *origin), view, barrier, issuers, [team.cta], origin, parts=parts)


@meaning("ttng.async_tma_scatter")
def scatter(team: Team, op: Op, descriptor: Any, rows: Any, column: Any, view: View) -> None:
    issuers, parts = _rows(team, op, view)
    store_from(team, view, *resolve(team, descriptor).rows(rows, column, view.type.shape[1]), issuers, parts=parts)
    team.emit(lambda warp: warp.stores.commit())


def deliver(
    team: Team,
    values: Any,
    view: View,
    barrier: View,
    issuers: list[Warp],
    targets: list[CTA],
    origin: tuple[Any, Any] | None = None,
    *,
    kind: Kind = LOAD,
    signalled: list[CTA] | None = None,
    parts: list[Footprint] | None = None,
) -> None:
    """Copies `values` to `view` in each target. `origin` has their pointers into global memory, and a mask.

    By default a target's own mbarrier is signalled, and the issuers' parts are their `shares`.
    """
    site, parts = team.site(), parts or shares(team, view, len(issuers))
    source = origin and GlobalAccess(team, _SOURCE, *origin, view.type.dtype.itemsize, None)
    handles = {cta: Handle(team, barrier, owner) for cta, owner in zip(targets, signalled or targets, strict=True)}
    for cta in targets:
        cta.shared.write(view, site, values)

    def issue(warp: Warp) -> None:
        share = parts[issuers.index(warp)]
        for cta, handle in handles.items():
            mbarrier = handle.use(warp)
            cta.races.record(warp, share, Access(kind, site, warp.id, view.buffer, mbarrier.column, mbarrier.stamp))
            if handle.cta is not cta:
                cta.cluster.claim(cta, warp, site, "starts a copy to it", mbarrier.column, mbarrier.stamp)
            if source and cta is team.cta and warp is issuers[0]:
                cta.global_races.record(warp, source, mbarrier.column, mbarrier.stamp)
            handle.use_later(warp, mbarrier.column, mbarrier.stamp)
            mbarrier.deliver(warp, site, share.size, warp.time + MEMORY_LATENCY)

    team.emit(issue, issuers[: len(parts)])


@meaning("ttng.async_tma_copy_local_to_global", "ttng.async_tma_reduce")
def store(team: Team, op: Op, descriptor: Any, *operands: Any) -> None:
    *corner, view = operands
    pointers, inside = resolve(team, descriptor).block(tuple(corner), view.type.shape)
    store_from(team, view, pointers, inside, team.warps, op.attrs.get("kind", 0), "xui" in op.operand_types[0].text)
    team.emit(lambda warp: warp.stores.commit())


def store_from(
    team: Team,
    view: View,
    pointers: Any,
    inside: Any,
    issuers: list[Warp],
    kind: int = 0,
    unsigned: bool = False,
    parts: list[Footprint] | None = None,
) -> None:
    """Copies `view` to global memory, or with `kind` combines it with what is there."""
    site, parts = team.site(), parts or shares(team, view, len(issuers))
    values, unwritten, origin = shared.read(team, view)
    if (unwritten & inside).any():
        raise SimulationError(origin)
    if not kind:
        changed = team.cta.memory.store(site, pointers, values, inside)
    elif combine := _REDUCTIONS.get(kind):
        _, changed = memory.update(team, pointers, inside, as_unsigned(combine) if unsigned else combine, values)
    else:
        raise team.fault("the simulator does not know TMA's increment and decrement")
    target = GlobalAccess(
        team, _REDUCED if kind else _TARGET, pointers, inside, view.type.dtype.itemsize, None, changed
    )

    def issue(warp: Warp) -> None:
        queue = warp.stores
        queue.issued += 1
        queue.done_at = warp.time + MEMORY_LATENCY
        access = Access(_STORE, site, warp.id, view.buffer, queue.column, queue.issued)
        team.cta.races.record(warp, parts[issuers.index(warp)], access)
        if warp is issuers[0]:
            team.cta.global_races.record(warp, target, queue.column, queue.issued)

    team.emit(issue, issuers[: len(parts)])


@meaning("ttng.async_tma_store_wait")
def wait_for_stores(team: Team, op: Op) -> None:
    team.emit(lambda warp: warp.stores.wait(warp.clock, op.attrs["pendings"]), label="TMA store")
