"""Reads from a kernel's AMDGCN assembly what it costs."""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from ..targets import QUADRANTS, TARGETS

_CODE = re.compile(r"[a-z]+_\w+( |$)")
_BLOCK = re.compile(r"^(?=\.LBB\w+:|; %bb\.)", re.MULTILINE)
_MOVE = re.compile(r"v_(dual_|pk_)?mov_b(32|64)")
_PAIRED_READ = re.compile(r"ds_(read2|load_2addr)")
# These order or delay other instructions, and come and go with the smallest change to a schedule.
_PADDING = re.compile(r"s_(nop|wait|delay_alu|clause|set_vgpr_msb)")


class Cost(NamedTuple):
    instructions: int
    instructions_in_loops: int  # without waits and no-ops
    vgprs: int  # with the accumulation registers
    spills: int  # of vector registers

    def is_below(self, other: Cost) -> bool:
        return self != other and all(mine <= theirs for mine, theirs in zip(self, other, strict=True))

    def __str__(self) -> str:
        text = f"{self.instructions} instructions ({self.instructions_in_loops} in loops), {self.vgprs} VGPRs"
        return text + f", {self.spills} spills" * bool(self.spills)


def code(assembly: str) -> list[str]:
    """The instructions, with each dual-issue pair as two."""
    lines = (line.partition(";")[0].strip() for line in assembly.splitlines())
    return [half.strip() for line in lines if _CODE.match(line) for half in line.split("::")]


def loops(assembly: str) -> list[list[str]]:
    """The instructions of each loop, without those of the loops inside it. LLVM's comments say which those are."""
    found: dict[str, list[str]] = {}
    for block in _BLOCK.split(assembly):
        if member := re.search(r"in Loop: Header=(\w+)", block):
            found.setdefault(member[1], []).extend(code(block))
        elif "Loop Header" in block:
            header = block.partition(":")[0].removeprefix(".L")
            found[header] = code(block) + found.get(header, [])
    return list(found.values())


def is_work(line: str) -> bool:
    return not _PADDING.match(line)


def cost(assembly: str) -> Cost:
    looped = sum(is_work(line) for loop in loops(assembly) for line in loop)
    return Cost(len(code(assembly)), looped, _field(assembly, "vgpr_count"), _field(assembly, "vgpr_spill_count"))


def registers(operands: str) -> set[str]:
    """The vector and accumulation registers that some operands name."""
    spans = re.findall(r"\b([va])(?:(\d+)|\[(\d+):(\d+)\])", operands)
    return {f"{bank}{n}" for bank, one, low, high in spans for n in range(int(one or low), int(one or high) + 1)}


def copies_of_paired_reads(assembly: str) -> int:
    """How many moves in loops take apart what an LDS read with two addresses has brought."""
    paired: set[str] = set()
    copies = 0
    for line in itertools.chain(*loops(assembly)):
        written, _, read = line.partition(",")
        copies += bool(_MOVE.match(written) and registers(read) & paired)
        paired = paired | registers(written) if _PAIRED_READ.match(written) else paired - registers(written)
    return copies


def _field(assembly: str, name: str) -> int:
    return int(re.findall(rf"^\s*\.{name}:\s*(\d+)", assembly, re.MULTILINE)[0])


def occupancy(assembly: str) -> int:
    """How many of this kernel's waves a SIMD has vector and scalar registers for, as LLVM counts them."""
    return int(re.findall(r"^; Occupancy: (\d+)", assembly, re.MULTILINE)[-1])


def resident_workgroups(assembly: str, arch: str, waves: int, lds_bytes: int) -> int:
    """How many workgroups of `waves` waves fit on a compute unit at once."""
    return min(QUADRANTS * occupancy(assembly) // waves, TARGETS[arch].shared_bytes // max(lds_bytes, 1))
