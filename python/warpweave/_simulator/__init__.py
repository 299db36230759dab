"""Runs a compiled kernel on the CPU and checks its synchronisation.

`lowering` recovers the TTGIR that became the binary, and the barriers that lowering added. In `execution`, a partition
(the warps of one region) computes each value once, by the handlers in `ops`. Whatever touches `memory` or synchronises
is queued for each of its warps, which their CTA schedules and `sync` checks by happens-before.
"""

from . import ops  # noqa: F401  (Registers the handlers.)
from .errors import BoundsError, DeadlockError, RaceError, SimulationError, UndefinedValueError, UnsupportedError
from .execution.launch import simulate

__all__ = [
    "BoundsError",
    "DeadlockError",
    "RaceError",
    "SimulationError",
    "UndefinedValueError",
    "UnsupportedError",
    "simulate",
]
