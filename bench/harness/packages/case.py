"""A case calls another project's entry point, at a small size or at a model's. The projects are installed apart."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch

# Given a small size and a model's, returns the one to use.
Pick = Callable[[Any, Any], Any]

# Set where no kernel runs, so that a model's tensors cost neither time nor memory.
leaves_tensors_blank = False


class Package(NamedTuple):
    module: str
    requirements: str
    prepare: Callable[[], None] | None = None  # ahead of each import

    def load(self, name: str = "") -> Any:
        if self.prepare:
            self.prepare()
        return importlib.import_module(f"{self.module}.{name}".rstrip("."))


class Case(NamedTuple):
    package: Package
    call: Callable[[Pick], Any]
    in_geomean: bool = True
    library: Callable[[Pick], Callable[[], Any]] | None = None  # makes a call that does the same work


FLA = Package("fla", "fla-core==0.6.2 einops")


def small(for_simulator: Any, for_gpu: Any) -> Any:
    return for_simulator


def model(for_simulator: Any, for_gpu: Any) -> Any:
    return for_gpu


def missing(cases: Iterable[Case]) -> str | None:
    """What to tell a user who lacks a package."""
    absent = {case.package for case in cases if not importlib.util.find_spec(case.package.module)}
    requirements = " ".join(sorted(package.requirements for package in absent))
    return f"packages are missing. Run: {sys.executable} -m pip install --no-deps {requirements}" if absent else None


def environment(records: str) -> dict[str, str]:
    """Keeps the packages on their Triton kernels, and from reading an earlier run's tuning."""
    return {
        "FLAGGEMS_CACHE_DIR": records,
        "GEMS_VENDOR": "nvidia",
        "FLA_DISABLE_BACKEND_DISPATCH": "1",
        "FLA_CACHE_RESULTS": "0",
    }


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype) if leaves_tensors_blank else torch.randn(shape).to(dtype)


def indices(*values: Any) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32)
