"""Evaluates the formulas of `include/warpweave/Analysis/Formulas.h` for a launch."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

Formula = Sequence[int]

_UNKNOWN, _CONSTANT, _PARAMETER, _PROGRAMS, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MINIMUM, _MAXIMUM = range(10)
_OPERATIONS: dict[int, Callable[[float, float], float]] = {
    _ADD: operator.add,
    _SUBTRACT: operator.sub,
    _MULTIPLY: operator.mul,
    _DIVIDE: lambda left, right: left // (right or 1),
    _MINIMUM: min,
    _MAXIMUM: max,
}


class Facts(NamedTuple):
    """What is known of a launch."""

    grid: Sequence[int]
    arguments: Mapping[int, int]  # by the IR's parameters
    sms: int


def _terms(formula: Formula) -> Iterator[tuple[int, int]]:
    return zip(formula[::2], formula[1::2], strict=True)


def parameters_in(formula: Formula) -> set[int]:
    return {number for term, number in _terms(formula) if term == _PARAMETER}


def grows(formula: Formula) -> bool:
    """Whether it follows the program's number."""
    return any(term == _PROGRAMS for term, _ in _terms(formula))


def evaluate(formula: Formula, facts: Facts) -> float | None:
    """None if it is not known. Of two bounds, the one that is known counts."""
    stack: list[float | None] = []
    for term, number in _terms(formula):
        if term in _OPERATIONS:
            right, left = stack.pop(), stack.pop()
            if left is not None and right is not None:
                stack.append(_OPERATIONS[term](left, right))
            else:
                stack.append((right if left is None else left) if term in (_MINIMUM, _MAXIMUM) else None)
        elif term == _PROGRAMS:
            stack.append(facts.grid[number] if facts.grid else None)
        else:
            stack.append({_CONSTANT: number, _PARAMETER: facts.arguments.get(number)}.get(term))
    return stack[0]
