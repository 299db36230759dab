"""What a binary needs of its launch, beyond the user's grid and arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .descriptors import Descriptor, Layout
from .guards import Guard, Refusal, parameters_in

# The entry of a kernel's metadata that has its plan's fields.
PLAN = "warpweave_plan"
_MOST_CTAS = (1 << 31) - 1


class Arrangement(NamedTuple):
    """What a plan makes of one grid and one set of integer arguments."""

    grid: list[int]
    descriptors: list[Layout]
    last_arguments: list[int]
    # Whether so many merged programs differ in their tiles that the plan does not pay.
    is_sparse: bool


class LaunchPlan(NamedTuple):
    # A CTA takes `group` programs along `axis`. If that is over 1, the programs there follow as a last argument.
    axis: int = 0
    group: int = 1
    # Parameters of the IR. No tensor of the one kind may share memory with one of the other.
    read: Sequence[int] = ()
    written: Sequence[int] = ()
    scale_guard: Guard = ()
    # These follow the user's arguments, and name expressions of the guard.
    descriptors: Sequence[Descriptor] = ()
    tma_guard: Guard = ()
    pair_guard: Guard = ()
    # If there is such a guard, this expression of it takes the place of the grid's first axis.
    tiles: int = 0
    tile_guard: Guard = ()
    # The expressions of this guard on which merged programs have to agree, to run together.
    keys: Sequence[int] = ()
    key_guard: Guard = ()
    # The CTAs that run each program, along the first axis.
    cluster: int = 1

    @property
    def guards(self) -> tuple[Guard, ...]:
        return self.scale_guard, self.pair_guard, self.tma_guard, self.tile_guard, self.key_guard

    @property
    def signature(self) -> dict[str, str]:
        """Of the arguments that it adds."""
        added = {f"warpweave_descriptor_{at}": each.signature for at, each in enumerate(self.descriptors)}
        return {**added, "warpweave_programs": "i32"} if self.group > 1 else added

    @property
    def integers(self) -> list[int]:
        """The parameters of the IR that the guards read."""
        return sorted({parameter for guard in self.guards for parameter in parameters_in(guard)})

    def arrange(self, grid: Sequence[int], integers: Mapping[int, int]) -> Arrangement:
        """Raises `Refusal` if a guard fails."""
        ctas, layouts, is_sparse = list(grid), [], False
        if any(self.guards):
            from .guard_values import Values  # The patched wheel does not bring NumPy.

            *_, tma, tile = (Values(guard, grid, integers) for guard in self.guards[:-1])
            layouts = [each.lay_out(tma) for each in self.descriptors]
            ctas[0] = tile.most(self.tiles) if self.tile_guard else ctas[0]
            keys = Values(self.key_guard, ctas, integers)
            is_sparse = any(keys.changes(each, self.axis, self.group) for each in self.keys)
        ctas[0] *= self.cluster
        if ctas[0] > _MOST_CTAS:
            raise Refusal("the grid would have 2^31 CTAs or more")
        programs, ctas[self.axis] = ctas[self.axis], -(-ctas[self.axis] // self.group)
        return Arrangement(ctas, layouts, [programs] * (self.group > 1), is_sparse)


def plan_of(metadata: Any) -> LaunchPlan | None:
    if not hasattr(metadata, PLAN):
        return None
    plan = LaunchPlan(*getattr(metadata, PLAN))
    return plan._replace(descriptors=list(map(Descriptor._make, plan.descriptors)))
