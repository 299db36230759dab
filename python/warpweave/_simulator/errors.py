"""What a simulation raises."""


class SimulationError(Exception):
    """The kernel is at fault, or cannot be checked."""

    __module__ = "warpweave"


class RaceError(SimulationError):
    """The kernel's result depends on the timing of its threads or programs."""

    __module__ = "warpweave"


class DeadlockError(SimulationError):
    """The kernel hangs, in this order of its warps or in another."""

    __module__ = "warpweave"


class Runaway(SimulationError):
    """A program has reached the step limit. The launch says whether it waited for one that cannot start."""


class BoundsError(SimulationError):
    """The kernel accesses memory outside its arguments, or outside a shared buffer."""

    __module__ = "warpweave"


class UndefinedValueError(SimulationError):
    """The kernel uses a value from unwritten memory, from a masked load with no `other`, or under a false hint."""

    __module__ = "warpweave"


class UnsupportedError(SimulationError):
    """The simulator does not know something in the kernel, or the launch is too large. The kernel may well be right."""

    __module__ = "warpweave"


class HostTensorError(SimulationError, ValueError):
    """An argument is a CPU tensor. Triton's launcher raises `ValueError` for one."""
