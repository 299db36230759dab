"""Applies an op to values that are still being computed, or are undefined in part."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ir.module import Op
from ..memory.undefined import DEFINED, Held, Pending, Undefined, spoil, unwrap
from .handlers import Flow, Handler

if TYPE_CHECKING:
    from .partition import Partition


def apply_to_held(partition: Partition, op: Op, handler: Handler, operands: list[Any]) -> Any:
    for at, operand in enumerate(operands):
        if isinstance(operand, Pending):
            operand.use(partition)
            operands[at] = operand.value
    if handler.flow is Flow.CARRY or not any(isinstance(operand, Undefined) for operand in operands):
        return handler.run(partition, op, *operands)
    values = [unwrap(operand)[0] for operand in operands]
    tags = [
        np.broadcast_to(unwrap(o)[1], v.shape) if _is_data(v) else DEFINED
        for o, v in zip(operands, values, strict=True)
    ]
    if handler.flow is Flow.EFFECT:
        _check_effect(partition, values, tags)
        return handler.run(partition, op, *values)
    results = handler.run(partition, op, *values)
    if handler.flow is Flow.MOVE:
        spread = handler.run(partition, op, *tags)
    elif handler.spread:
        spread = handler.spread(op, values, tags)
    else:
        spread = _elementwise(op, values, tags) if handler.flow is Flow.ELEMENTWISE else max(t.max() for t in tags)
    if len(op.results) == 1:
        return spoil(results, spread)
    spreads = spread if handler.flow is Flow.MOVE else [spread] * len(results)
    return [spoil(result, part) for result, part in zip(results, spreads, strict=True)]


def used(partition: Partition, value: Any) -> Any:
    """A value that decides what the partition's current op does."""
    if isinstance(value, Held):
        return apply_to_held(partition, partition.op, Handler(lambda _, op, value: value, Flow.EFFECT), [value])
    return value


def either(*tags: Any) -> Any:
    return functools.reduce(np.maximum, tags)


def _is_data(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic))


def _elementwise(op: Op, values: list[Any], tags: list[Any]) -> Any:
    if op.name == "arith.select":
        return np.maximum(tags[0], np.where(values[0], tags[1], tags[2]))
    if op.name not in ("arith.andi", "arith.ori", "arith.muli"):
        return either(*tags)
    # One defined operand can decide the result.
    deciding = [(~value if op.name == "arith.ori" else value) == 0 for value in values]
    return either(*tags) * ~(deciding[0] & (tags[0] == 0) | deciding[1] & (tags[1] == 0))


def _check_effect(partition: Partition, values: list[Any], tags: list[Any]) -> None:
    """Nothing undefined may get past the op's mask or predicate, which is its Boolean operand after the first."""
    gates = (v | (t != 0) for v, t in zip(values[1:], tags[1:], strict=True) if _is_data(v) and v.dtype == np.bool_)
    gate, site = next(gates, np.True_), partition.site()
    for operand in tags:
        if operand.any():
            partition.cta.origins.check(operand * gate, site)
