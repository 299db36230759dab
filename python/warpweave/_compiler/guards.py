"""The expressions of `include/warpweave/Analysis/Guard.h`, which a launch computes and tests."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence

Guard = Sequence[int]


class Opcode(enum.IntEnum):
    CONSTANT, PARAMETER, PROGRAMS, COUNT = range(4)
    ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, MINIMUM, MAXIMUM, CAST = range(4, 12)
    TIMES, PLUS, AT_LEAST, DISTINCT, PAIRED = range(12, 17)


class Refusal(Exception):
    """A launch cannot take a plan. The text says why."""


def expressions_of(guard: Guard) -> Iterator[tuple[int, int, int, int]]:
    return zip(guard[::4], guard[1::4], guard[2::4], guard[3::4], strict=True)


def parameters_in(guard: Guard) -> set[int]:
    return {number for opcode, _, number, _ in expressions_of(guard) if opcode == Opcode.PARAMETER}
