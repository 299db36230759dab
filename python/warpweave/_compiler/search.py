"""The one loop that compiles a schedule, inspects the result, and falls back."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

S = TypeVar("S")
R = TypeVar("R")


@dataclasses.dataclass(frozen=True)
class Rejection(Generic[S]):
    reason: str
    # What to try next, if the result says so.
    fallback: S | None = None


@dataclasses.dataclass(frozen=True)
class Trial(Generic[S, R]):
    schedule: S
    result: R
    rejection: Rejection[S] | None


def search(
    schedules: Iterable[S], build: Callable[[S], R], inspect: Callable[[S, R], Rejection[S] | None]
) -> list[Trial[S, R]]:
    """Tries `schedules` in order, and a rejection's fallback ahead of the rest.

    Returns all trials. The last is the one that was accepted, unless none was.
    """
    trials: list[Trial[S, R]] = []
    for first in schedules:
        schedule: S | None = first
        while schedule is not None:
            if any(trial.schedule == schedule for trial in trials):
                raise RuntimeError(f"the fallbacks lead back to {schedule}")
            result = build(schedule)
            trials.append(Trial(schedule, result, rejection := inspect(schedule, result)))
            if rejection is None:
                return trials
            schedule = rejection.fallback
    return trials
