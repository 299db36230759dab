"""Evaluates a guard for a launch.

A value is a number, or an array with an axis for each program id, loop and lane that it depends on. A sum stays a list
of such terms, so its size is that of its largest.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .guards import Guard, Opcode, Refusal, expressions_of

MOST_VALUES = 1 << 22
_MOST_AXES = 32
# Sums of terms up to this are exact in doubles.
_FAR = 1 << 48


class _Term(NamedTuple):
    values: Any
    least: int
    most: int

    @classmethod
    def of(cls, values: Any) -> _Term:
        """A launch at a new size waits for its guard, and a call of NumPy's takes as long as a hundred of Python's."""
        if not _shape(values):
            return cls(int(values), int(values), int(values))
        return cls(values, int(values.min()), int(values.max()))


def _remainder(left: Any, right: Any) -> Any:
    if _shape(left) or _shape(right):
        return np.fmod(left, right)
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


_OPERATIONS: dict[int, Callable[[Any, Any], Any]] = {
    Opcode.ADD: operator.add,
    Opcode.SUBTRACT: operator.sub,
    Opcode.MULTIPLY: operator.mul,
    Opcode.DIVIDE: lambda left, right: (left - _remainder(left, right)) // right,
    Opcode.REMAINDER: _remainder,
    Opcode.MINIMUM: np.minimum,
    Opcode.MAXIMUM: np.maximum,
    Opcode.CAST: lambda value, _: value,
}


class Values:
    """Raises `Refusal` if a test fails. `integers` are the arguments, by the IR's parameters."""

    def __init__(self, guard: Guard, grid: Sequence[int], integers: Mapping[int, int]) -> None:
        self._grid, self._integers = grid, integers
        self._terms: list[list[_Term]] = []
        with np.errstate(over="ignore"):
            for expression in expressions_of(guard):
                self._terms.append(self._compute(*expression))

    def least(self, expression: int) -> int:
        return sum(term.least for term in self._terms[expression])

    def most(self, expression: int) -> int:
        return sum(term.most for term in self._terms[expression])

    def changes(self, expression: int, axis: int, group: int) -> bool:
        """Whether it has several values in some group of so many programs along the axis."""
        if len(shape := _shape(every := self._whole(expression))) <= axis or shape[-1 - axis] < group:
            return False
        along = np.moveaxis(every, -1 - axis, 0)
        groups = along[: len(along) // group * group].reshape(-1, group, along[0].size)
        return bool((groups != groups[:, :1]).any())

    def _whole(self, expression: int) -> Any:
        return functools.reduce(operator.add, _checked_sizes([term.values for term in self._terms[expression]]))

    def _compute(self, opcode: int, width: int, a: int, b: int) -> list[_Term]:
        if opcode in _OPERATIONS:
            left, right = _checked_sizes([self._whole(a), self._whole(b)])
            if opcode in (Opcode.DIVIDE, Opcode.REMAINDER) and self.least(b) <= 0 and not np.all(right):
                raise Refusal("an index may be divided by 0")
            return [_wrapped(_OPERATIONS[opcode](left, right), width)]
        if opcode == Opcode.CONSTANT:
            return [_Term.of(a)]
        if opcode == Opcode.PROGRAMS:
            return [_Term.of(self._grid[a])]
        if opcode == Opcode.PARAMETER:
            return [_wrapped(self._integers[a], width)]
        if opcode == Opcode.COUNT:
            first = self.least(a)
            count = _checked_size(max(1, self.most(b) - first))
            return [_Term(_along(width, np.arange(first, first + count)), first, first + count - 1)]
        if opcode == Opcode.PLUS:
            by_shape: dict[tuple[int, ...], _Term] = {}
            for term in map(_near, (*self._terms[a], *self._terms[b])):
                like = by_shape.get(shape := _shape(term.values))
                by_shape[shape] = _Term.of(like.values + term.values) if like else term
            return list(by_shape.values())
        if opcode == Opcode.TIMES:
            left, right = _checked_sizes([self._whole(a), self._whole(b)])
            return [_near(_Term.of(1.0 * left * right))]
        self._test(opcode, width, a, b)
        return []

    def _test(self, opcode: int, axis: int, a: int, b: int) -> None:
        if opcode == Opcode.AT_LEAST and self.least(a) < self.most(b):
            raise Refusal("an index may wrap or leave its bounds, or a size does not suit the tiles")
        if opcode == Opcode.DISTINCT and np.size(every := self._whole(a)) != np.unique(every).size:
            raise Refusal("two tiles may store to the same elements")
        if opcode == Opcode.PAIRED and len(_shape(every := self._whole(a))) > axis:
            places = np.moveaxis(every, -1 - axis, 0)
            if len(places) > 1 and not np.array_equal(places[::2], places[1::2]):
                raise Refusal("two neighbouring programs load different tiles")


def _shape(values: Any) -> tuple[int, ...]:
    return getattr(values, "shape", ())


def _wrapped(values: Any, bits: int) -> _Term:
    term, half = _Term.of(values), 1 << bits - 1
    if -half <= term.least and term.most < half:
        return term
    if _shape(values):
        return _Term.of(values.astype(f"i{bits // 8}").astype(np.int64))
    return _Term.of((term.least + half) % (2 * half) - half)


def _near(term: _Term) -> _Term:
    if not -_FAR <= term.least <= term.most <= _FAR:
        raise Refusal("an offset is over 2^48")
    return term


def _along(axis: int, values: Any) -> Any:
    if axis >= _MOST_AXES:
        raise Refusal(f"the indices depend on more than {_MOST_AXES} loops and lanes")
    return values.reshape(-1, *[1] * axis)


def _checked_sizes(arrays: list[Any]) -> list[Any]:
    if len(arrays) > 1 and len(shapes := set(filter(None, map(_shape, arrays)))) > 1:
        _checked_size(math.prod(np.broadcast_shapes(*shapes)))
    return arrays


def _checked_size(size: int) -> int:
    if size > MOST_VALUES:
        raise Refusal(f"an index takes more than {MOST_VALUES:,} values to list")
    return size
