"""A launch that another project's code made, kept so that it can be compiled and run in other ways."""

import copy
from typing import Any, NamedTuple

import torch
from triton.runtime import JITFunction

import warpweave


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
        """With no schedule, the passes are off."""
        options = {"warpweave": True, "warpweave_schedule": schedule} if schedule else {"warpweave": False}
        return self.run(self.kernel, *self.args, **{**self.kwargs, **options, "warmup": warmup})

    def tensors(self) -> list[torch.Tensor]:
        values = [getattr(value, "base", value) for value in (*self.args, *self.kwargs.values())]
        return [value for value in values if isinstance(value, torch.Tensor)]


class Snapshot:
    """The bytes of all that a launch can reach."""

    def __init__(self, launch: Launch) -> None:
        owners = {tensor.untyped_storage().data_ptr(): tensor for tensor in launch.tensors()}.values()
        self._types = [tensor.dtype for tensor in owners]
        self._live = [torch.empty(0, dtype=torch.uint8, device=t.device).set_(t.untyped_storage()) for t in owners]
        self._saved = [live.clone() for live in self._live]

    def restore(self) -> None:
        for live, saved in zip(self._live, self._saved, strict=True):
            live.copy_(saved)

    def holds(self, tolerance: float = 0.0) -> bool:
        """Whether memory has these bytes now, or floats within a share of the largest."""
        for live, saved, dtype in zip(self._live, self._saved, self._types, strict=True):
            if torch.equal(live, saved):
                continue
            if not tolerance or not dtype.is_floating_point:
                return False
            found, wanted = live.view(dtype).float(), saved.view(dtype).float()
            if not (found - wanted).abs().max() <= tolerance * wanted.abs().max():
                return False
        return True


def decision(compiled: Any) -> str:
    decisions = [decision for decision in warpweave.report(compiled) if decision.pass_name == "warp-pipeline"]
    return "no dot" if not decisions else "rewritten" if decisions[0].applied else decisions[0].reason


def has_dot_loop(compiled: Any) -> bool:
    ttir = compiled.asm["ttir"]
    return "tt.dot" in ttir.partition("scf.")[2] and ("scf.for" in ttir or "scf.while" in ttir)
