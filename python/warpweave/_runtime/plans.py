"""Applies a binary's launch plan, in the launcher that the compiled kernel gives as `run`."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from triton.compiler import CompiledKernel

from .._compiler import schedules
from .._compiler.descriptors import Memory
from .._compiler.guards import Refusal
from .._compiler.plans import Arrangement, LaunchPlan, plan_of
from . import origins
from .launchers import HOOK_ARGUMENTS, Launcher, launch_instead
from .parameters import argument_at, paths_of

_MOST_SIZES = 4096


class PlannedKernel(CompiledKernel):  # type: ignore[misc]
    """The class of a compiled kernel with a plan."""

    _run: Any
    src: Any

    def _init_handles(self) -> None:
        if self.module is not None or "planned" in vars(self):
            return
        plan, source = plan_of(self.metadata), self.src
        assert plan
        self.src = planned_source(self)
        try:
            super()._init_handles()
        finally:
            self.src = source
        self._run = self.planned = _PlannedLauncher(self, plan)


def planned_source(compiled: Any) -> Any:
    """Triton makes the launcher from the source's signature, so that gets what the plan adds."""
    source = copy.copy(compiled.src)
    source.signature = {**source.signature, **(plan_of(compiled.metadata) or LaunchPlan()).signature}
    return source


def admitted(compiled: Any, grid: Sequence[int], arguments: Sequence[Any]) -> Any:
    """The kernel, which is loaded; or if the launch cannot take its plan, the one that runs instead."""
    try:
        if isinstance(compiled, PlannedKernel):
            compiled.planned.planner.prepare(grid, arguments)
    except Refusal as refusal:
        return compiled.planned.plainer(refusal)
    return compiled


def first_to_admit(following: Callable[[Any], Any], grid: Sequence[int], arguments: Sequence[Any]) -> Any:
    """`following` takes the kernel that was refused last, and gives the next or None. None need be loaded."""
    other = following(None)
    while other and (plan := plan_of(other.metadata)):
        try:
            _Planner(other.src, plan).prepare(grid, arguments, must_pay=True)
            break
        except Refusal:
            other = following(other)
    return other


class _TensorDescriptor(NamedTuple):
    """What Triton's launcher reads of one."""

    address: int
    shape: list[int]
    strides: list[int]
    padding: str = "zero"
    round_f32_to_tf32: bool = False

    @property
    def base(self) -> _TensorDescriptor:
        return self

    def data_ptr(self) -> int:
        return self.address


class _PlannedLauncher(Launcher):
    def __init__(self, compiled: Any, plan: LaunchPlan) -> None:
        super().__init__(compiled._run)
        self.planner, self._name, self._origin = _Planner(compiled.src, plan), compiled.name, origins.of_any(compiled)
        self._plainer: Any = None
        # Whether the caller has another binary, and catches a `Refusal`.
        self.is_optional = False

    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> Any:
        try:
            grid, added = self.planner.prepare((x, y, z), rest[HOOK_ARGUMENTS:], self.is_optional)
        except Refusal as refusal:
            if self.is_optional:
                raise
            plainer = self.plainer(refusal)
            return launch_instead(plainer, plainer._run, (x, y, z), stream, rest)
        return self.inner(*grid, stream, function, packed, *rest, *added)

    def plainer(self, refusal: Refusal) -> Any:
        """The kernel under its schedule without the guarded parts."""
        if self._plainer is None and self._origin:
            self._plainer = self._origin.compile(schedules.unguarded(schedules.chosen_in(self._origin.options)))
        if self._plainer is None:
            raise ValueError(f"{self._name} cannot take its launch plan, or be compiled without it: {refusal}")
        return self._plainer


class _Planner:
    def __init__(self, source: Any, plan: LaunchPlan) -> None:
        self._plan, self._integers = plan, plan.integers
        self._paths = paths_of(source) if plan.read or any(plan.guards) else []
        self._arranged = functools.lru_cache(_MOST_SIZES)(self._arrange)

    def prepare(
        self, grid: Sequence[int], arguments: Sequence[Any], must_pay: bool = False
    ) -> tuple[list[int], list[Any]]:
        """The grid to launch, and the arguments to add. Raises `Refusal` unless the launch may take the plan."""
        if self._plan.read:
            self._check_apart(arguments)
        size = (*grid, *(int(self._argument(each, arguments)) for each in self._integers))
        if isinstance(arranged := self._arranged(size), str):
            raise Refusal(arranged)
        # Such programs run one after another. Even a few of them add a wave to the launch.
        if must_pay and arranged.is_sparse:
            raise Refusal("some neighbouring programs load different tiles")
        descriptors = (
            _TensorDescriptor(*each.place(_memory_of(self._argument(each.parameter, arguments))), each.strides)
            for each in arranged.descriptors
        )
        return arranged.grid, [*descriptors, *arranged.last_arguments]

    def _arrange(self, size: tuple[int, ...]) -> Arrangement | str:
        try:
            return self._plan.arrange(size[:3], dict(zip(self._integers, size[3:], strict=True)))
        except Refusal as refusal:
            return str(refusal)

    def _argument(self, parameter: int, arguments: Sequence[Any]) -> Any:
        if (path := self._paths[parameter]) is None:
            raise Refusal("an index depends on a descriptor's size or stride")
        return argument_at(path, arguments)

    def _check_apart(self, arguments: Sequence[Any]) -> None:
        """A kernel may reach past a view, so all of its storage counts."""
        sides = self._plan.read, self._plan.written
        read, written = ([storage_of(self._argument(each, arguments)) for each in side] for side in sides)
        for one in read:
            for other in written:
                if one is None or other is None or (other.start < one.stop and one.start < other.stop):
                    raise Refusal("it may load from a tensor that it stores to")


@functools.singledispatch
def storage_of(argument: Any) -> range | None:
    """A descriptor and a reinterpreted tensor have a base. Another library's tensor has no storage that we know."""
    if not hasattr(tensor := getattr(argument, "base", argument), "untyped_storage"):
        return None
    storage = tensor.untyped_storage()
    return range(start := storage.data_ptr(), start + storage.nbytes())


def _memory_of(pointer: Any) -> Memory:
    address = pointer.data_ptr() if hasattr(pointer, "data_ptr") else pointer if isinstance(pointer, int) else 0
    return Memory(address, storage_of(pointer))
