"""AMD's own ops."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..execution import global_races
from ..execution.handlers import Flow, handler
from ..ir.module import Op
from ..sync.races import READ
from . import copies, memory

if TYPE_CHECKING:
    from ..execution.partition import Partition


def _pointers(op: Op, base: Any, offsets: Any) -> Any:
    pointer = next(type_ for type_ in op.operand_types if type_.element.startswith("!tt.ptr"))
    return base + offsets.astype(np.int64) * pointer.pointee.dtype.itemsize


@handler("amdg.buffer_load")
def buffer_load(partition: Partition, op: Op, *operands: Any) -> Any:
    base, offsets, _, mask, other = op.optionals(operands)
    pointers = _pointers(op, base, offsets)
    loaded = partition.cta.memory.load(partition.site(), pointers, op.type.dtype, mask, other)
    global_races.touch(partition, READ, pointers, mask, op.type, op.type.dtype.itemsize)
    return loaded


@handler("amdg.buffer_store")
def buffer_store(partition: Partition, op: Op, *operands: Any) -> None:
    values, base, offsets, _, mask = op.optionals(operands)
    memory.store(partition, op, _pointers(op, base, offsets), values, mask)


@handler("amdg.buffer_atomic_rmw")
def buffer_atomic_rmw(partition: Partition, op: Op, *operands: Any) -> Any:
    base, offsets, values, _, mask = op.optionals(operands)
    return memory.atomic_rmw(partition, op, _pointers(op, base, offsets), values, mask)


@handler("amdg.buffer_atomic_cas")
def buffer_atomic_cas(
    partition: Partition, op: Op, base: Any, offsets: Any, expected: Any, values: Any, *stride: Any
) -> Any:
    return memory.atomic_cas(partition, op, _pointers(op, base, offsets), expected, values)


@handler("amdg.buffer_load_to_local")
def buffer_load_to_local(partition: Partition, op: Op, *operands: Any) -> None:
    view, base, offsets, mask, other, _ = op.optionals(operands)
    copies.copy(partition, op, _pointers(op, base, offsets), op.operand_types[2], view, mask, other)


@handler("amdg.cond_barrier")
def conditional_barrier(partition: Partition, op: Op, predicate: Any) -> None:
    """The hardware counts arrivals, so the waves that take this one fall a barrier behind the others."""
    partition.sync(partition.barrier, len(partition.warps), partition.warps_where(predicate))


@handler("llvm.fence")
def fence(partition: Partition, op: Op) -> None:
    """A wait for the wave's LDS accesses, which `steps` has read."""


@handler("rocdl.readfirstlane", flow=Flow.MIX)
def first_lane(partition: Partition, op: Op, x: Any) -> Any:
    return np.repeat(partition.by_warp(x)[:, 0], partition.program.lanes) if x.ndim else x


@handler("amdg.extract_slice", flow=Flow.MOVE)
def extract_slice(partition: Partition, op: Op, x: Any) -> Any:
    return x[tuple(slice(at, at + size) for at, size in zip(op.attrs["static_offsets"], op.type.shape, strict=True))]


@handler("amdg.concat", flow=Flow.MOVE)
def concatenate(partition: Partition, op: Op, *tiles: Any) -> Any:
    counts = [whole // part for whole, part in zip(op.type.shape, tiles[0].shape, strict=True)]
    for axis in reversed(range(len(counts))):
        tiles = tuple(
            np.concatenate(tiles[at : at + counts[axis]], axis)
            for at in range(0, math.prod(counts[: axis + 1]), counts[axis])
        )
    return tiles[0]
