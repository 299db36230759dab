"""What a simulation raises."""


class SimulationError(Exception):
    """The kernel is at fault, or uses something that the simulator does not know."""

    __module__ = "warpweave"


class RaceError(SimulationError):
    """The kernel's result depends on the timing of its warps."""

    __module__ = "warpweave"


class DeadlockError(SimulationError):
    """The kernel hangs, in this order of its warps or in another."""

    __module__ = "warpweave"


class Runaway(SimulationError):
    """A program has reached the step limit. The launch says whether it waited for one that cannot start."""


class BoundsError(SimulationError):
    """The kernel accesses memory outside its arguments, or outside a shared buffer."""

    __module__ = "warpweave"
