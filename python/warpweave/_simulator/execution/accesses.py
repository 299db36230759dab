"""A partition's loads, stores and atomics in global memory, with all of their checks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ir.syntax import Type
from ..memory.global_memory import ADDRESS_MASK, Located
from ..memory.undefined import Undefined, spoil, unwrap
from ..numerics import unsigned
from ..sync.races import READ, WRITE, Kind
from ..sync.releases import Order
from ..sync.warps import SEEN, Warp
from .global_races import GlobalAccess
from .partition import Partition

_ATOMIC = Kind("updates it atomically", writes=True, is_atomic=True)
_NARROW_ATOMIC = Kind('updates it with an atomic of the scope "cta"', writes=True)


def _track(
    partition: Partition, kind: Kind, pointers: Any, located: Located, layout: Type | None, changed: Any = None
) -> GlobalAccess:
    """Without a `layout`, one warp makes the whole access."""
    cta, changes = partition.cta, None if changed is None else located.spread(changed, False)
    if kind.is_atomic or kind is _NARROW_ATOMIC:
        access = GlobalAccess(partition, kind._replace(is_atomic=True), pointers, changes, located.size, layout)
    else:
        access = GlobalAccess(partition, kind, pointers, located.active, located.size, layout, changes)
    if cta.launch.size > 1:
        owners = partition.program.owners(layout) if layout and access.warps > 1 else None
        access.trace, access.conflicts = cta.launch.races.record(cta.actor, access.site, kind, located, owners, changed)
    return access


def issue(partition: Partition, access: GlobalAccess, warps: Sequence[Warp] | None = None) -> None:
    """Each warp makes its part of the access with ordinary instructions."""
    record = partition.cta.global_races.record
    partition.emit(
        lambda warp: record(warp, access, warp.lane_column, warp.tick_lanes()),
        (warps or partition.warps)[: access.warps],
    )


def _fetch(partition: Partition, pointers: Any, mask: Any, other: Any, dtype: Any) -> tuple[Any, Located]:
    """Any operand may be undefined in part."""
    site, memory = partition.site(), partition.cta.memory
    is_undefined = any(isinstance(operand, Undefined) for operand in (pointers, mask, other))
    (pointers, of_pointers), (mask, of_mask), (other, of_other) = map(unwrap, (pointers, mask, other))
    if is_undefined:
        is_read = np.True_ if mask is None else mask
        tags = np.maximum(of_pointers * is_read, of_mask)
        memory.origins.check(tags, site, allow_tame=True)
    located = memory.locate(site, pointers, mask, dtype.itemsize, writes=False)
    values = memory.read(site, located, dtype, other)
    return (spoil(values, np.maximum(tags, of_other * ~is_read)) if is_undefined else values), located


def without_other(partition: Partition, values: Any, mask: Any) -> Any:
    """A masked load with no `other` leaves elements undefined."""
    if not partition.op.lacks_other or partition.cta.launch.zero_fill or (mask := unwrap(mask)[0]).all():
        return values
    site = partition.site()

    def explain() -> str:
        element = f"element {np.argwhere(~mask)[0].tolist()}" if mask.ndim else "its result"
        return f"a masked load with no `other` leaves {element} undefined" + site.explain("the load is")

    # A pipelined loop masks all of the loads that it issues past its end.
    return spoil(values, ~mask * partition.cta.origins.tag(site, "masked", explain, True, is_telling=mask.any()))


def read(
    partition: Partition, kind: Kind, pointers: Any, mask: Any, other: Any, dtype: Any, layout: Type | None = None
) -> tuple[Any, GlobalAccess]:
    """The values, and the access that some warps have yet to record."""
    values, located = _fetch(partition, pointers, mask, other, dtype)
    return values, _track(partition, kind, unwrap(pointers)[0], located, layout)


def write(
    partition: Partition, kind: Kind, pointers: Any, mask: Any, values: Any, layout: Type | None = None
) -> GlobalAccess:
    """Any operand may be undefined where the mask leaves it out."""
    site, memory = partition.site(), partition.cta.memory
    mask = memory.origins.require(mask, site)
    is_written = np.True_ if mask is None else mask
    pointers = memory.origins.require(pointers, site, is_written)
    located = memory.locate(site, pointers, mask, unwrap(values)[0].dtype.itemsize, writes=True)
    values = memory.origins.require(values, site, is_written)
    return _track(partition, kind, pointers, located, layout, memory.write(site, located, values))


def load(partition: Partition, pointers: Any, mask: Any, other: Any, dtype: Any, layout: Type | None) -> Any:
    values, access = read(partition, READ, pointers, mask, other, dtype, layout)
    issue(partition, access)
    return values


def store(partition: Partition, pointers: Any, mask: Any, values: Any, layout: Type | None) -> None:
    issue(partition, write(partition, WRITE, pointers, mask, values, layout))


def _is_polling(partition: Partition, pointers: Any, seen: Any) -> bool:
    """A program that keeps seeing the same thing may be waiting for another, which must then get a turn."""
    cta, observation = partition.cta, np.asarray(pointers).tobytes() + np.asarray(seen).tobytes()
    if is_repeat := cta.polls.get(partition.op) == observation:
        cta.is_polling = True
        partition.emit(lambda warp: None)  # pauses the partition
    cta.polls[partition.op] = observation
    return is_repeat


def _observe(partition: Partition, order: Order, releases: list[int], warps: Sequence[Warp]) -> None:
    history = partition.cta.actor.history
    if order.weakness:
        history.weak = partition.site(), order
    if releases:
        partition.emit(lambda warp: history.observe(warp, order, releases), warps)


def poll(
    partition: Partition, order: Order, pointers: Any, mask: Any, other: Any, dtype: Any, warps: Sequence[Warp]
) -> Any:
    """An atomic or a volatile load by those warps."""
    values, located = _fetch(partition, pointers, mask, other, dtype)
    _is_polling(partition, unwrap(pointers)[0], unwrap(values)[0])
    _observe(partition, order, partition.cta.launch.races.releases_at(located), warps)
    return values


def _combine(partition: Partition, located: Located, pointers: Any, combine: Any, operands: Any) -> tuple[Any, Any]:
    """The old values of the active elements, and which of those changed. Repeated addresses take turns."""
    memory, site = partition.cta.memory, partition.site()
    pointers, *operands = map(located.select, (pointers, *operands))
    old, changed = np.zeros(located.length, operands[0].dtype), np.zeros(located.length, np.bool_)
    tags, left = np.zeros(located.length, np.uint8), np.arange(located.length)
    while left.size:
        _, firsts = np.unique(pointers[left] & ADDRESS_MASK, return_index=True)
        turn, left = left[firsts], np.delete(left, firsts)
        once = memory.locate(site, pointers[turn], None, located.size, writes=True)
        old[turn], tags[turn] = unwrap(memory.read(site, once, old.dtype))
        new = operands[0][turn] if combine is None else combine(old[turn], *(operand[turn] for operand in operands))
        changed[turn] = (unsigned(new) != unsigned(old[turn])) | (tags[turn] != 0)
        if changed[turn].any():
            memory.write(site, once, new)
    if combine is not None:
        memory.origins.check(tags, site)
    return spoil(located.spread(old), located.spread(tags)), changed


def reduce(partition: Partition, kind: Kind, pointers: Any, mask: Any, combine: Any, values: Any) -> GlobalAccess:
    """A copy engine's atomic update, which orders nothing."""
    values = partition.cta.origins.require(values, partition.site(), mask)
    located = partition.cta.memory.locate(partition.site(), pointers, mask, values.dtype.itemsize, writes=True)
    return _track(
        partition, kind, pointers, located, None, _combine(partition, located, pointers, combine, [values])[1]
    )


