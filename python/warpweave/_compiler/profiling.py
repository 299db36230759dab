"""Measures a kernel's work as it is, and under each rewrite that could pay."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .cost.work import WGMMA_ROWS, Profile, Work
from .passes import analyze
from .rewrites import Rewriter
from .schedules import APART, PLANNED, TRITON, joined, named

# A thread can hold a tile of scores this wide beside its accumulator.
_MOST_LIVE_BYTES_OF_WARP = 176 * 4 * 32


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
    # It pays by leaving the pipeliner's stages to the tiles.
    is_gather = any(loop.levels > 1 and not loop.guarded for loop in plain.loops)
    if not obstacles and not plain.has_wgmma and is_gather:
        add("prefetch-indices", "prefetch-indices")
    # Other loops have too little beside their dots to gain from these.
    if not obstacles and any(loop.chained and loop.special for loop in plain.loops):
        split = "split-loops" if add("split-loops", "split-loops") or add("split-loops", "longest-first") else ""
        rows = min(loop.rows for loop in plain.loops)
        for merged in _mergers(rows, is_fast) if options.num_ctas == 1 else ():
            add(joined(f"merge-{merged}-rows", PLANNED, split), "merge-programs")
        # A small tile's masks cost less than the registers that three loops take.
        if not plain.has_wgmma:
            variants.pop("split-loops", None)
        for name, work in list(variants.items()) if is_fast else ():
            for keys in (128, 64) if work.has_wgmma and (name or not split) else ():
                wide = add(wider := joined(name, f"take-{keys}-keys"), "widen-loops")
                if wide and any(loop.live > _MOST_LIVE_BYTES_OF_WARP * wide.warps for loop in wide.loops):
                    del variants[wider]
    if plain.is_gemm and options.num_ctas == 1 and "may_wait" not in obstacles:
        _add_for_gemm(add, variants, is_persistent="rounds" in findings)
    trips = [findings[f"trips{at}"] for at in range(len(plain.loops))]
    return Profile(trips, findings.get("rounds", ()), options.num_stages, not obstacles, variants)


def _add_for_gemm(add: Callable[[str, str], Work | None], variants: dict[str, Work], is_persistent: bool) -> None:
    scales = "uniform-scales" if add("uniform-scales", "uniform-scales") else ""
    add(joined(APART * (APART in variants), scales, "tma"), "recover-descriptors")
    rows = 2 * min(loop.rows for loop in variants[""].loops)
    if rows in (2 * WGMMA_ROWS, 4 * WGMMA_ROWS):
        name = joined("spread-tiles" * is_persistent, scales, "tma", f"merge-{rows}-rows", PLANNED)
        # A mixture's neighbours too often have different experts.
        if (merged := add(name, "merge-programs")) and not merged.is_even:
            del variants[name]


def _mergers(rows: int, is_fast: bool) -> list[int]:
    """The rows to merge to. With `exact` numerics the dots must keep their kind of MMA."""
    if is_fast:
        return [merged for merged in (WGMMA_ROWS, 2 * WGMMA_ROWS) if merged > rows]
    return [2 * rows] if rows in (WGMMA_ROWS // 4, WGMMA_ROWS) else []
