"""Runs a compiled kernel on the CPU and checks its synchronisation.

`lowering` recovers the TTGIR that became the binary, and `steps` the barriers that lowering added. A `partition` (the warps
of one region) computes each value once, by the handlers in `ops`. Whatever touches shared memory or synchronises is
queued for each of its `warps`, which `cta` schedules and `races` checks by happens-before.
"""

from .errors import BoundsError, DeadlockError, RaceError, SimulationError
from .launch import simulate

__all__ = ["BoundsError", "DeadlockError", "RaceError", "SimulationError", "simulate"]
