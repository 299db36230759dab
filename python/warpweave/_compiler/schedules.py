"""Schedules as values, and those that the compile option `warpweave_schedule` can name."""

from __future__ import annotations

from typing import Any, NamedTuple

OPTION = "warpweave_schedule"
DEFAULT = "default"
# The entry of a kernel's metadata that names the schedules which the tuning mode may time.
CANDIDATES = "warpweave_candidates"
# For a launcher that does not read the CTA's size from the compiled kernel. The tuning mode does not try it.
FIXED_CTA = "fixed-cta"
# What the default turns into in a launch that meets the entry `SHORT_IF` of its metadata.
SHORT = "short-launch"
SHORT_IF = "warpweave_short_if"
# Those that a kernel gets without asking, and that must launch wherever stock's binary does.
UNASKED = (DEFAULT, FIXED_CTA, SHORT)


class Schedule(NamedTuple):
    """How a kernel's dot loops run. A target takes no notice of what it does not have."""

    # Any target.
    stages: int = 0  # of Triton's pipeliner, in place of the kernel's `num_stages`
    guess_strides: bool = False
    split_loops: bool = False  # and start the longest programs first
    # sm_90, with `fast` numerics: the rows of the dots, once neighbouring programs are merged.
    rows: int = 0
    # sm_90: the options of `plan-producer`.
    force: bool = False
    persistent: bool = True
    defer: bool = True
    ctas: int = 0
    least_ctas: int = 1
    max_ring_bytes: int = 1 << 30
    refuse: str = ""
    # sm_90: what may spill beside a producer. A few words are of values that live across a loop, not in it.
    spill_bytes: int = 64
    # sm_90: whether Triton may follow `warp_specialize=True`, and the warps that we give such a kernel instead.
    follows_hint: bool = True
    warps: int = 0
    # AMD.
    auto_stage: bool = False


_TRITON = Schedule(force=True, refuse="Triton's own schedule was chosen")
_DEPTHS = {f"triton-{stages}-stages": _TRITON._replace(stages=stages) for stages in (2, 3, 4)}
_ON_HOPPER = {
    "triton": _TRITON,
    "producer": Schedule(force=True),
    "producer-one-program": Schedule(force=True, persistent=False),
    "producer-in-order": Schedule(force=True, defer=False),
    "producer-one-cta": Schedule(force=True, ctas=1),
    "producer-two-ctas": Schedule(force=True, ctas=2),
}
# On sm_90 the default does this by itself.
_ELSEWHERE = {"guess-strides": Schedule(guess_strides=True)}
_WITH_MASKS = {
    "split-loops": Schedule(split_loops=True),
    "split-loops-3-stages": _DEPTHS["triton-3-stages"]._replace(split_loops=True),
    "split-loops-producer": Schedule(force=True, split_loops=True),
}
# While a merged program finishes alone, the others' accumulators wait outside its loop.
_MERGED = {
    f"merge-{rows}-rows{suffix}": schedule._replace(rows=rows, split_loops=True, spill_bytes=512)
    for rows in (64, 128)
    for suffix, schedule in (("", _TRITON), ("-producer", Schedule(force=True)))
}
_ON_AMD = {"stages": Schedule(auto_stage=True)}

NAMED = {
    DEFAULT: Schedule(),
    **_ON_HOPPER,
    **_DEPTHS,
    **_ELSEWHERE,
    **_WITH_MASKS,
    **_MERGED,
    **_ON_AMD,
    SHORT: _TRITON._replace(
        refuse="a producer would not pay: each CTA of this launch sums under 2048 terms; the tuning mode tries one"
    ),
    FIXED_CTA: Schedule(
        force=True, follows_hint=False, refuse="triton.tools.compile launches num_warps warps, and none for a producer"
    ),
}


def candidates(backend: str, has_wgmma: bool, has_masks: bool, num_stages: int) -> list[str]:
    """The names that are worth timing for a kernel with a dot loop, the default first."""
    own = _ON_HOPPER if has_wgmma else {**_ELSEWHERE, **(_ON_AMD if backend == "hip" else {})}
    names = [DEFAULT, *own, *(name for name, schedule in _DEPTHS.items() if schedule.stages != num_stages)]
    return names + [name for name in _WITH_MASKS if has_masks and (has_wgmma or name != "split-loops-producer")]


def merging(rows: int) -> list[str]:
    """The names that are worth timing too, with `fast` numerics on sm_90, if the dots have so many rows."""
    return [name for name, schedule in _MERGED.items() if schedule.rows > rows]


def check(name: object) -> None:
    if not isinstance(name, str) or name not in NAMED:
        raise ValueError(f"{OPTION} takes one of {', '.join(NAMED)}; not {name!r}")


def chosen_in(options: Any) -> str:
    return getattr(options, OPTION, DEFAULT)


def schedule_of(options: Any) -> Schedule:
    return NAMED[chosen_in(options)]


def wants_stages(options: Any) -> bool:
    """Whether AMD's `warp-pipeline` cuts loops by itself."""
    return getattr(options, "auto_stage", False) or schedule_of(options).auto_stage
