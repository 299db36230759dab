"""Finds in machine code the two ways in which `ptxas` before 13.3 miscompiles a wgmma."""

from __future__ import annotations

import enum
import functools
import itertools
import re
from typing import NamedTuple

from .sass import Block, Instruction, flow, place_of, span


class Kind(enum.Enum):
    # A descriptor of shared memory is computed from a register that nothing wrote.
    UNSET_DESCRIPTOR = "reads a descriptor that is not set"
    # Or from one that holds something else. In Triton's PTX, the upper word is a constant and the lower is not.
    STRANGE_DESCRIPTOR = "reads a descriptor that may hold another value"
    REUSED_OPERAND = "overwrites registers that a wgmma still reads"


class Fault(NamedTuple):
    kind: Kind
    address: int

    def __str__(self) -> str:
        return f"the instruction at {self.address:#x} {self.kind.value}"


def find(blocks: dict[int, Block]) -> list[Fault]:
    return [*_descriptor_faults(blocks), *_operand_faults(blocks)]


def doubts(ptx: str) -> set[Kind]:
    """What right code can show too.

    PTX may compute its descriptors. And where LLVM knows that a path is never taken, it leaves values undefined on it.
    """
    return {Kind.STRANGE_DESCRIPTOR, *[Kind.UNSET_DESCRIPTOR] * ("implicit-def" in ptx)}


_DESCRIPTOR = re.compile(r"gdesc\[(UR\d+)\]")
_IMMEDIATE = re.compile(r"-?0x\w+")
_ZERO = re.compile(r"[-~]?U?RZ|SRZ")
# What a descriptor is computed with, and spilled by.
_ARITHMETIC = re.compile(r"U?(MOV|IADD3|VIADD|IMAD|LEA|LOP3|SHF|SGXT|SEL|PRMT)|R2UR|CS2R|LDL|STL")


class _Values(NamedTuple):
    """What holds of each place on every path."""

    written: int
    constant: int
    swizzled: int  # It comes from a constant with a swizzling mode, in its top two bits.


def _is_swizzling(operand: str) -> bool:
    """`ptxas` may also subtract the constant's negation."""
    return bool(_IMMEDIATE.fullmatch(operand)) and 2**29 <= int(operand, 16) % 2**32 <= 2**32 - 2**29


class _Word(NamedTuple):
    """How one written place is computed."""

    target: int
    sources: int
    is_pure: bool  # from those and from immediates alone
    is_swizzling: bool


@functools.lru_cache(maxsize=1 << 14)
def _words(op: str, target: int, count: int, operands: tuple[str, ...]) -> tuple[_Word, ...]:
    if not _ARITHMETIC.fullmatch(op.partition(".")[0]):
        return (_Word(span(target, count), 0, False, False),)
    words = []
    for word in range(count):
        # The upper word of a wide product of offsets is its addend's. That of an immediate is its sign.
        inputs = operands[-1:] if word and "WIDE" in op else operands
        places = [place_of(operand) for operand in inputs]
        sources = sum({1 << place + word for place in places if place is not None})
        others = [operand for operand, place in zip(inputs, places, strict=True) if place is None]
        is_pure = all(_IMMEDIATE.fullmatch(operand) or _ZERO.fullmatch(operand) for operand in others)
        words.append(_Word(1 << target + word, sources, is_pure, not word and any(map(_is_swizzling, others))))
    return tuple(words)


def _compute(before: _Values, instruction: Instruction) -> _Values:
    if instruction.name == "CALL":  # The function may write any register.
        return before._replace(written=-1)
    if (first := instruction.target) is None:
        return before
    written, constant, swizzled = before
    for target, sources, is_pure, is_swizzling in _words(
        instruction.op, first, instruction.words, instruction.operands[1:]
    ):
        is_constant = is_pure and before.constant & sources == sources
        has_mode = is_swizzling or bool(before.swizzled & sources)
        # Guarded writes come in pairs, of which one happens. So this one has to be right, but need not be alone.
        written = written | target if before.written & sources == sources else written & ~target
        constant = constant | target if is_constant else constant & ~target
        swizzled = swizzled | target if has_mode else swizzled & ~target
    return _Values(written, constant, swizzled)


def _descriptor_faults(blocks: dict[int, Block]) -> list[Fault]:
    def merge(one: _Values, other: _Values) -> _Values:
        return _Values(*(a & b for a, b in zip(one, other, strict=True)))

    faults = []
    for values, instruction in flow(blocks, _Values(0, 0, 0), _compute, merge):
        # A commit with no dot is a wgmma too, on `gdesc[URZ]`.
        found = "GMMA" in instruction.op and _DESCRIPTOR.search(" ".join(instruction.operands))
        if not found or (first := place_of(found[1])) is None:
            continue
        # A's descriptor, unless A is in registers, and then B's.
        read = span(first, 4) if _left_operand(instruction) == 0 else span(first + 2, 2)
        upper = read & 0b1010 << first
        if values.written & read != read:
            faults.append(Fault(Kind.UNSET_DESCRIPTOR, instruction.address))
        elif values.constant & read != upper or values.swizzled & upper != upper:
            faults.append(Fault(Kind.STRANGE_DESCRIPTOR, instruction.address))
    return faults


_OPERAND_REGISTERS = 4
_OLDEST_GROUP = 8
# The registers that wgmmas in flight read: those not yet committed, then each group's, from the newest.
_InFlight = tuple[int, ...]


def _left_operand(wgmma: Instruction) -> int:
    first = place_of(wgmma.operands[1])
    return 0 if first is None else span(first, _OPERAND_REGISTERS)


def _fly(groups: _InFlight, instruction: Instruction) -> _InFlight:
    if instruction.op.startswith("WARPGROUP.DEPBAR") and not instruction.is_guarded:
        return groups[: 1 + int(instruction.operands[-1], 16)]
    if "GMMA" not in instruction.op:
        return groups
    groups = (groups[0] | _left_operand(instruction), *groups[1:])
    if "gsb0" not in instruction.operands:
        return groups
    if len(groups) > _OLDEST_GROUP:
        groups = (*groups[:-2], groups[-2] | groups[-1])
    return (0, *groups)


def _operand_faults(blocks: dict[int, Block]) -> list[Fault]:
    def merge(one: _InFlight, other: _InFlight) -> _InFlight:
        return tuple(a | b for a, b in itertools.zip_longest(one, other, fillvalue=0))

    start: _InFlight = (0,)
    return [
        Fault(Kind.REUSED_OPERAND, instruction.address)
        for groups, instruction in flow(blocks, start, _fly, merge)
        if any(groups)
        and (target := instruction.target) is not None
        and any(group & span(target, instruction.words) for group in groups)
    ]
