"""AMD's own ops."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import global_races
from ..ir import Op
from ..meanings import Flow, meaning
from ..races import READ
from . import copies, memory

if TYPE_CHECKING:
    from ..team import Team


def _pointers(op: Op, base: Any, offsets: Any) -> Any:
    pointer = next(type_ for type_ in op.operand_types if type_.element.startswith("!tt.ptr"))
    return base + offsets.astype(np.int64) * pointer.pointee.dtype.itemsize


@meaning("amdg.buffer_load")
def buffer_load(team: Team, op: Op, *operands: Any) -> Any:
    base, offsets, _, mask, other = op.optionals(operands)
    pointers = _pointers(op, base, offsets)
    loaded = team.cta.memory.load(team.site(), pointers, op.type.dtype, mask, other)
    global_races.touch(team, READ, pointers, mask, op.type, op.type.dtype.itemsize)
    return loaded


@meaning("amdg.buffer_store")
def buffer_store(team: Team, op: Op, *operands: Any) -> None:
    values, base, offsets, _, mask = op.optionals(operands)
    memory.store(team, op, _pointers(op, base, offsets), values, mask)


@meaning("amdg.buffer_atomic_rmw")
def buffer_atomic_rmw(team: Team, op: Op, *operands: Any) -> Any:
    base, offsets, values, _, mask = op.optionals(operands)
    return memory.atomic_rmw(team, op, _pointers(op, base, offsets), values, mask)


@meaning("amdg.buffer_atomic_cas")
def buffer_atomic_cas(team: Team, op: Op, base: Any, offsets: Any, expected: Any, values: Any, *stride: Any) -> Any:
    return memory.atomic_cas(team, op, _pointers(op, base, offsets), expected, values)


@meaning("amdg.buffer_load_to_local")
def buffer_load_to_local(team: Team, op: Op, *operands: Any) -> None:
    view, base, offsets, mask, other, _ = op.optionals(operands)
    copies.copy(team, op, _pointers(op, base, offsets), op.operand_types[2], view, mask, other)


@meaning("amdg.cond_barrier")
def conditional_barrier(team: Team, op: Op, predicate: Any) -> None:
    """The hardware counts arrivals, so the waves that take this one fall a barrier behind the others."""
    team.sync(team.barrier, len(team.warps), team.warps_where(predicate))


@meaning("llvm.fence")
def fence(team: Team, op: Op) -> None:
    """A wait for the wave's LDS accesses, which `steps` has read."""


@meaning("rocdl.readfirstlane", flow=Flow.MIX)
def first_lane(team: Team, op: Op, x: Any) -> Any:
    return np.repeat(team.by_warp(x)[:, 0], team.program.lanes) if x.ndim else x


@meaning("amdg.extract_slice", flow=Flow.MOVE)
def extract_slice(team: Team, op: Op, x: Any) -> Any:
    return x[tuple(slice(at, at + size) for at, size in zip(op.attrs["static_offsets"], op.type.shape, strict=True))]


@meaning("amdg.concat", flow=Flow.MOVE)
def concatenate(team: Team, op: Op, *tiles: Any) -> Any:
    counts = [whole // part for whole, part in zip(op.type.shape, tiles[0].shape, strict=True)]
    for axis in reversed(range(len(counts))):
        tiles = tuple(
            np.concatenate(tiles[at : at + counts[axis]], axis)
            for at in range(0, math.prod(counts[: axis + 1]), counts[axis])
        )
    return tiles[0]
