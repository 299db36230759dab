"""What the Hopper benchmark finds for one case, and whether that meets the case's goals."""

import dataclasses
import statistics
from typing import Any

from .cases import NO_LOSS, Goals

SIDES = {"stock": False, "warpweave": True}
"""The `warpweave` compile option of each Triton side."""


@dataclasses.dataclass
class Build:
    """One config on one side."""

    problem: str = ""  # why it was not timed
    too_large: bool = False
    registers: int = 0
    spills: int = 0
    shared: int = 0
    error: float | None = None
    seconds: float | None = None


@dataclasses.dataclass
class Trial:
    """One config on both sides."""

    config: str
    builds: dict[str, Build]
    same_cubin: bool = False
    differing_elements: int = 0
    pipelined: bool = False
    decisions: list[str] = dataclasses.field(default_factory=list)

    @property
    def speedup(self) -> float | None:
        return _ratio(self.builds["stock"].seconds, self.builds["warpweave"].seconds)

    @property
    def loses(self) -> bool:
        return self.speedup is not None and self.speedup < NO_LOSS

    def failures(self) -> list[str]:
        # A config that is too large for stock is merely a bad config; one that is too large for us alone is a fault.
        excused = self.builds["stock"].too_large
        return [
            f"{self.config} {side}: {build.problem}"
            for side, build in self.builds.items()
            if build.problem and not (excused and build.too_large)
        ]


@dataclasses.dataclass
class Result:
    name: str
    goals: Goals
    problem: str
    flops: float
    nbytes: int
    trials: list[Trial] = dataclasses.field(default_factory=list)
    best: dict[str, str] = dataclasses.field(default_factory=dict)  # the config of each Triton side
    rounds: dict[str, list[float]] = dataclasses.field(default_factory=dict)  # seconds for a launch, by side
    graphs: bool = False
    notes: list[str] = dataclasses.field(default_factory=list)
    failure: str = ""

    def seconds(self, side: str) -> float | None:
        return statistics.median(self.rounds[side]) if side in self.rounds else None

    def rate(self, side: str) -> float | None:
        """TFLOP/s, or GB/s for a kernel with no dot."""
        return _ratio(self.flops / 1e12 or self.nbytes / 1e9, self.seconds(side))

    def speedup(self, over: str) -> float | None:
        return _ratio(self.seconds(over), self.seconds("warpweave"))

    @property
    def spread(self) -> float | None:
        """The widest range of one side's rounds, over their median."""
        return max(((max(x) - min(x)) / statistics.median(x) for x in self.rounds.values()), default=None)

    def best_trial(self, side: str) -> Trial | None:
        return next((trial for trial in self.trials if trial.config == self.best.get(side)), None)

    @property
    def same_cubin(self) -> bool:
        """Whether both sides ran the same bytes, so that their difference is noise."""
        trial = self.best_trial("warpweave")
        return trial is not None and trial.same_cubin and trial is self.best_trial("stock")

    def failures(self) -> list[str]:
        return [self.failure] if self.failure else [text for trial in self.trials for text in trial.failures()]

    def verdicts(self) -> dict[str, bool]:
        """Whether each goal is met. One that could not be measured is not."""
        over_stock = 1.0 if self.same_cubin else self.speedup("stock")
        measured = {
            "stock_floor": over_stock,
            **dict.fromkeys(("library_floor", "library_aim"), self.speedup("library")),
        }
        goals = dataclasses.asdict(self.goals)
        return {name: (measured[name] or 0.0) >= goal for name, goal in goals.items() if goal is not None}

    def as_json(self) -> dict[str, Any]:
        return {
            **dataclasses.asdict(self),
            "unit": "TFLOP/s" if self.flops else "GB/s",
            "rates": {side: self.rate(side) for side in self.rounds},
            "speedups": {side: self.speedup(side) for side in ("stock", "library")},
            "verdicts": self.verdicts(),
            "failures": self.failures(),
        }


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None
