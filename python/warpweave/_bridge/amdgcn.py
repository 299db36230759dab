"""Reads from a kernel's AMDGCN assembly what it costs."""

from __future__ import annotations

import re
from typing import NamedTuple

_CODE = re.compile(r"[a-z]+_\w+( |$)|\.LBB\w+:")
_BRANCH = re.compile(r"s_c?branch")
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


def _field(assembly: str, name: str) -> int:
    return int(re.findall(rf"^\s*\.{name}:\s*(\d+)", assembly, re.MULTILINE)[0])