def update(
    partition: Partition,
    order: Order,
    pointers: Any,
    mask: Any,
    combine: Callable[..., Any] | None,
    operands: Sequence[Any],
    layout: Type | None,
    warps: Sequence[Warp] | None = None,
) -> Any:
    """Replaces each element by `combine(old, *operands)`, or with None by the operand. Returns the old values.

    Two operands make it a compare-and-swap. `warps` are those that run an access which has no layout.
    """
    cta, site = partition.cta, partition.site()
    located = cta.memory.locate(site, pointers, mask, operands[0].dtype.itemsize, writes=True)
    old, changed = _combine(partition, located, pointers, combine, operands)
    is_idle = _is_polling(partition, pointers, unwrap(old)[0]) and not changed.any()
    if not located.length:
        return old
    races = cta.launch.races
    previous = races.releases_at(located)
    access = _track(partition, _ATOMIC if order.spans_programs else _NARROW_ATOMIC, pointers, located, layout, changed)
    issue(partition, access, warps)
    if layout and access.warps > 1:
        warps = [partition.warps[rank] for rank in np.unique(located.select(partition.program.owners(layout)))]
    warps = warps or partition.warps[:1]
    swapped = (
        unsigned(located.select(unwrap(old)[0])) == unsigned(located.select(operands[0])) if operands[1:] else None
    )
    if not is_idle and (swapped is None or swapped.any()):
        if event := cta.actor.history.release(warps, site, order, previous):
            races.set_release(located, event.number, swapped)
        if event and order.releases:  # It tells of the atomic itself too.
            partition.emit(lambda warp: _catch_up(event.clock, warp), warps)
    _observe(partition, order, previous, warps)
    return old


def _catch_up(clock: Any, warp: Warp) -> None:
    np.maximum(clock, warp.clock[SEEN], out=clock)
