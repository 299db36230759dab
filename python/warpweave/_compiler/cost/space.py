"""The schedules that are worth a thought for a kernel."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..passes import analyze
from ..rewrites import Rewriter
from ..schedules import APART, PLANNED, PRODUCER, TRITON, joined, named
from .work import WGMMA_ROWS, Profile, Work

# A thread can hold a tile of scores this wide beside its accumulator.
_MOST_LIVE_BYTES_OF_WARP = 176 * 4 * 32


class Candidate(NamedTuple):
    variant: str
    loader: str

    @property
    def name(self) -> str:
        return joined(self.variant, self.loader)

    @property
    def has_plan(self) -> bool:
        return not {APART, PLANNED}.isdisjoint(self.variant.split("+"))


STOCK = Candidate("", TRITON)


def profile_of(rewriter: Rewriter, options: Any, *, is_fast: bool, obstacles: set[str]) -> Profile:
    """`obstacles` are the findings of `survey`."""
    variants: dict[str, Work] = {}

    def add(name: str, needed: str) -> Work | None:
        rewritten = rewriter.rewrite(named(name))
        if needed not in rewritten.applied:
            return None
        findings = {**rewritten.findings, **analyze(rewritten.ttir, "measure-loops")}
        work = Work.measured(findings, rewritten.warps(options), sorted(rewritten.applied))
        if len(work.loops) == len(plain.loops):
            variants[name] = work
        return variants.get(name)

    base = rewriter.rewrite(named(TRITON))
    findings = analyze(base.ttir, "measure-loops")
    plain = variants[""] = Work.measured(findings, options.num_warps, ())
    if obstacles == {"loads_beside_stores"} or (not obstacles and "rounds" in findings):
        add(APART, "assume-apart")
    # Other loops have too little beside their dots to gain from these.
    if not obstacles and any(loop.chained and loop.special for loop in plain.loops):
        split = "split-loops" if add("split-loops", "split-loops") or add("split-loops", "longest-first") else ""
        rows = min(loop.rows for loop in plain.loops)
        for merged in _mergers(rows, is_fast) if options.num_ctas == 1 else ():
            add(joined(f"merge-{merged}-rows", PLANNED, split), "merge-programs")
        for name, work in list(variants.items()) if is_fast else ():
            for keys in (128, 64) if work.has_wgmma and (name or not split) else ():
                wide = add(wider := joined(name, f"take-{keys}-keys"), "widen-loops")
                if wide and any(loop.live > _MOST_LIVE_BYTES_OF_WARP * wide.warps for loop in wide.loops):
                    del variants[wider]
    trips = [findings[f"trips{at}"] for at in range(len(plain.loops))]
    return Profile(trips, findings.get("rounds", ()), options.num_stages, not obstacles, variants)


def _mergers(rows: int, is_fast: bool) -> list[int]:
    """The rows to merge to. With `exact` numerics the dots must keep their kind of MMA."""
    if is_fast:
        return [merged for merged in (WGMMA_ROWS, 2 * WGMMA_ROWS) if merged > rows]
    return [2 * rows] if rows in (WGMMA_ROWS // 4, WGMMA_ROWS) else []


def candidates(profile: Profile) -> Iterator[Candidate]:
    """Stock's comes first."""
    for variant, work in profile.variants.items():
        loaders = [TRITON]
        # Tiles that were made larger take a producer.
        is_large = work.has_wgmma and not {"merge-programs", "widen-loops"}.isdisjoint(work.applied)
        if (profile.may_restage or variant) and not is_large:
            loaders += [f"triton-{stages}-stages" for stages in _other_depths(work, profile.stages)]
        if work.has_wgmma:
            loaders += [PRODUCER]
        yield from (Candidate(variant, loader) for loader in loaders[is_large:])


def distance(stages: int, levels: int) -> int:
    """The iterations by which Triton's pipeliner runs a tile's load ahead. Its indices take as many again."""
    return (stages - 1) // max(levels, 1)


def _other_depths(work: Work, own: int) -> list[int]:
    """The fewest stages that give each other set of distances."""

    def distances(stages: int) -> tuple[int, ...]:
        return tuple(distance(loop.stages or stages, loop.levels) for loop in work.loops)

    is_gather = any(loop.levels > 1 for loop in work.loops)
    depths = {distances(stages): stages for stages in range(4 + is_gather, 1, -1)}
    return sorted(stages for each, stages in depths.items() if each != distances(own))
