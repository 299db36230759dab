"""Disassembles sm_90 machine code into basic blocks, with the registers that each instruction reads and writes."""

from __future__ import annotations

import functools
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from triton import knobs

from .cubin import Cubin

State = TypeVar("State")

_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(@!?U?P\w+ )?\s*([\w.]+)\s*(.*?)\s*;")
_PREDICATE = re.compile(r"!?U?P[\dTR]")
_REGISTER = re.compile(r"[-~|]*(U?)R(\d+)\b")
_STACK = re.compile(r"\[R1(?:\+(0x\w+))?\]")
# Then come the spare places of `_name_swaps`, one for each register.
_FIRST_UNIFORM, _REGISTERS = 256, 320
_FIRST_STACK_WORD = 2 * _REGISTERS
_SPARE, _XOR = "spare of ", "0x3c"
_INSTRUCTION_BYTES = 16
# These read the register that they name first.
_NO_RESULT = {"BAR", "BRA", "BRX", "CALL", "FCHK", "JMX", "NANOSLEEP", "R2B", "R2P", "RET", "UR2UP", "WARPSYNC"}
_DOUBLES = {"DADD", "DFMA", "DMUL", "CS2R"}


def place_of(operand: str) -> int | None:
    """Numbers a register, a uniform register or a word of the stack. A set of places is a bit mask."""
    if register := _REGISTER.match(operand):
        return int(register[2]) + _FIRST_UNIFORM * bool(register[1])
    if operand.startswith(_SPARE):
        return _REGISTERS + int(operand.removeprefix(_SPARE))
    slot = _STACK.fullmatch(operand)
    return _FIRST_STACK_WORD + int(slot[1] or "0", 16) // 4 if slot else None


def span(first: int, count: int) -> int:
    return (1 << count) - 1 << first


class Instruction(NamedTuple):
    address: int
    is_guarded: bool
    op: str
    operands: tuple[str, ...]  # without predicates
    has_predicate: bool

    @property
    def name(self) -> str:
        return self.op.partition(".")[0]

    @property
    def target(self) -> int | None:
        """The first place that it writes."""
        if not self.operands or self.name in _NO_RESULT or "SETP" in self.op:
            return None
        return place_of(self.operands[0])

    @property
    def words(self) -> int:
        """How many places it writes."""
        return _words(self.op)


@functools.cache
def _words(op: str) -> int:
    name, *modifiers = op.split(".")
    if name.endswith("GMMA"):
        return int(modifiers[0].split("x")[1]) // (4 if modifiers[1:2] == ["F16"] else 2)
    if name == "LDSM":
        return int(modifiers[-1]) if modifiers[-1] in ("2", "4") else 1
    if "128" in modifiers:
        return 4
    return 2 if "64" in modifiers or "WIDE" in modifiers or (name in _DOUBLES and "32" not in modifiers) else 1


class Block(NamedTuple):
    instructions: list[Instruction]
    successors: list[int]


def _disassemble(code: bytes) -> Iterator[Instruction]:
    # The bare code, as one release's `nvdisasm` does not read another's ELF.
    with tempfile.NamedTemporaryFile(suffix=".bin") as file:
        file.write(code)
        file.flush()
        command = [knobs.nvidia.nvdisasm.path, "--binary", "SM90a", "--no-dataflow", file.name]
        text = subprocess.run(command, capture_output=True, text=True, check=True, close_fds=False).stdout
    yield from parse(text)


def parse(text: str) -> Iterator[Instruction]:
    for address, guard, op, rest in _LINE.findall(text):
        written = rest.split(", ") if rest else []
        operands = tuple(operand for operand in written if not _PREDICATE.fullmatch(operand))
        yield Instruction(int(address, 16), bool(guard), op, operands, len(operands) < len(written))


def _successors(instruction: Instruction, indirect: dict[int, tuple[int, ...]]) -> list[int] | None:
    """None if it simply goes on."""
    name, following = instruction.name, instruction.address + _INSTRUCTION_BYTES
    if name == "BRX":
        targets = list(indirect[instruction.address])
    elif name == "BRA" or instruction.op.startswith("CALL.REL"):
        targets = [int(instruction.operands[-1], 16)]
    elif name in ("EXIT", "RET") or instruction.op == "BPT.TRAP":
        targets = []
    else:
        return None
    is_conditional = instruction.is_guarded or instruction.has_predicate or instruction.op.startswith("BRA.DIV")
    return targets + [following] * (is_conditional or name == "CALL")


def _name_swaps(code: list[Instruction]) -> None:
    """Spells `a ^= b; b ^= a; a ^= b`, with which `ptxas` swaps registers, as three moves."""
    begun: dict[frozenset[int | None], list[int]] = {}
    for at, instruction in enumerate(code):
        if not instruction.name.endswith("LOP3") or instruction.operands[-1] != _XOR:
            continue
        pair = frozenset(map(place_of, instruction.operands[1:3]))
        if instruction.target not in pair or None in pair:
            continue
        steps = begun[pair] = [*begun.get(pair, [])[-2:], at]
        if len(steps) == 3 and instruction.target == code[steps[0]].target != code[steps[1]].target:
            a, b, spare = instruction.operands[0], code[steps[1]].operands[0], f"{_SPARE}{instruction.target}"
            for step, operands in zip(begun.pop(pair), ((spare, b), (b, a), (a, spare)), strict=True):
                code[step] = code[step]._replace(op="MOV", operands=operands)


def split(instructions: list[Instruction], indirect: dict[int, tuple[int, ...]]) -> dict[int, Block]:
    """Basic blocks, by their addresses."""
    exits = {each.address: found for each in instructions if (found := _successors(each, indirect)) is not None}
    starts = {
        0,
        *(address + _INSTRUCTION_BYTES for address in exits),
        *(to for found in exits.values() for to in found),
    }
    blocks: dict[int, Block] = {}
    for instruction in instructions:
        if instruction.address in starts:
            block = blocks[instruction.address] = Block([], [])
        block.instructions.append(instruction)
        block.successors[:] = exits.get(instruction.address, [instruction.address + _INSTRUCTION_BYTES])
    for block in blocks.values():
        _name_swaps(block.instructions)
    return blocks


def blocks_of(cubin: Cubin) -> dict[int, Block]:
    return split(list(_disassemble(cubin.code)), cubin.branch_targets)


def flow(
    blocks: dict[int, Block],
    start: State,
    step: Callable[[State, Instruction], State],
    merge: Callable[[State, State], State],
) -> Iterator[tuple[State, Instruction]]:
    """Solves a forward dataflow problem, and yields each reachable instruction with the state ahead of it."""
    entering, waiting = {0: start}, {0}
    while waiting:
        waiting.remove(address := min(waiting))
        state = functools.reduce(step, blocks[address].instructions, entering[address])
        for successor in filter(blocks.__contains__, blocks[address].successors):
            merged = merge(entering[successor], state) if successor in entering else state
            if entering.get(successor) != merged:
                entering[successor] = merged
                waiting.add(successor)
    for address, state in sorted(entering.items()):
        for instruction in blocks[address].instructions:
            yield state, instruction
            state = step(state, instruction)
