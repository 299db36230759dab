"""Pointers, and loads, stores and atomics in global memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..execution import accesses
from ..execution.handlers import Flow, handler
from ..execution.held import used
from ..execution.partition import Partition
from ..ir.module import Op
from ..numerics import as_unsigned
from ..sync.releases import Order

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
_EXCHANGE = 10
_ACQUIRE, _RELEASE, _ACQUIRE_RELEASE = 2, 3, 4
_CTA = 2
swap_if_equal = as_unsigned(lambda old, expected, new: np.where(old == expected, new, old))


@handler("tt.addptr", flow=Flow.ELEMENTWISE)
def add_pointer(partition: Partition, op: Op, pointer: Any, offset: Any) -> Any:
    return pointer + offset.astype(np.int64, copy=False) * op.type.pointee.dtype.itemsize


@handler("tt.ptr_to_int", flow=Flow.ELEMENTWISE)
def pointer_to_integer(partition: Partition, op: Op, pointer: Any) -> Any:
    return partition.cta.memory.as_integer(pointer)


def _order(op: Op) -> Order:
    semantics = op.attrs["sem"]
    return Order(
        semantics in (_ACQUIRE, _ACQUIRE_RELEASE), semantics in (_RELEASE, _ACQUIRE_RELEASE), op.attrs["scope"] != _CTA
    )


def _readers(partition: Partition, op: Op) -> Any:
    """One thread makes an atomic access to a scalar."""
    return partition.warps if op.operand_types[0].shape else partition.warps[:1]


def load_masked(partition: Partition, op: Op, pointers: Any, mask: Any, other: Any) -> Any:
    if op.attrs.get("isVolatile"):
        loaded = accesses.poll(partition, Order(), pointers, mask, other, op.type.dtype, partition.warps)
    else:
        loaded = accesses.load(partition, pointers, mask, other, op.type.dtype, op.type)
    return accesses.without_other(partition, loaded, mask)


@handler("tt.load", flow=Flow.CARRY)
def load(partition: Partition, op: Op, *operands: Any) -> Any:
    return load_masked(partition, op, *op.optionals(operands)[:3])


@handler("tt.atomic_load")
def atomic_load(partition: Partition, op: Op, pointers: Any, mask: Any = None) -> Any:
    return accesses.poll(partition, _order(op), pointers, mask, None, op.type.dtype, _readers(partition, op))


@handler("tt.atomic_poll", flow=Flow.NESTED)
def atomic_poll(partition: Partition, op: Op, pointers: Any, expected: Any, *timeout: Any) -> Any:
    """There is no clock, so any timeout lasts the same number of turns."""
    pointers, expected = used(partition, pointers), used(partition, expected)
    seen = np.zeros(np.shape(pointers), np.bool_)
    for _ in range(_TURNS_TO_TIME_OUT) if timeout else itertools.count():
        found = accesses.poll(partition, _order(op), pointers, None, None, expected.dtype, _readers(partition, op))
        seen |= used(partition, found) == expected
        if seen.all():
            break
        partition.cta.is_polling = True
        partition.cta.count_steps(partition, 1)
        yield
    return seen[()]


@handler("tt.store", flow=Flow.CARRY)
def store(partition: Partition, op: Op, pointers: Any, values: Any, mask: Any = None) -> None:
    accesses.store(partition, pointers, mask, values, op.operand_types[0])


@handler("tt.atomic_store")
def atomic_store(partition: Partition, op: Op, pointers: Any, values: Any, mask: Any = None) -> None:
    accesses.update(partition, _order(op), pointers, mask, None, [values], op.operand_types[0])


@handler("tt.atomic_rmw")
def atomic_rmw(partition: Partition, op: Op, pointers: Any, values: Any, mask: Any = None) -> Any:
    combine = None if op.attrs["atomic_rmw_op"] == _EXCHANGE else RMW[op.attrs["atomic_rmw_op"]]
    return accesses.update(partition, _order(op), pointers, mask, combine, [values], op.type)


@handler("tt.atomic_cas")
def atomic_cas(partition: Partition, op: Op, pointers: Any, expected: Any, values: Any) -> Any:
    return accesses.update(partition, _order(op), pointers, None, swap_if_equal, [expected, values], op.type)
