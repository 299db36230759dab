"""What a binary needs of its launch, beyond the user's grid and arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

# The entry of a kernel's metadata that has its plan's fields.
PLAN = "warpweave_plan"


class LaunchPlan(NamedTuple):
    # A CTA takes `group` programs along `axis`. If that is over 1, the programs there follow as an argument.
    axis: int = 0
    group: int = 1
    # Parameters of the IR. No tensor of the one kind may share memory with one of the other.
    read: Sequence[int] = ()
    written: Sequence[int] = ()

    @property
    def signature(self) -> dict[str, str]:
        """Of the arguments that it adds."""
        return {"warpweave_programs": "i32"} if self.group > 1 else {}

    def apply(self, grid: Sequence[int]) -> tuple[list[int], tuple[int, ...]]:
        """The grid to launch, and the arguments to add."""
        ctas = list(grid)
        ctas[self.axis] = -(-ctas[self.axis] // self.group)
        return ctas, (grid[self.axis],) if self.group > 1 else ()


def plan_of(metadata: Any) -> LaunchPlan | None:
    return LaunchPlan(*getattr(metadata, PLAN)) if hasattr(metadata, PLAN) else None
