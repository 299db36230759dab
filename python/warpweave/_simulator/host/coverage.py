"""What a run has checked, and what it has not."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{('es' if noun.endswith(('ch', 'ss')) else 's') * (number != 1)}"


@dataclasses.dataclass
class Coverage:
    """Each field is a number or a counter, so that those of several processes add up."""

    launches: int = 0
    repeats: int = 0
    unsampled: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)  # programs, by kernel
    unsupported: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)  # launches
    clusters: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    intended: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)  # by source line
    configs: int = 0
    trials: int = 0  # of an autotuner's configs, on a sample
    sizes: int = 0
    gemms: int = 0
    zero_filled: int = 0
    processes: int = 0

    def add(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            setattr(self, name, getattr(self, name) + (value if isinstance(value, int) else collections.Counter(value)))

    def to_dict(self) -> dict[str, Any]:
        return {name: value if isinstance(value, int) else dict(value) for name, value in vars(self).items()}

    @property
    def is_incomplete(self) -> bool:
        """Whether some values were never computed."""
        return bool(self.unsampled or self.unsupported or self.gemms)

    def summary(self, target: str, faults: int, is_cut_short: bool = False) -> str:
        def of(kernels: collections.Counter[str]) -> str:
            names = list(kernels)
            return " and ".join([", ".join(names[:3]), *[f"{len(names) - 3} more"] * (len(names) > 3)])

        gaps = {
            "whatever follows that": is_cut_short,
            f"{_count(self.unsampled.total(), 'program')} of {of(self.unsampled)}, outside the sample": self.unsampled,
            f"{_count(self.unsupported.total(), 'launch')} of {of(self.unsupported)}, unsupported": self.unsupported,
            f"{_count(self.gemms, 'large GEMM')} of PyTorch's, left as zeros": self.gemms,
            f"{_count(self.configs, 'config')} of autotuners": self.configs,
            f"the programs outside a sample in {_count(self.trials, 'trial')} of autotuners": self.trials,
            f"{_count(self.sizes, 'further size')} of benchmarks": self.sizes,
            f"{_count(len(self.intended), 'line')} marked as intended": self.intended,
            f"the order among the CTAs of one program in {of(self.clusters)}": self.clusters,
            _count(self.processes, "child process"): self.processes,
            "masked loads with no `other`": self.zero_filled,
            "paths that these inputs do not take": True,
            "races between launches": True,
        }
        text = f"{_count(faults, 'fault') if faults else 'no fault'} in {_count(self.launches, 'launch')}"
        text += f" and {_count(self.repeats, 'repeat')}" * bool(self.repeats) + f" for {target}"
        text += ", and the values are incomplete" * self.is_incomplete
        return f"{text}; not checked: {'; '.join(gap for gap, holds in gaps.items() if holds)}"
