"""Reads from the LLVM dialect what lowering adds to each TTGIR op: barriers, counter waits and scratch accesses.

Every TTGIR op was located at its own line before it was lowered, so a location here names the op.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import UnsupportedError
from ..ir.module import Op
from ..ir.syntax import DTYPES, Array, parse_type
from ..sync.races import byte_mask
from .llvm_values import DataDependent, Instruction, ThreadValues


class Barrier(NamedTuple):
    """All the warps of the region meet."""


class LaneBarrier(NamedTuple):
    """The lanes of each warp meet."""


class CounterWait(NamedTuple):
    """AMD's `s_waitcnt`."""

    lds: bool  # whether it waits for the wave's LDS accesses
    copies: int | None = None  # how many asynchronous copy instructions may stay in flight


class TensorWait(NamedTuple):
    """`tcgen05.wait`: for the warp's own stores to tensor memory, or else for its loads."""

    stores: bool


@dataclass
class Scratch:
    """The bytes of an op's scratch buffer that each warp touches between two barriers, as bit masks."""

    reads: list[int]
    writes: list[int]


Step = Barrier | LaneBarrier | CounterWait | TensorWait | Scratch

_INSTRUCTION = re.compile(r'\s*(?:(%[^\s:,]+)\S* = )?"([\w.]+)"\(([^)]*)\)')
_LINE_OF = re.compile(r'^(#loc\d*) = loc\(".*":(\d+):\d+\)$')
# Most of the text only packs and unpacks registers.
_PLUMBING = {"llvm.insertvalue", "llvm.extractvalue", "llvm.insertelement", "llvm.extractelement", "llvm.mlir.undef"}
_BARRIERS = {
    "nvvm.cluster.wait",
    "nvvm.barrier0",
    "nvvm.barrier",
    "rocdl.barrier",
    "rocdl.s.barrier",
    "rocdl.s.barrier.wait",
}
_EFFECT = re.compile(
    r"llvm\.(inline_asm|load|store|call|atomicrmw|cmpxchg)$|amdg\.|nvg\.(wgmma|ld)"
    r"|nvvm\.(cp|mbarrier|fence|ldmatrix|stmatrix|wgmma|tcgen05\.(?!wait))|rocdl\.(raw|global|load|ds\.read|wait\.async|s\.wait\.tensor)"
)
_LDS_COPY = re.compile(r"rocdl\..*load.*\.lds(\.b\d+)?$")
# gfx1250's counters and copies, which some releases call as intrinsics and others have ops for.
_AMD_INTRINSIC = re.compile(r'intrin = "llvm\.amdgcn\.(s\.wait\.\w+cnt|global\.load\.async[\w.]+)"')
# Ops whose lowering is conditional, or is just their own text. Their handlers place their barriers.
_SELF_DESCRIBED = {"amdg.cond_barrier", "llvm.inline_asm", "ttg.inline_asm", "tt.elementwise_inline_asm"}
_NOT_SCRATCH = {"ttg.local_alloc", "ttg.warp_specialize", "tt.call", "tt.func"}


def attach_steps(text: str, ops: Mapping[int, tuple[Op, range]], lanes: int) -> None:
    """Fills in `before` and `after`. `ops` maps a line to its op and to the warps that run it."""
    rows = text.split("\n")
    lines = {found[1]: int(found[2]) for found in map(_LINE_OF.match, rows) if found}
    lowered: dict[int, list[Instruction]] = defaultdict(list)
    for instruction in _instructions(rows):
        line = lines.get(instruction.location, 0)
        if line in ops:
            lowered[line].append(instruction)
        elif instruction.name in _BARRIERS:
            raise UnsupportedError("lowering added a barrier that belongs to no op")
    for line, instructions in lowered.items():
        op, warps = ops[line]
        if op.name in _SELF_DESCRIBED:
            continue
        if "allocation.offset" in op.attrs and op.name not in _NOT_SCRATCH:
            # An atomic passes its result round through scratch memory, and what it acquired goes with that.
            is_atomic = "atomic" in op.name
            end = next(
                (at for at, each in enumerate(instructions) if is_atomic and _is_global(each)), len(instructions)
            )
            threads = ThreadValues(warps, lanes)
            op.before, op.after = (_scratch_steps(part, threads) for part in (instructions[:end], instructions[end:]))
        else:
            _plain_steps(op, instructions)


def _is_global(instruction: Instruction) -> bool:
    return bool(_EFFECT.match(instruction.name) and re.search(r"!llvm\.ptr<[18]>", instruction.text))


def _instructions(rows: list[str]) -> Iterator[Instruction]:
    values: dict[str, Instruction] = {}
    guards: dict[str, Instruction | None] = {}
    guard = None
    for line in rows:
        if found := _INSTRUCTION.match(line):
            result, name, operands = found.groups()
            if name in _PLUMBING:
                values.pop(result, None)  # another region may have used the name
                continue
            if name == "llvm.call_intrinsic" and (intrinsic := _AMD_INTRINSIC.search(line)):
                name = f"rocdl.{intrinsic[1]}"
            instruction = Instruction(name, [values.get(operand) for operand in operands.split(", ")], line, guard)
            if result:
                values[result] = instruction
            if name == "llvm.cond_br":
                guards[line[found.end() + 1 :].partition(",")[0]] = instruction
            elif name == "llvm.func":
                values, guards, guard = {}, {}, None
            yield instruction
        elif label := re.match(r"\s*(\^\w+)", line):
            guard = guards.pop(label[1], None)
            for name, type_ in re.findall(r"(%[^\s:]+): ([^\s,]+)", line):
                # A function that is not inlined gets the base of its shared memory as an argument.
                is_base = label[1] == "^bb0" and type_ == "!llvm.ptr<3>"
                values[name] = Instruction("llvm.mlir.addressof" if is_base else "argument", [], "", None)


