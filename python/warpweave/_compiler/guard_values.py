"""Evaluates a guard for a launch.

A value is an array with an axis for each program id, loop and lane that it depends on. A sum stays a list of such
arrays, so its size is that of its largest term.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .guards import Guard, Opcode, Refusal, expressions_of

_OPERATIONS: dict[int, Callable[[Any, Any], Any]] = {
    Opcode.ADD: np.add,
    Opcode.SUBTRACT: np.subtract,
    Opcode.MULTIPLY: np.multiply,
    Opcode.DIVIDE: lambda left, right: (left - np.fmod(left, right)) // right,
    Opcode.REMAINDER: np.fmod,
    Opcode.MINIMUM: np.minimum,
    Opcode.MAXIMUM: np.maximum,
    Opcode.CAST: lambda value, _: value,
}
MOST_VALUES = 1 << 22
_MOST_AXES = 32
# Sums of terms up to this are exact in doubles.
_FAR = 1 << 48


class Values:
    """Raises `Refusal` if a test fails. `integers` are the arguments, by the IR's parameters."""

    def __init__(self, guard: Guard, grid: Sequence[int], integers: Mapping[int, int]) -> None:
        self._grid, self._integers = grid, integers
        self._values: list[list[Any]] = []
        with np.errstate(over="ignore"):
            for expression in expressions_of(guard):
                self._values.append(self._compute(*expression))

    def least(self, expression: int) -> int:
        return sum(int(term.min()) for term in self._values[expression])

    def most(self, expression: int) -> int:
        return sum(int(term.max()) for term in self._values[expression])

    def changes(self, expression: int, axis: int, group: int) -> float:
        """The share of the groups of so many programs along the axis in which it has several values."""
        if (every := self._whole(expression)).ndim <= axis or every.shape[-1 - axis] < group:
            return 0
        along = np.moveaxis(every, -1 - axis, 0)
        groups = along[: len(along) // group * group].reshape(-1, group, along[0].size)
        return float(np.ptp(groups, axis=1).astype(bool).mean())

    def _whole(self, expression: int) -> Any:
        return functools.reduce(np.add, _checked_sizes(self._values[expression]))

    def _compute(self, opcode: int, width: int, a: int, b: int) -> list[Any]:
        if opcode == Opcode.CONSTANT:
            return [np.int64(a)]
        if opcode == Opcode.PROGRAMS:
            return [np.int64(self._grid[a])]
        if opcode == Opcode.PARAMETER:
            return [_wrap(np.uint64(self._integers[a] % (1 << 64)), width)]
        if opcode == Opcode.COUNT:
            first = self.least(a)
            return [_along(width, first + np.arange(_checked_size(max(1, self.most(b) - first))))]
        if opcode == Opcode.AT_LEAST:
            if self.least(a) < self.most(b):
                raise Refusal("an index may wrap or leave its bounds, or a size does not suit the tiles")
            return []
        if opcode == Opcode.DISTINCT:
            if (every := self._whole(a)).size != np.unique(every).size:
                raise Refusal("two tiles may store to the same elements")
            return []
        if opcode == Opcode.PAIRED:
            places = np.moveaxis(every, -1 - width, 0) if (every := self._whole(a)).ndim > width else [0]
            if len(places) > 1 and not np.array_equal(places[::2], places[1::2]):
                raise Refusal("two neighbouring programs load different tiles")
            return []
        if opcode == Opcode.PLUS:
            by_shape: dict[tuple[int, ...], Any] = {}
            for term in (*self._values[a], *self._values[b]):
                by_shape[term.shape] = by_shape.get(term.shape, 0.0) + _near(term)
            return list(by_shape.values())
        left, right = _checked_sizes([self._whole(a), self._whole(b)])
        if opcode == Opcode.TIMES:
            return [_near(np.multiply(left, right, dtype=np.float64))]
        if opcode in (Opcode.DIVIDE, Opcode.REMAINDER) and not right.all():
            raise Refusal("an index may be divided by 0")
        return [_wrap(_OPERATIONS[opcode](left, right), width)]


def _wrap(value: Any, bits: int) -> Any:
    return value.astype(f"i{bits // 8}").astype(np.int64)


def _near(term: Any) -> Any:
    if not -_FAR <= term.min() <= term.max() <= _FAR:
        raise Refusal("an offset is over 2^48")
    return term


def _along(axis: int, values: Any) -> Any:
    if axis >= _MOST_AXES:
        raise Refusal(f"the indices depend on more than {_MOST_AXES} loops and lanes")
    return values.reshape(-1, *[1] * axis)


def _checked_sizes(arrays: list[Any]) -> list[Any]:
    if len(shapes := {each.shape for each in arrays if each.ndim}) > 1:
        _checked_size(math.prod(np.broadcast_shapes(*shapes)))
    return arrays


def _checked_size(size: int) -> int:
    if size > MOST_VALUES:
        raise Refusal(f"an index takes more than {MOST_VALUES:,} values to list")
    return size
