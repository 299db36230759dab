"""The arguments that a launch plan adds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._compiler.descriptors import Layout, Memory
from ..._compiler.guards import Refusal
from ..._compiler.plans import LaunchPlan
from .descriptors import Descriptor
from .global_memory import GlobalMemory


class Planner:
    def __init__(self, plan: LaunchPlan, grid: Sequence[int], memory: GlobalMemory) -> None:
        self._plan, self._memory = plan, memory
        # The user's, until `arguments` has made it the plan's.
        self.grid = grid
        self.parameters = sum(1 + 2 * len(each.blocks) for each in plan.descriptors) + (plan.group > 1)

    def arguments(self, kernel: str, values: Sequence[Any]) -> list[Any]:
        """`values` are those of the kernel's own parameters."""
        added: list[Any] = []
        try:
            self.grid, layouts, last, _ = self._plan.arrange(
                self.grid, {at: int(values[at]) for at in self._plan.integers}
            )
            for layout, descriptor in zip(layouts, self._plan.descriptors, strict=True):
                added += self._descriptor(layout, values[layout.parameter], bool(descriptor.is_stored))
        except Refusal as refusal:
            raise ValueError(f"{kernel} cannot take its launch plan: {refusal}") from None
        return [*added, *map(np.int32, last)]

    def _descriptor(self, layout: Layout, pointer: np.int64, is_stored: bool) -> list[Any]:
        memory = Memory(int(pointer), None)
        if extent := self._memory.extent_at(pointer):
            extent.may_change |= is_stored
            memory = extent.memory
        shape = layout.place(memory)[1]
        made = Descriptor(pointer + layout.offset, tuple(shape), tuple(each * layout.size for each in layout.strides))
        return [made, *map(np.int32, shape), *map(np.int64, layout.strides)]
