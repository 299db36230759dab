"""Ranks a kernel's schedules for a launch. One is used only if it is expected to gain more than the model errs by."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..schedules import APART, DEFAULT, OBJECTION, PLANNED, PRODUCER, USAGE, joined
from ..search import Rejection, search
from ..targets import HOPPER, Usage
from . import sizes, usage
from .fitted import COEFFICIENTS
from .formulas import Facts, evaluate, parameters_in
from .model import Model
from .space import STOCK, Candidate, candidates
from .work import WGMMA_ROWS, Profile

# The entry of a kernel's metadata with its profile, the known usages, its own schedule, and whether that varies.
PROFILE = "warpweave_profile"
LARGE_LAUNCH = Facts((), {}, 132)

# The least speed over Triton's schedule that must be expected. The model errs more on other depths, on mergers,
# and on dots whose results are scaled in each iteration.
LOW_MARGIN, MARGIN = 1.015, 1.10
# About 50 µs. Two descriptors take the host 7 µs, beside Triton's 16 to 27.
_LEAST_GUARDED_CYCLES = 90_000
_HAS_NUMPY = bool(importlib.util.find_spec("numpy"))
# A trip count that only the data give may be short or long. Where it is short, little time is at stake.
_SHORT, _LONG, _LEAST_IF_SHORT = 4, 32, 0.93
# A binary that is compiled already stays, unless another is this much faster.
_WORTH_A_COMPILE = 1.08
# Merged programs that do not agree run one after another. That must be rare.
_LEAST_RUN = 128
_MOST_SPILLED_BYTES = 512
_MOST_TUNED = 13


class Estimate(NamedTuple):
    candidate: Candidate
    speed: float  # over Triton's schedule
    objection: str  # why it is not to be used


class Chooser:
    def __init__(self, profile: Profile, known: Mapping[str, Usage | None], coefficients: Any = COEFFICIENTS) -> None:
        """`known` has the usage of the schedules that were compiled, or None for those that were declined."""
        self.profile, self.known, self._coefficients = profile, dict(known), coefficients

    def after(self, refused: Candidate | None) -> Chooser:
        """A copy. A launch that has refused a plan is offered only parts of it."""
        others = (each.name for each in candidates(self.profile) if refused and not each.planned < refused.planned)
        return Chooser(self.profile, self.known | dict.fromkeys(others))

    @classmethod
    def from_json(cls, profile: Sequence[Any], known: Mapping[str, Any]) -> Chooser:
        return cls(Profile.from_json(profile), {name: each and Usage(*each) for name, each in known.items()})

    @property
    def parameters(self) -> set[int]:
        """Those of the IR whose arguments can change the choice."""
        runs = (formula for work in self.profile.variants.values() for formula in (work.run, work.period))
        return set().union(*map(parameters_in, (*self.profile.trips, self.profile.rounds, *runs)))

    def estimates(self, facts: Facts) -> list[Estimate]:
        """Of the schedules other than Triton's, the fastest first. Only a launch with a known grid takes a plan."""
        others = [each for each in candidates(self.profile) if each != STOCK and self.known.get(each.name, True)]
        found = [self.estimate(each, facts) for each in others if facts.grid or not each.planned]
        return sorted(found, key=lambda estimate: -estimate.speed * (1 - 0.02 * estimate.candidate.parts))

    def best(self, facts: Facts, compiled: Candidate = STOCK) -> Candidate:
        best = next((each for each in self.estimates(facts) if not each.objection), Estimate(STOCK, 1, ""))
        if compiled == STOCK:
            return best.candidate
        own = self.estimate(compiled, facts)
        worth = 1 if best.candidate.has_descriptors else _WORTH_A_COMPILE
        return compiled if not own.objection and own.speed * worth >= best.speed else best.candidate

    def settle(self, facts: Facts, compiled: Candidate, build: Callable[[Candidate], Usage | None]) -> Candidate:
        """The best, once `build` has compiled it and it has proved to take what the model assumed."""

        def wanted() -> Candidate | None:
            best = STOCK if self._depends_on_stock(facts) else self.best(facts, compiled)
            return None if best.name in self.known else best

        def inspect(candidate: Candidate, taken: Usage | None) -> Rejection[Candidate] | None:
            self.known[candidate.name] = taken
            return Rejection("another is ahead now", following) if (following := wanted()) else None

        search(filter(None, [wanted()]), build, inspect)
        return self.best(facts, compiled)

    def _depends_on_stock(self, facts: Facts) -> bool:
        """Whether the choice turns on what only its compile shows: its spills, and the CTAs that share an SM."""
        if STOCK.name in self.known or not self.estimates(facts):
            return False
        if any(each and each.spilled > _MOST_SPILLED_BYTES for each in self.known.values()):
            return True
        guess, choices = self._usage(STOCK), set()
        for share in 0.7, 1.35:
            registers, shared = min(255, round(share * guess.registers)), round(min(share, 1) * guess.shared)
            stock = guess._replace(registers=registers, shared=shared)
            choices.add(Chooser(self.profile, {STOCK.name: stock, **self.known}, self._coefficients).best(facts))
        return len(choices) > 1

    def obstacle(self, candidate: Candidate, facts: Facts) -> str:
        """What rules it out, whatever the model expects."""
        work, taken = self.profile.variants[candidate.variant], self._usage(candidate)
        if taken.shared > HOPPER.shared_bytes_per_cta():
            return f"it would take {taken.shared} bytes of shared memory"
        if self._usage(STOCK).is_hopeless and candidate.name not in self.known:
            return f"{self._usage(STOCK).spilled} bytes of registers spill under Triton's schedule; use a smaller tile"
        if taken.spilled > self._usage(STOCK).spilled + _MOST_SPILLED_BYTES:
            return f"{taken.spilled} bytes of registers would spill"
        if candidate.planned - {APART, PLANNED} and not _HAS_NUMPY:
            return "its guard needs NumPy"
        if candidate.has_descriptors and any(loop.converted or loop.staged for loop in self.profile.variants[""].loops):
            return "TMA gains nothing for operands that pass through registers"
        # Without a wgmma a merger gains too little to make up for a long program that waits for another.
        is_rare = sizes.run_of(work, facts) < (_LEAST_RUN if work.run else 2) or (work.run and not work.has_wgmma)
        return "too few programs are known to load the same tiles" if work.group[1] > 1 and is_rare else ""

    def estimate(self, candidate: Candidate, facts: Facts) -> Estimate:
        if obstacle := self.obstacle(candidate, facts):
            return Estimate(candidate, 0, obstacle)
        work = self.profile.variants[candidate.variant]

        def speed(trips: float) -> float:
            return float(self.cycles(STOCK, facts, trips) / self.cycles(candidate, facts, trips))

        long = short = speed(_LONG)
        if facts.grid and any(evaluate(formula, facts) is None for formula in self.profile.trips):
            # The programs of a long run have many rows between them, and a sequence has as many keys.
            short = speed(max(_SHORT, sizes.run_of(work, facts) / 16 if work.run else 0))
        is_sure = candidate.loader == PRODUCER or candidate == Candidate("prefetch-indices", STOCK.loader)
        is_scaled = any(loop.waits and not loop.chained for loop in work.loops)
        margin = LOW_MARGIN if is_sure and not is_scaled and work.group[1] == 1 else MARGIN
        if candidate.has_descriptors and work.group[1] == 1 and math.prod(facts.grid) >= facts.sms:
            is_large = all(loop.rows > WGMMA_ROWS for loop in work.loops)
            margin = LOW_MARGIN if is_scaled or is_large else margin
        if work.is_gemm and candidate.planned - {APART} and self.cycles(STOCK, facts, _SHORT) < _LEAST_GUARDED_CYCLES:
            return Estimate(candidate, long, "the launch is too short to hide the host's work for its plan")
        if long < margin:
            return Estimate(
                candidate, long, f"it is expected to give {long:.2f} of Triton's speed, and needs {margin:g}"
            )
        objection = f"in short loops it is expected to give {short:.2f} of Triton's speed" * (short < _LEAST_IF_SHORT)
        return Estimate(candidate, long, objection)

    def cycles(self, candidate: Candidate, facts: Facts, unknown_trips: float) -> Any:
        work, stages = self.profile.variants[candidate.variant], candidate.stages(self.profile.stages)
        launch = sizes.launch_of(self.profile, candidate.variant, facts, unknown_trips)
        return Model(self._coefficients, work, stages, self._usage(candidate)).cycles(launch)

    def _usage(self, candidate: Candidate) -> Usage:
        if known := self.known.get(candidate.name):
            return known
        work, stages = self.profile.variants[candidate.variant], candidate.stages(self.profile.stages)
        if not stages:
            return usage.produced(work)
        stock = self.known.get(STOCK.name)
        return usage.pipelined(work, stages, stock.registers if stock and work.group[1] == 1 else 0)

    def usage_of(self, candidate: Candidate, compiled: Any) -> Usage | None:
        return self.usage_in(candidate, compiled.metadata._asdict())

    @property
    def may_reorder(self) -> bool:
        """Whether its schedules may round differently under `fast` numerics."""
        return any(loop.waits or loop.chained for loop in self.profile.variants[""].loops)

    def usage_in(self, candidate: Candidate, metadata: Mapping[str, Any]) -> Usage | None:
        """Of the candidate's compile. None if it was declined."""
        if candidate != STOCK and OBJECTION in metadata:
            return None
        if USAGE not in metadata:  # Nothing has changed it, or needed a look at its machine code.
            return None if candidate != STOCK else self._usage(STOCK)
        taken = Usage(*metadata[USAGE])
        has_producer = taken.warps > self.profile.variants[candidate.variant].warps
        return taken if has_producer == (candidate.loader == PRODUCER) else None

    def expectation(self, chosen: Candidate) -> str:
        speed = self.estimate(chosen, LARGE_LAUNCH).speed
        return f"`{chosen.name}` is expected to give {speed:.2f} of the speed of Triton's schedule in a large launch"

    def why_no_producer(self) -> str:
        found = (each for each in self.estimates(LARGE_LAUNCH) if each.candidate.loader == PRODUCER)
        why = next((each.objection for each in found), "it does not fit")
        return f"a producer would not pay in a large launch: {why}; the tuning mode tries one"

    def varies(self, chosen: Candidate) -> bool:
        """Whether another launch may want another schedule."""
        if any(each.planned and self.known.get(each.name, True) for each in candidates(self.profile)):
            return True
        sms = LARGE_LAUNCH.sms
        grids = [(programs, 1, 1) for programs in (sms // 2, sms, 2 * sms, 4 * sms, 32 * sms)]
        arguments = [
            dict.fromkeys(self.parameters, size) for size in (128, 1024, 16384)[: 1 + 2 * bool(self.parameters)]
        ]
        return any(self.best(Facts(grid, each, sms), chosen) != chosen for grid in grids for each in arguments)

    def for_tuning(self) -> list[str]:
        """The default, the model's favourites for a large launch, and what it cannot tell apart from those."""

        def cycles(candidate: Candidate) -> float:
            return float(self.cycles(candidate, LARGE_LAUNCH, _LONG)) if self.known.get(candidate.name, 1) else math.inf

        ranked = sorted(candidates(self.profile), key=cycles)
        names = [DEFAULT, STOCK.name]
        if best := next((each for each in ranked if each.loader == PRODUCER and not each.planned), None):
            kinds = "", "-uneven", "-in-order", "-one-program", "-one-cta", "-two-ctas"
            names += [joined(best.variant, PRODUCER + kind) for kind in kinds]
        return list(dict.fromkeys([*names, *(each.name for each in ranked)]))[:_MOST_TUNED]
