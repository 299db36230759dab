"""Schedules as values, and the names by which the compile option `warpweave_schedule` gives them.

A name joins parts with `+`, as in `split-loops+producer`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

OPTION = "warpweave_schedule"
DEFAULT, TRITON, PRODUCER = "default", "triton", "producer"
# The entry of a kernel's metadata that names the schedules which the tuning mode may time.
CANDIDATES = "warpweave_candidates"
# The entry that has what the binary takes of an SM, if it was compiled ahead: a `targets.Usage`.
USAGE = "warpweave_usage"
# The entry that says why a kernel lacks the rewrites of the schedule that was named.
OBJECTION = "warpweave_objection"
# For a launcher that does not read the CTA's size from the compiled kernel. The tuning mode does not try it.
FIXED_CTA = "fixed-cta"
# The parts that take a launch plan.
PLANNED, APART = "planned", "apart"
CLUSTERS = {ctas: f"cluster-of-{ctas}" for ctas in (2, 4, 8)}
# A launch may refuse these.
GUARDED = frozenset({APART, "uniform-scales", "tma", "tma-stores", "multicast", "spread-tiles", *CLUSTERS.values()})
KEPT_KIB = 0, 4, 8, 16, 24, 32, 40, 48, 64, 96, 128, 208


class Schedule(NamedTuple):
    """How a kernel's dot loops run. A target takes no notice of what it does not have."""

    # Any target.
    stages: int = 0  # of Triton's pipeliner, in place of the kernel's `num_stages`
    guess_strides: bool = False
    split_loops: bool = False  # and start the longest programs first
    prefetch: bool = False
    keys: int = 0  # of an iteration, with `fast` numerics
    apart: bool = False  # whether the launch sees to it that loads can pass stores
    uniform_scales: bool = False
    spread_tiles: bool = False  # of a persistent loop, over the grid
    # sm_90: whether affine tiles are loaded by TMA, and stored too.
    tma: bool = False
    tma_stores: bool = False
    multicast: bool = False
    # sm_90: the rows of the dots, once neighbouring programs are merged; and whether the grid shrinks by that.
    rows: int = 0
    planned: bool = False
    # sm_90: `TRITON` or `PRODUCER`.
    loader: str = ""
    # sm_90: the options of `plan-producer`.
    persistent: bool = True
    uneven: bool = False
    defer: bool = True
    ctas: int = 0
    least_ctas: int = 1
    max_ring_bytes: int = 1 << 30
    refuse: str = ""
    may_spill: bool = False
    # sm_90: whether Triton may follow `warp_specialize=True`, and the warps that we give such a kernel instead.
    follows_hint: bool = True
    warps: int = 0
    # NVIDIA, in a kernel with no dot: the shared memory for rows that several loops load. With 0, only hints.
    row_bytes: int | None = None
    # sm_90: the CTAs that divide such a row.
    cluster: int = 1
    # In a kernel with no dot: the iterations whose loads start together.
    batch: int = 1
    # AMD.
    auto_stage: bool = False

    @property
    def spill_bytes(self) -> int:
        """What may spill beside a producer: values that live across a loop, not in it.

        While a merged program finishes alone, those are the others' accumulators.
        """
        return 512 if self.rows or self.may_spill else 64

    @property
    def is_open(self) -> bool:
        """Whether it leaves the choice to the cost model."""
        rewrites = self.split_loops, self.prefetch, self.keys, self.rows, self.apart, self.uniform_scales, self.tma
        return not (self.loader or any(rewrites))


_PRODUCER = {"loader": PRODUCER}
# The fields that each part sets.
PARTS: dict[str, dict[str, Any]] = {
    DEFAULT: {},
    TRITON: {"loader": TRITON},
    **{f"triton-{stages}-stages": {"loader": TRITON, "stages": stages} for stages in (2, 3, 4, 5)},
    PRODUCER: _PRODUCER,
    "producer-one-program": {**_PRODUCER, "persistent": False},
    "producer-uneven": {**_PRODUCER, "uneven": True},
    "producer-in-order": {**_PRODUCER, "defer": False},
    "producer-spilling": {**_PRODUCER, "may_spill": True},
    "producer-one-cta": {**_PRODUCER, "ctas": 1},
    "producer-two-ctas": {**_PRODUCER, "ctas": 2},
    "guess-strides": {"guess_strides": True},
    "split-loops": {"split_loops": True},
    "prefetch-indices": {"prefetch": True},
    **{f"take-{keys}-keys": {"keys": keys} for keys in (64, 128)},
    **{f"merge-{rows}-rows": {"rows": rows} for rows in (32, 64, 128, 256)},
    PLANNED: {"planned": True},
    APART: {"apart": True},
    "spread-tiles": {"spread_tiles": True, "apart": True},
    "uniform-scales": {"uniform_scales": True},
    "tma": {"tma": True},
    "tma-stores": {"tma": True, "tma_stores": True},
    "multicast": {"tma": True, "multicast": True},
    **{f"keep-{kib}-kib": {"row_bytes": kib << 10} for kib in KEPT_KIB},
    **{name: {"cluster": ctas, "apart": True} for ctas, name in CLUSTERS.items()},
    **{f"batch-{count}-loads": {"batch": count} for count in (2, 4, 8)},
    "stages": {"auto_stage": True},
    FIXED_CTA: {
        "loader": TRITON,
        "follows_hint": False,
        "refuse": "triton.tools.compile launches num_warps warps, and none for a producer",
    },
}


def named(name: object) -> Schedule:
    if not isinstance(name, str) or not PARTS.keys() >= set(name.split("+")):
        raise ValueError(f"{OPTION} takes {', '.join(PARTS)}, or several joined by +; not {name!r}")
    fields: dict[str, Any] = {}
    for part in name.split("+"):
        if any(fields.setdefault(field, value) != value for field, value in PARTS[part].items()):
            raise ValueError(f"{OPTION}: in {name!r}, {part} contradicts an earlier part")
    return Schedule(**fields)


def joined(*names: str) -> str:
    return "+".join(filter(None, names))


def untimed(backend: str, has_masks: bool, options: Any) -> list[str]:
    """The names that are worth timing on a target with no cost model, the default first."""
    depths = [f"triton-{stages}-stages" for stages in (2, 3, 4) if stages != options.num_stages]
    masked = ["split-loops", "split-loops+triton-3-stages"] * has_masks
    return [DEFAULT, "guess-strides", *["stages"] * (backend == "hip"), *depths, *masked]


def unguarded(name: str) -> str:
    """What a launch gets that refuses it."""
    return joined(*(part for part in name.split("+") if part not in GUARDED)) or TRITON


def chosen_in(options: Any) -> str:
    return getattr(options, OPTION, DEFAULT)


def schedule_of(options: Any) -> Schedule:
    """Within a compile, the option may hold the value itself."""
    chosen = getattr(options, OPTION, DEFAULT)
    return chosen if isinstance(chosen, Schedule) else named(chosen)


def wants_stages(options: Any) -> bool:
    """Whether AMD's `warp-pipeline` cuts loops by itself."""
    return getattr(options, "auto_stage", False) or schedule_of(options).auto_stage
