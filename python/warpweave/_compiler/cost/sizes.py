"""Turns the facts of a launch into the sizes that the model takes."""

from __future__ import annotations

import math
from typing import Any

from .formulas import Facts, evaluate, grows
from .model import Launch
from .work import WGMMA_ROWS, Profile, Work

# Of a launch whose grid is not known.
_WAVES = 16


def run_of(work: Work, facts: Facts) -> float:
    """How many neighbouring programs can be merged; 0 if that is not known."""
    along = facts.grid[work.group[0]] if facts.grid else 0
    if work.period and (evaluate(work.period, facts) or 1) % work.group[1]:
        return 0
    return min(along, evaluate(work.run, facts) or 0) if work.run else along


def launch_of(profile: Profile, variant: str, facts: Facts, unknown: Any) -> Launch:
    """A loop whose trip count the facts do not give has `unknown` iterations."""
    plain, work = profile.variants[""], profile.variants[variant]
    grid = list(facts.grid or (_WAVES * facts.sms, 1, 1))
    rounds = evaluate(profile.rounds, facts) if profile.rounds else 1
    rounds = max(1.0, _WAVES if rounds is None else rounds)
    if "spread-tiles" in work.applied:
        grid[0], rounds = round(grid[0] * rounds), 1
    axis, group = work.group
    grid[axis] = math.ceil(grid[axis] / group)
    is_widened = "widen-loops" in work.applied
    counts = [evaluate(formula, facts) for formula in profile.trips]
    trips = [
        rounds * (unknown if count is None else max(0, count)) * (own.loaded / loop.loaded if is_widened else 1)
        for count, own, loop in zip(counts, plain.loops, work.loops, strict=True)
    ]
    mergers = [each for each in profile.variants.values() if each.group[1] > 1 and not each.is_gemm]
    is_shared = any(run_of(each, facts) >= 4 for each in mergers)
    streams = any(loop.stored or (loop.rows < WGMMA_ROWS and not is_shared) for loop in plain.loops)
    rises = any(count is not None and grows(formula) for count, formula in zip(counts, profile.trips, strict=True))
    return Launch(math.prod(grid), trips, rounds, facts.sms, streams, rises)
