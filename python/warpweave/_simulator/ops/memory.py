"""Pointers, and loads, stores and atomics in global memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import global_races
from ..global_memory import ADDRESS_MASK
from ..ir import Op
from ..meanings import Flow, meaning
from ..numerics import as_unsigned, unsigned
from ..races import READ, WRITE

if TYPE_CHECKING:
    from ..team import Team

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


@meaning("tt.addptr", flow=Flow.ELEMENTWISE)
def add_pointer(team: Team, op: Op, pointer: Any, offset: Any) -> Any:
    return pointer + offset.astype(np.int64, copy=False) * op.type.pointee.dtype.itemsize


@meaning("tt.ptr_to_int", flow=Flow.ELEMENTWISE)
def pointer_to_integer(team: Team, op: Op, pointer: Any) -> Any:
    return pointer & ADDRESS_MASK


def _note_poll(team: Team, op: Op, pointers: Any, seen: Any) -> Any:
    """A program that keeps seeing the same thing may be waiting for another, which must then get a turn."""
    cta, observation = team.cta, np.asarray(pointers).tobytes() + np.asarray(seen).tobytes()
    if cta.polls.get(op) == observation:
        cta.is_polling = True
        team.emit(lambda warp: None)  # pauses the team
    cta.polls[op] = observation
    return seen


@meaning("tt.load")
def load(team: Team, op: Op, *operands: Any) -> Any:
    pointers, mask, other = op.optionals(operands)[:3]
    loaded = team.cta.memory.load(team.site(), pointers, op.type.dtype, mask, other)
    if op.attrs.get("isVolatile"):
        return _note_poll(team, op, pointers, loaded)
    global_races.touch(team, READ, pointers, mask, op.type, op.type.dtype.itemsize)
    return loaded


@meaning("tt.atomic_load")
def atomic_load(team: Team, op: Op, pointers: Any, mask: Any = None) -> Any:
    return _note_poll(team, op, pointers, team.cta.memory.load(team.site(), pointers, op.type.dtype, mask))


@meaning("tt.atomic_poll", flow=Flow.NESTED)
def atomic_poll(team: Team, op: Op, pointers: Any, expected: Any, *timeout: Any) -> Any:
    """There is no clock, so any timeout lasts the same number of turns."""
    seen = np.zeros(np.shape(pointers), np.bool_)
    for _ in range(_TURNS_TO_TIME_OUT) if timeout else itertools.count():
        seen |= team.cta.memory.load(team.site(), pointers, expected.dtype) == expected
        if seen.all():
            break
        team.cta.is_polling = True
        team.cta.count_steps(team, 1)
        yield
    return seen[()]


@meaning("tt.store", "tt.atomic_store")
def store(team: Team, op: Op, pointers: Any, values: Any, mask: Any = None) -> None:
    changed = team.cta.memory.store(team.site(), pointers, values, mask)
    kind = global_races.ATOMIC if op.name == "tt.atomic_store" else WRITE
    global_races.touch(team, kind, pointers, mask, op.operand_types[0], values.dtype.itemsize, changed)


def update(team: Team, pointers: Any, mask: Any, combine: Callable[..., Any], *operands: Any) -> tuple[Any, Any]:
    """Replaces each element by `combine(old, *operands)`. Returns the old, and a mask of those that changed.

    Repeated addresses take turns.
    """
    memory, site, shape = team.cta.memory, team.site(), np.shape(pointers)
    pointers, operands = np.ravel(pointers), tuple(np.broadcast_to(operand, shape).ravel() for operand in operands)
    old, changed = np.zeros(pointers.shape, operands[0].dtype), np.zeros(pointers.shape, np.bool_)
    left = np.flatnonzero(np.broadcast_to(True if mask is None else mask, shape))
    while left.size:
        _, firsts = np.unique(pointers[left] & ADDRESS_MASK, return_index=True)
        turn, left = left[firsts], np.delete(left, firsts)
        old[turn] = memory.load(site, pointers[turn], old.dtype)
        new = combine(old[turn], *(operand[turn] for operand in operands))
        changed[turn] = memory.store(site, pointers[turn], new, unsigned(new) != unsigned(old[turn]))
    return _note_poll(team, team.op, pointers, old.reshape(shape)[()]), changed.reshape(shape)


def _atomic(team: Team, op: Op, pointers: Any, mask: Any, combine: Callable[..., Any], *operands: Any) -> Any:
    old, changed = update(team, pointers, mask, combine, *operands)
    global_races.touch(team, global_races.ATOMIC, pointers, changed, op.operand_types[0], old.dtype.itemsize)
    return old


@meaning("tt.atomic_rmw")
def atomic_rmw(team: Team, op: Op, pointers: Any, values: Any, mask: Any = None) -> Any:
    return _atomic(team, op, pointers, mask, RMW[op.attrs["atomic_rmw_op"]], values)


@meaning("tt.atomic_cas")
def atomic_cas(team: Team, op: Op, pointers: Any, expected: Any, values: Any) -> Any:
    swap = as_unsigned(lambda old, expected, new: np.where(old == expected, new, old))
    return _atomic(team, op, pointers, None, swap, expected, values)
