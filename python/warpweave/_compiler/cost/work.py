"""The work of a kernel's program, as `measure-loops` counts it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .formulas import Formula

WGMMA_ROWS = 64


class Counts(NamedTuple):
    """Of one iteration of a dot loop, or of all outside such loops. The pass's description explains each."""

    products: int
    dots: int
    rows: int
    operands: int
    waits: int
    chained: int
    loaded: int
    bulk: int
    narrow: int
    guarded: int
    converted: int
    reused: int
    vectors: int
    levels: int
    stored: int
    addressing: int
    arithmetic: int
    special: int
    reductions: int
    live: int
    pointers: int
    stages: int
    staged: int
    batches: int
    integers: int
    multiplied: int
    indexed: int
    results: int

    def is_pipelined(self, has_wgmma: bool) -> bool:
        """Whether Triton's pipeliner takes its tiles."""
        return 2 * (self.narrow + self.guarded + self.reused * (not has_wgmma)) < self.loaded


def distance(stages: int, levels: int) -> int:
    """The iterations by which Triton's pipeliner runs a tile's load ahead. Its indices take as many again."""
    return (stages - 1) // max(levels, 1)


class Work(NamedTuple):
    """Of a CTA, once the TTIR is rewritten."""

    loops: Sequence[Counts]
    outside: Counts
    warps: int
    is_even: bool  # whether all programs have the same work, and a CTA can run several
    # The passes that have changed it.
    applied: Sequence[str] = ()
    # The axis of the grid along which programs are merged, and how many.
    group: Sequence[int] = (0, 1)
    # How many neighbours can run together: on average, or exactly. With neither, all can.
    run: Formula = ()
    period: Formula = ()

    @classmethod
    def measured(cls, findings: Mapping[str, Sequence[int]], warps: int, applied: Sequence[str]) -> Work:
        *loops, outside = map(Counts._make, zip(*(findings[name] for name in Counts._fields), strict=True))
        merging = findings.get("group", (0, 1)), findings.get("run", ()), findings.get("period", ())
        return cls(loops, outside, warps, "even" in findings or "keys" in findings, applied, *merging)

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Work:
        loops, outside, *rest = fields
        return cls([Counts(*loop) for loop in loops], Counts(*outside), *rest)

    @property
    def is_gemm(self) -> bool:
        """Whether its dots take tiles that were loaded, and not another dot's results."""
        return self.has_wgmma and not any(loop.chained or loop.stored for loop in self.loops)

    @property
    def has_wgmma(self) -> bool:
        return self.warps % 4 == 0 and any(loop.rows >= WGMMA_ROWS for loop in self.loops)


class Profile(NamedTuple):
    """All that the choice for one kernel rests on. It goes into the metadata, for the launches."""

    trips: Sequence[Formula]  # of each dot loop
    rounds: Formula  # of a loop around them; empty if there is none
    stages: int  # the kernel's `num_stages`
    may_restage: bool  # whether Triton's pipeliner is safe at another depth
    # By the parts of a schedule's name that rewrite the TTIR. The kernel as it is has none.
    variants: Mapping[str, Work]

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Profile:
        *head, variants = fields
        return cls._make([*head, {name: Work.from_json(work) for name, work in variants.items()}])
