"""Applies a binary's launch plan, in the launcher that the compiled kernel gives as `run`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from triton.compiler import CompiledKernel

from .._compiler.plans import LaunchPlan, plan_of
from .launchers import HOOK_ARGUMENTS, Launcher
from .parameters import argument_at, paths_of


class PlannedKernel(CompiledKernel):  # type: ignore[misc]
    """The class of a compiled kernel with a plan."""

    _run: Any
    src: Any

    def _init_handles(self) -> None:
        if self.module is not None:
            return
        plan, source = plan_of(self.metadata), self.src
        assert plan
        # Triton makes the launcher from the source's signature.
        self.src = copy.copy(source)
        self.src.signature = {**source.signature, **plan.signature}
        try:
            super()._init_handles()
        finally:
            self.src = source
        self._run = self.planned = _PlannedLauncher(self, plan)


class _PlannedLauncher(Launcher):
    def __init__(self, compiled: Any, plan: LaunchPlan) -> None:
        super().__init__(compiled._run)
        paths = paths_of(compiled.src) if plan.read else []
        self._plan, self._name = plan, compiled.name
        self._sides: list[Any] = [[paths[each] for each in side] for side in (plan.read, plan.written)]
        # Takes the grid, the stream and the rest of a launch whose tensors may overlap.
        self.otherwise: Callable[..., Any] | None = None

    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> Any:
        if self._plan.read and not self.admits(rest[HOOK_ARGUMENTS:]):
            if self.otherwise:
                return self.otherwise((x, y, z), stream, rest)
            raise ValueError(f"{self._name} has the schedule `apart`, yet it may load from a tensor that it stores to")
        grid, added = self._plan.apply((x, y, z))
        return self.inner(*grid, stream, function, packed, *rest, *added)

    def admits(self, arguments: Sequence[Any]) -> bool:
        """Whether the tensors lie as far apart as the plan needs."""
        try:
            read, written = ([_extent(argument_at(path, arguments)) for path in side] for side in self._sides)
        except AttributeError:  # An address, or another library's tensor.
            return False
        return all(
            end <= other_start or other_end <= start for start, end in read for other_start, other_end in written
        )


def _extent(argument: Any) -> tuple[int, int]:
    """Of all its storage: a kernel may reach past a view. A descriptor and a reinterpreted tensor have a base."""
    storage = getattr(argument, "base", argument).untyped_storage()
    return (start := storage.data_ptr()), start + storage.nbytes()
