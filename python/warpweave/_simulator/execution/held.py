"""Values that an op may not simply use: those still being computed, and those read from unwritten shared memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import SimulationError
from ..ir.module import Op
from ..ir.syntax import Array
from .handlers import Flow, Handler

if TYPE_CHECKING:
    from .partition import Partition


class Held:
    def __init__(self, value: Any) -> None:
        self.value = value


class Pending(Held):
    """The result of an asynchronous instruction."""

    def use(self, partition: Partition) -> None:
        """Called before the partition's current op reads the value."""
        raise NotImplementedError


class Unwritten(Held):
    """Pipelined loops read ahead and drop what they read, so garbage is a fault only once it has an effect."""

    def __init__(self, value: Any, where: Array, origin: str) -> None:
        super().__init__(value)
        self.where, self.origin = where, origin


def apply_to_held(partition: Partition, op: Op, handler: Handler, operands: list[Any]) -> Any:
    for at, operand in enumerate(operands):
        if isinstance(operand, Pending):
            operand.use(partition)
            operands[at] = operand.value
    garbage = next((operand for operand in operands if isinstance(operand, Unwritten)), None)
    if garbage is None:
        return handler.run(partition, op, *operands)
    values = [operand.value if isinstance(operand, Unwritten) else operand for operand in operands]
    masks = [
        o.where if isinstance(o, Unwritten) else np.zeros(np.shape(o), np.bool_) if _is_data(o) else np.False_
        for o in operands
    ]
    if handler.flow is Flow.EFFECT:
        if _has_effect(values, masks):
            raise SimulationError(garbage.origin + partition.site().explain(f"{op.name} uses what was read"))
        return handler.run(partition, op, *values)
    results = handler.run(partition, op, *values)
    if handler.flow is Flow.MOVE:
        where = handler.run(partition, op, *masks)
    else:
        where = _elementwise(op, values, masks) if handler.flow is Flow.ELEMENTWISE else np.True_
    if len(op.results) == 1:
        return spoil(results, where, garbage.origin)
    wheres = where if handler.flow is Flow.MOVE else [where] * len(results)
    return [spoil(result, part, garbage.origin) for result, part in zip(results, wheres, strict=True)]


def used(partition: Partition, value: Any) -> Any:
    """A value that decides what the partition's current op does."""
    if isinstance(value, Held):
        return apply_to_held(partition, partition.op, Handler(lambda partition, op, value: value, Flow.EFFECT), [value])
    return value


def spoil(value: Any, where: Any, origin: str) -> Any:
    if isinstance(value, Pending):
        value.value = spoil(value.value, where, origin)
        return value
    if isinstance(value, Unwritten):
        value, where = value.value, where | value.where
    return Unwritten(value, np.broadcast_to(where, np.shape(value)), origin) if where.any() else value


def _is_data(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic))


def _elementwise(op: Op, values: list[Any], masks: list[Any]) -> Any:
    if op.name == "arith.select":
        return masks[0] | np.where(values[0], masks[1], masks[2])
    if op.name == "arith.andi":
        return masks[0] & (masks[1] | (values[1] != 0)) | masks[1] & (values[0] != 0)
    return np.any(np.broadcast_arrays(*masks), axis=0)


def _has_effect(values: list[Any], masks: list[Any]) -> bool:
    """Whether any garbage gets past the op's mask or predicate, which is its Boolean operand after the first."""
    gates = [
        value | mask
        for value, mask in zip(values[1:], masks[1:], strict=True)
        if _is_data(value) and value.dtype == np.bool_
    ]
    return any((mask & gates[0] if gates else mask).any() for mask in masks)
