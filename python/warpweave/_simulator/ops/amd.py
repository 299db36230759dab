"""AMD's own ops."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import numerics
from ..execution.handlers import Flow, handler
from ..execution.held import either
from ..execution.partition import Partition
from ..ir.module import Op
from ..memory.undefined import spoil, unwrap
from . import copies, memory
from .arithmetic import spread_over_pairs


def _pointers(op: Op, base: Any, offsets: Any) -> Any:
    pointer = next(type_ for type_ in op.operand_types if type_.element.startswith("!tt.ptr"))
    (base, of_base), (offsets, of_offsets) = unwrap(base), unwrap(offsets)
    return spoil(base + offsets.astype(np.int64) * pointer.pointee.dtype.itemsize, either(of_base, of_offsets))


@handler("amdg.buffer_load", flow=Flow.CARRY)
def buffer_load(partition: Partition, op: Op, *operands: Any) -> Any:
    base, offsets, _, mask, other = op.optionals(operands)
    return memory.load_masked(partition, op, _pointers(op, base, offsets), mask, other)


@handler("amdg.buffer_store", flow=Flow.CARRY)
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


@handler("amdg.buffer_load_to_local", flow=Flow.CARRY)
def buffer_load_to_local(partition: Partition, op: Op, *operands: Any) -> None:
    view, base, offsets, mask, other, _ = op.optionals(operands)
    copies.copy(partition, op, _pointers(op, base, offsets), op.operand_types[2], view, mask, other)


def _scaled(x: Any, scale: Any, dtype: Any) -> Any:
    """A scale is an exponent, by itself or in the exponent's bits of a bf16."""
    exponents = numerics.unsigned(scale) >> (7 if scale.itemsize == 2 else 0) & 0xFF
    return (x.astype(np.float32) * numerics.from_e8m0(exponents)).astype(dtype)


@handler("amdg.scaled_upcast_fp8", flow=Flow.ELEMENTWISE)
def upcast_fp8(partition: Partition, op: Op, x: Any, scale: Any) -> Any:
    return _scaled(x, scale, op.type.dtype)


def _per_element(op: Op, scale: Any) -> Any:
    axis = op.attrs["axis"]
    return np.repeat(scale, op.type.shape[axis] // scale.shape[axis], axis)


@handler(
    "amdg.scaled_upcast_fp4",
    flow=Flow.MIX,
    spread=lambda op, values, tags: either(spread_over_pairs(op, values, tags), _per_element(op, tags[1])),
)
def upcast_fp4(partition: Partition, op: Op, packed: Any, scale: Any) -> Any:
    return _scaled(numerics.unpack_fp4(packed, op.attrs["axis"]), _per_element(op, scale), op.type.dtype)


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
