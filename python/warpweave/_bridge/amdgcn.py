"""Reads from a kernel's AMDGCN assembly what it costs."""

from __future__ import annotations

import re
from typing import NamedTuple

_CODE = re.compile(r"[a-z]+_\w+( |$)|\.LBB\w+:")
_BRANCH = re.compile(r"s_c?branch")
_MOVE = re.compile(r"v_(dual_|pk_)?mov_b(32|64)")
_PAIRED_READ = re.compile(r"ds_(read2|load_2addr)")
# These order or delay other instructions, and come and go with the smallest change to a schedule.
_PADDING = re.compile(r"s_(nop|wait|delay_alu|clause|set_vgpr_msb)")


class Cost(NamedTuple):
    instructions: int
    instructions_in_loops: int
    vgprs: int  # with the accumulation registers
    spills: int  # of vector registers

    def is_within(self, other: Cost) -> bool:
        return all(mine <= theirs for mine, theirs in zip(self, other, strict=True))

    def __str__(self) -> str:
        text = f"{self.instructions} instructions ({self.instructions_in_loops} in loops), {self.vgprs} VGPRs"
        return text + f", {self.spills} spills" * bool(self.spills)


def code(assembly: str) -> list[str]:
    """The labels and the instructions, with each dual-issue pair as two."""
    lines = (line.partition(";")[0].strip() for line in assembly.splitlines())
    return [half.strip() for line in lines if _CODE.match(line) for half in line.split("::")]


def loops(lines: list[str]) -> list[range]:
    """The span of each backward branch in `code`'s lines."""
    labels = {line[:-1]: at for at, line in enumerate(lines) if line.endswith(":")}
    targets = ((labels.get(line.split()[-1], at), at) for at, line in enumerate(lines) if _BRANCH.match(line))
    return [range(start, end + 1) for start, end in targets if start < end]


def is_work(line: str) -> bool:
    return not line.endswith(":") and not _PADDING.match(line)


def cost(assembly: str) -> Cost:
    lines = code(assembly)
    work = {at for at, line in enumerate(lines) if is_work(line)}
    looped = work & {at for loop in loops(lines) for at in loop}
    return Cost(len(work), len(looped), _field(assembly, "vgpr_count"), _field(assembly, "vgpr_spill_count"))


def registers(operands: str) -> set[str]:
    """The vector and accumulation registers that some operands name."""
    spans = re.findall(r"\b([va])(?:(\d+)|\[(\d+):(\d+)\])", operands)
    return {f"{bank}{n}" for bank, one, low, high in spans for n in range(int(one or low), int(one or high) + 1)}


def copies_of_paired_reads(assembly: str) -> int:
    """How many moves in loops take apart what an LDS read with two addresses has brought."""
    lines = code(assembly)
    paired: set[str] = set()
    copies = 0
    for at in sorted({at for loop in loops(lines) for at in loop}):
        written, _, read = lines[at].partition(",")
        copies += bool(_MOVE.match(written) and registers(read) & paired)
        paired = paired | registers(written) if _PAIRED_READ.match(written) else paired - registers(written)
    return copies


def _field(assembly: str, name: str) -> int:
    return int(re.findall(rf"^\s*\.{name}:\s*(\d+)", assembly, re.MULTILINE)[0])


def waves_per_simd(arch: str, vgprs: int) -> int:
    """How many waves a SIMD has registers for."""
    registers, granule = (1024, 16) if arch == "gfx1250" else (512, 8)
    return registers // (-(-vgprs // granule) * granule)
