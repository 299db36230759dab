"""Fits the model's coefficients to the speed of each schedule over Triton's, by damped Gauss-Newton steps."""

import collections
import dataclasses
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from warpweave._compiler.cost.choice import Chooser
from warpweave._compiler.cost.formulas import evaluate
from warpweave._compiler.cost.space import STOCK, Candidate, candidates

from .priors import PRIORS
from .timings import Size, Timed

_CYCLES_A_MICROSECOND = 1755
# An error over this share counts linearly.
_SMALL_ERROR = 0.04
_PULL_TO_PRIORS = 0.06
_DELTA = 1e-4
# The damping and the length of the steps that are tried.
_STEPS = (0, 2), (0, 1), (0.03, 1.5), (0.3, 1), (3, 1)
_SERVERS = "sglang", "vllm"


@dataclasses.dataclass
class _Launch:
    timed: Timed
    size: Size
    others: list[Candidate]
    weight: float = 1
    # Of a loop whose bound is loaded: what explains the time of Triton's schedule.
    trips: float = 8

    @property
    def is_known(self) -> bool:
        formulas = [*self.timed.profile.trips, *filter(None, [self.timed.profile.rounds])]
        return all(evaluate(formula, self.size.facts) is not None for formula in formulas)

    def error(self, coefficients: Any, candidate: Candidate, trips: float) -> Any:
        """The expected time over the measured one."""
        cycles = Chooser(self.timed.profile, self.timed.usage, coefficients).cycles(candidate, self.size.facts, trips)
        return cycles / _CYCLES_A_MICROSECOND / self.size.microseconds[candidate.name]

    def explain_trips(self, coefficients: Any) -> None:
        none, some = (self.error(coefficients, STOCK, trips) for trips in (0, 8))
        self.trips = min(600, max(0, 8 * (1 - none) / (some - none))) if some > none else 8

    def residuals(self, coefficients: Any) -> list[Any]:
        stock = np.log(self.error(coefficients, STOCK, self.trips))
        found = [0.2 * stock] * self.is_known
        for other in self.others:
            speed = self.size.microseconds[STOCK.name] / self.size.microseconds[other.name]
            miss = np.log(self.error(coefficients, other, self.trips)) - stock
            seems_faster = speed * np.exp(-miss) > 1
            # Close calls matter most, and a loss that looks like a gain most of all.
            weight = (1 if 0.85 < speed < 1.3 else 0.5) * (1.5 + 0.75 * (abs(speed - 1) < 0.12)) ** (
                not other.stages(1)
            )
            found.append(
                self.weight * weight * miss * np.where(seems_faster, 1 + (speed < 1), 0.3 + 0.7 * (speed > 0.8))
            )
        return found


def _launches(records: Sequence[Timed]) -> list[_Launch]:
    launches = []
    for timed in records:
        chooser = Chooser(timed.profile, timed.usage)
        for size in timed.sizes:
            others = [each for each in candidates(timed.profile) if each != STOCK and timed.usage_of(each)]
            others = [each for each in others if not chooser.obstacle(each, size.facts)]
            launches += [_Launch(timed, size, others)] * bool(others)
    rows = collections.Counter(each.timed[:2] for each in launches for _ in each.others)
    for each in launches:
        # A kernel that was timed in many configs must not drown the others.
        each.weight = (40 / (rows[each.timed[:2]] + 15)) ** 0.3 * (0.6 if each.timed.is_fast else 1)
        each.weight *= (1 + (each.size is each.timed.sizes[0])) * (1.5 if each.timed.package in _SERVERS else 1)
    return launches


def _named(logarithms: Any) -> Any:
    return SimpleNamespace(**dict(zip(PRIORS, np.exp(logarithms), strict=True)))


def fit(records: Sequence[Timed], steps: int) -> dict[str, float]:
    launches, priors = _launches(records), np.log(list(PRIORS.values()))
    identity, now = np.eye(len(priors)), priors

    def residuals(columns: Any) -> Any:
        """With a column for each set of coefficients."""
        coefficients = _named(columns)
        return np.array([each for launch in launches for each in launch.residuals(coefficients)])

    for _ in range(steps):
        for launch in launches:
            if not launch.is_known:
                launch.explain_trips(_named(now))
        around = residuals(now[:, None] + _DELTA * np.c_[np.zeros_like(now), identity])
        errors, slopes = around[:, 0], (around[:, 1:] - around[:, :1]) / _DELTA
        weights = 1 / np.hypot(1, errors / _SMALL_ERROR)
        curvature = slopes.T @ (slopes * weights[:, None]) + _PULL_TO_PRIORS**2 * identity
        gradient = slopes.T @ (weights * errors) + _PULL_TO_PRIORS**2 * (now - priors)
        tried = np.array([now - length * np.linalg.solve(curvature + x * identity, gradient) for x, length in _STEPS]).T
        losses = 2 * _SMALL_ERROR**2 * np.hypot(1, residuals(tried) / _SMALL_ERROR).sum(0)
        now = tried[:, np.nanargmin(losses + _PULL_TO_PRIORS**2 * ((tried - priors[:, None]) ** 2).sum(0))]
    return dict(zip(PRIORS, np.exp(now).tolist(), strict=True))