def _synchronisation(instruction: Instruction) -> list[Step]:
    name = instruction.name
    if name == "rocdl.barrier":  # the same as a fence and a bare barrier
        return [CounterWait(lds=True), Barrier()]
    if name in _BARRIERS:
        return [Barrier()]
    if name == "nvvm.bar.warp.sync":
        return [LaneBarrier()]
    if name == "nvvm.tcgen05.wait":
        return [TensorWait(stores="<store>" in instruction.text)]
    if name == "llvm.fence":
        return [CounterWait(lds=True)]
    if name in ("rocdl.s.wait.dscnt", "rocdl.s.wait.asynccnt"):
        operand = instruction.operands[0]
        count = operand.integer("value") if operand else instruction.integer("count")
        return [CounterWait(lds=count == 0) if name.endswith("dscnt") else CounterWait(lds=False, copies=count)]
    if name == "rocdl.s.waitcnt":
        bits = instruction.integer("bitfield")
        return [CounterWait(lds=bits >> 8 & 15 == 0, copies=bits & 15 | bits >> 10 & 48)]
    return []


def _plain_steps(op: Op, instructions: list[Instruction]) -> None:
    steps = op.before
    for instruction in instructions:
        steps += _synchronisation(instruction)
        if _EFFECT.match(instruction.name):
            steps = op.after
    op.lds_copies = sum(bool(_LDS_COPY.match(instruction.name)) for instruction in instructions)


def _scratch_steps(instructions: list[Instruction], threads: ThreadValues) -> list[Step]:
    steps: list[Step] = []
    indirect: list[list[int]] = []
    extent = 0
    for instruction in instructions:
        steps += _synchronisation(instruction)
        access = _shared_access(instruction)
        if access is None:
            continue
        if not steps or not isinstance(phase := steps[-1], Scratch):
            steps.append(phase := Scratch([0] * threads.warps, [0] * threads.warps))
        masks = phase.writes if access.writes else phase.reads
        try:
            addresses = threads.by_warp(access.address)
        except DataDependent:
            indirect.append(masks)
            continue
        for warp, active in enumerate(_active_lanes(instruction, access, threads)):
            masks[warp] |= byte_mask(addresses[warp][active], access.size)
            extent |= masks[warp]
    # A gather or a histogram fills its scratch at fixed addresses, then indexes it by data.
    for masks in indirect:
        masks[:] = [extent] * len(masks)
    return steps


class _Access(NamedTuple):
    writes: bool
    address: Instruction | None
    size: int
    predicate: Instruction | None = None
    lanes: int = 64  # how many of a warp's lanes give an address


def _active_lanes(instruction: Instruction, access: _Access, threads: ThreadValues) -> Array:
    active = np.tile(np.arange(threads.lanes) < access.lanes, (threads.warps, 1))
    guard = instruction.guard
    branch = guard.operands[0] if guard and guard.location == instruction.location else None
    for predicate in filter(None, (access.predicate, branch)):
        try:
            active &= threads.by_warp(predicate) != 0
        except DataDependent:
            continue
    return active


def _shared_access(instruction: Instruction) -> _Access | None:
    name = instruction.name
    if "!llvm.ptr<7>" in instruction.text:  # in another CTA
        instruction = replace(instruction, text=instruction.text.replace("!llvm.ptr<7>", "!llvm.ptr<3>"))
    if "!llvm.ptr<3>" not in instruction.text or not _EFFECT.match(name):
        return None
    types, result = instruction.signature()
    if "!llvm.ptr<3>" not in types:
        return None
    address = instruction.operands[types.index("!llvm.ptr<3>")]
    predicate = instruction.operands[len(types) - 1 - types[::-1].index("i1")] if "i1" in types else None
    if name == "llvm.store":
        return _Access(True, address, _bytes(types[0]))
    if name in ("llvm.atomicrmw", "amdg.masked_store"):
        return _Access(True, address, _bytes(types[1]), predicate)
    if name in ("llvm.load", "amdg.masked_load") or name.startswith("rocdl.ds.read"):
        return _Access(False, address, _bytes(result), predicate)
    if name == "nvvm.stmatrix":
        return _Access(True, address, 16, lanes=8 * (len(types) - 1))
    if name == "nvvm.ldmatrix":
        return _Access(False, address, 16, lanes=8 * result.count("i32"))
    if ptx := re.search(r"\b(ld|st|atom|red)\.[\w.:]*?(?:\.v(\d))?\.[bufs](\d+) ", instruction.text):
        return _Access(ptx[1] != "ld", address, int(ptx[2] or 1) * int(ptx[3]) // 8, predicate)
    if "tensormap." in instruction.text:  # edits the bytes that the same warp has just cleared
        return None
    raise UnsupportedError(f"the simulator does not know this access to scratch memory: {instruction.text.strip()}")


def _bytes(text: str) -> int:
    type_ = parse_type(text)
    return type_.size * (DTYPES[type_.element].itemsize if type_.element in DTYPES else 8)
