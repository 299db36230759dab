"""Pointers, and loads, stores and atomics in global memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..execution import global_races
from ..execution.handlers import Flow, handler
from ..ir.module import Op
from ..memory.global_memory import ADDRESS_MASK
from ..numerics import as_unsigned, unsigned
from ..sync.races import READ, WRITE

if TYPE_CHECKING:
    from ..execution.partition import Partition

_TURNS_TO_TIME_OUT = 1000
RMW: dict[int, Callable[[Any, Any], Any]] = dict(
    enumerate(
        (
            *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.add, np.add, np.maximum, np.minimum),
            *(as_unsigned(np.maximum), as_unsigned(np.minimum), lambda old, new: new),
        ),
        start=1,
    )
)


@handler("tt.addptr", flow=Flow.ELEMENTWISE)
def add_pointer(partition: Partition, op: Op, pointer: Any, offset: Any) -> Any:
    return pointer + offset.astype(np.int64, copy=False) * op.type.pointee.dtype.itemsize


@handler("tt.ptr_to_int", flow=Flow.ELEMENTWISE)
def pointer_to_integer(partition: Partition, op: Op, pointer: Any) -> Any:
    return pointer & ADDRESS_MASK


def _note_poll(partition: Partition, op: Op, pointers: Any, seen: Any) -> Any:
    """A program that keeps seeing the same thing may be waiting for another, which must then get a turn."""
    cta, observation = partition.cta, np.asarray(pointers).tobytes() + np.asarray(seen).tobytes()
    if cta.polls.get(op) == observation:
        cta.is_polling = True
        partition.emit(lambda warp: None)  # pauses the partition
    cta.polls[op] = observation
    return seen


@handler("tt.load")
def load(partition: Partition, op: Op, *operands: Any) -> Any:
    pointers, mask, other = op.optionals(operands)[:3]
    loaded = partition.cta.memory.load(partition.site(), pointers, op.type.dtype, mask, other)
    if op.attrs.get("isVolatile"):
        return _note_poll(partition, op, pointers, loaded)
    global_races.touch(partition, READ, pointers, mask, op.type, op.type.dtype.itemsize)
    return loaded


@handler("tt.atomic_load")
def atomic_load(partition: Partition, op: Op, pointers: Any, mask: Any = None) -> Any:
    return _note_poll(
        partition, op, pointers, partition.cta.memory.load(partition.site(), pointers, op.type.dtype, mask)
    )


@handler("tt.atomic_poll", flow=Flow.NESTED)
def atomic_poll(partition: Partition, op: Op, pointers: Any, expected: Any, *timeout: Any) -> Any:
    """There is no clock, so any timeout lasts the same number of turns."""
    seen = np.zeros(np.shape(pointers), np.bool_)
    for _ in range(_TURNS_TO_TIME_OUT) if timeout else itertools.count():
        seen |= partition.cta.memory.load(partition.site(), pointers, expected.dtype) == expected
        if seen.all():
            break
        partition.cta.is_polling = True
        partition.cta.count_steps(partition, 1)
        yield
    return seen[()]


@handler("tt.store", "tt.atomic_store")
def store(partition: Partition, op: Op, pointers: Any, values: Any, mask: Any = None) -> None:
    changed = partition.cta.memory.store(partition.site(), pointers, values, mask)
    kind = global_races.ATOMIC if op.name == "tt.atomic_store" else WRITE
    global_races.touch(partition, kind, pointers, mask, op.operand_types[0], values.dtype.itemsize, changed)


def update(
    partition: Partition, pointers: Any, mask: Any, combine: Callable[..., Any], *operands: Any
) -> tuple[Any, Any]:
    """Replaces each element by `combine(old, *operands)`. Returns the old, and a mask of those that changed.

    Repeated addresses take turns.
    """
    memory, site, shape = partition.cta.memory, partition.site(), np.shape(pointers)
    pointers, operands = np.ravel(pointers), tuple(np.broadcast_to(operand, shape).ravel() for operand in operands)
    old, changed = np.zeros(pointers.shape, operands[0].dtype), np.zeros(pointers.shape, np.bool_)
    left = np.flatnonzero(np.broadcast_to(True if mask is None else mask, shape))
    while left.size:
        _, firsts = np.unique(pointers[left] & ADDRESS_MASK, return_index=True)
        turn, left = left[firsts], np.delete(left, firsts)
        old[turn] = memory.load(site, pointers[turn], old.dtype)
        new = combine(old[turn], *(operand[turn] for operand in operands))
        changed[turn] = memory.store(site, pointers[turn], new, unsigned(new) != unsigned(old[turn]))
    return _note_poll(partition, partition.op, pointers, old.reshape(shape)[()]), changed.reshape(shape)


def _atomic(partition: Partition, op: Op, pointers: Any, mask: Any, combine: Callable[..., Any], *operands: Any) -> Any:
    old, changed = update(partition, pointers, mask, combine, *operands)
    global_races.touch(partition, global_races.ATOMIC, pointers, changed, op.operand_types[0], old.dtype.itemsize)
    return old


@handler("tt.atomic_rmw")
def atomic_rmw(partition: Partition, op: Op, pointers: Any, values: Any, mask: Any = None) -> Any:
    return _atomic(partition, op, pointers, mask, RMW[op.attrs["atomic_rmw_op"]], values)


@handler("tt.atomic_cas")
def atomic_cas(partition: Partition, op: Op, pointers: Any, expected: Any, values: Any) -> Any:
    swap = as_unsigned(lambda old, expected, new: np.where(old == expected, new, old))
    return _atomic(partition, op, pointers, None, swap, expected, values)
