"""A launch that another project's code made, kept so that it can be compiled and run in other ways."""

import collections
import copy
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from triton.runtime import JITFunction, OutOfResources

import warpweave
from warpweave._compiler.cost.choice import PROFILE
from warpweave._compiler.schedules import CANDIDATES, DEFAULT, PRODUCER, TRITON, chosen_in

from ..compiling import as_launched

STOCK = None
"""In the place of a schedule: the passes are off."""
FAST = "fast/"
"""Ahead of a schedule's name: with `fast` numerics."""
TUNED = "tuned"
"""Among a run's schedules: all that the tuning mode would time under the first."""
# As a share of the largest value. Atomics add in any order, and results of 16 bits may round the other way.
_TOLERANCE = 0.01


class Launch(NamedTuple):
    run: Any  # `JITFunction.run`, as it was before it was intercepted
    kernel: JITFunction[Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, run: Any, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Launch":
        """Copies the descriptors, whose blocks an autotuner changes for each config."""

        def keep(value: Any) -> Any:
            return copy.copy(value) if hasattr(value, "block_shape") else value

        return cls(run, kernel, tuple(map(keep, args)), {name: keep(value) for name, value in kwargs.items()})

    @property
    def name(self) -> str:
        package = self.kernel.__module__.partition(".")[0]
        return f"{'generated' if package.startswith('_gen') else package}.{self.kernel.__name__}"

    def __call__(self, schedule: str | None, *, warmup: bool = False) -> Any:
        options: dict[str, object] = {"warpweave": bool(schedule)}
        if schedule:
            numerics = "fast" if schedule.startswith(FAST) else "exact"
            options.update(warpweave_schedule=schedule.removeprefix(FAST), warpweave_numerics=numerics)
        return self.run(self.kernel, *self.args, **{**self.kwargs, **options, "warmup": warmup})

    def compiled(self, schedule: str | None) -> Any:
        """The kernel that the launch runs, which under a default schedule depends on its facts."""
        numerics = FAST * (schedule or "").startswith(FAST)
        return as_launched(
            lambda name: self(numerics + name if name else schedule, warmup=True),
            self.kwargs["grid"],
            self._parameters(),
        )

    def _given(self) -> dict[str, Any]:
        return {**dict(zip(self.kernel.arg_names, self.args, strict=False)), **self.kwargs}

    def _parameters(self) -> dict[str, Any]:
        return {p.name: self._given().get(p.name, p.default) for p in self.kernel.params}

    def tensors(self) -> list[torch.Tensor]:
        return list(_tensors_in((*self.args, *self.kwargs.values())))

    def facts(self, compiled: Any) -> dict[str, Any]:
        """What a cost model can know of this launch of that binary, which must be loaded."""
        given, parameters = self._given(), self._parameters()
        numbers = {name: getattr(value, "value", value) for name, value in parameters.items()}
        numbers = {name: value for name, value in numbers.items() if isinstance(value, int)}
        constants = {p.name for p in self.kernel.params if p.is_constexpr}
        options = {name: value for name, value in given.items() if name not in (*parameters, "grid", "warmup")}
        grid = given["grid"]
        return {
            "kernel": self.kernel.__name__,
            "grid": [int(size) for size in (grid(parameters) if callable(grid) else grid)],
            "integers": {name: value for name, value in numbers.items() if name not in constants},
            "constants": {name: value for name, value in numbers.items() if name in constants},
            "tensors": {
                name: [str(tensor.dtype), *tensor.shape]
                for name, value in parameters.items()
                for tensor in _tensors_in(value)
            },
            "options": {
                "num_warps": 4,
                "num_stages": compiled.metadata.num_stages,
                **{name: value for name, value in options.items() if isinstance(value, (int, float, str))},
            },
            "warps": compiled.metadata.num_warps,  # with a producer's
            "registers": compiled.n_regs,
            "spills": compiled.n_spills,
            "shared": compiled.metadata.shared,
        }


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _tensors_in(item)
    elif hasattr(value, "base"):  # a descriptor, or a tensor seen as another type
        yield from _tensors_in(value.base)
    elif hasattr(value, "unwrap"):  # FlagGems' `StridedBuffer`
        yield value.unwrap()
    elif hasattr(value, "data_ptr"):  # a `Tensor` of `triton_kernels`
        yield value.storage.data


class Labels:
    """Tells the launches of one kernel apart."""

    def __init__(self) -> None:
        self._counts: collections.Counter[str] = collections.Counter()

    def next(self, launch: Launch) -> str:
        self._counts[launch.name] += 1
        return launch.name + f" #{self._counts[launch.name]}" * (self._counts[launch.name] > 1)


class Snapshot:
    """The bytes of all that a launch can reach."""

    def __init__(self, launch: Launch) -> None:
        # A storage that is seen both as floats and as integers counts as integers.
        tensors = sorted(launch.tensors(), key=lambda tensor: not tensor.dtype.is_floating_point)
        owners = {tensor.untyped_storage().data_ptr(): tensor for tensor in tensors}.values()
        self._types = [tensor.dtype for tensor in owners]
        self._live = [torch.empty(0, dtype=torch.uint8, device=t.device).set_(t.untyped_storage()) for t in owners]
        self._saved = [live.clone() for live in self._live]

    def restore(self, storages: Iterable[int] | None = None) -> None:
        for at in range(len(self._live)) if storages is None else storages:
            self._live[at].copy_(self._saved[at])

    def changed(self) -> set[int]:
        """The numbers of the storages that have other bytes now."""
        return {at for at, live in enumerate(self._live) if not torch.equal(live, self._saved[at])}

    def are_floats(self, storages: Iterable[int]) -> bool:
        return all(self._types[at].is_floating_point for at in storages)

    def holds(self, tolerance: float = 0.0) -> bool:
        """Whether memory has these bytes now, or floats within a share of the largest."""
        for live, saved, dtype in zip(self._live, self._saved, self._types, strict=True):
            if torch.equal(live, saved):
                continue
            if not tolerance or not dtype.is_floating_point:
                return False
            found, wanted = live.view(dtype).float(), saved.view(dtype).float()
            largest = wanted.nan_to_num(0, 0, 0).abs().max().item()
            if not torch.allclose(found, wanted, 0, tolerance * largest, equal_nan=True):
                return False
        return True


def is_default(schedule: str) -> bool:
    return schedule.removeprefix(FAST) == DEFAULT


def offered(compiled: Any, default: str) -> list[str]:
    """The other schedules that the tuning mode would time, given what the default schedule compiled to."""
    return [default.removesuffix(DEFAULT) + name for name in getattr(compiled.metadata, CANDIDATES, ())[1:]]


def tolerance(schedule: str | None, has_atomics: bool = False) -> float:
    return _TOLERANCE if has_atomics or (schedule or "").startswith(FAST) else 0.0


def decision(compiled: Any) -> str:
    """The schedule, or why it is Triton's."""
    name = "+".join(filter(None, getattr(compiled.metadata, PROFILE, [[]] * 3)[2])) or chosen_in(compiled.metadata)
    decisions = [decision for decision in warpweave.report(compiled) if decision.pass_name == "warp-pipeline"]
    if not decisions:
        return "no dot" if name == DEFAULT else f"`{name}`"
    is_declined = name.endswith(PRODUCER) and not any(decision.applied for decision in decisions)
    return decisions[0].reason if name in (TRITON, DEFAULT) or is_declined else f"`{name}`"


def fits(compiled: Any) -> bool:
    try:
        compiled._init_handles()
    except OutOfResources:
        return False
    return True


def has_dot_loop(compiled: Any) -> bool:
    ttir = compiled.asm["ttir"]
    return "tt.dot" in ttir.partition("scf.")[2] and ("scf.for" in ttir or "scf.while" in ttir)
