"""What every example shares: its tensors, its tuning choices and its launch, all described without torch."""

import abc
import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import triton.language as tl

Tensors = Mapping[str, Any]
"""Tensors by name: torch's for a real launch, `Spec`s for an offline compile."""

Library = Callable[[], Tensors]
"""Computes a problem's outputs with PyTorch."""


class Format(NamedTuple):
    triton: Any
    torch: str
    tolerance: float  # of `tensors.error`, when the operands have this format


FORMATS = {
    "fp16": Format(tl.float16, "float16", 2e-3),
    "bf16": Format(tl.bfloat16, "bfloat16", 1.5e-2),
    "fp32": Format(tl.float32, "float32", 1e-5),
    "tf32": Format(tl.float32, "float32", 2e-3),
    "fp8": Format(tl.float8e4nv, "float8_e4m3fn", 3e-2),  # Hopper sums fp8 products in about 14 bits
    "int8": Format(tl.int8, "int8", 0.0),
    "int32": Format(tl.int32, "int32", 0.0),
}


@dataclasses.dataclass(frozen=True)
class Spec:
    """A tensor yet to be allocated. Triton takes it for a real one that is aligned to 16 bytes."""

    shape: tuple[int, ...]
    format: str
    role: Literal["in", "out", "inout"] = "in"
    column_major: bool = False
    scale: float = 1.0  # the deviation of random floats
    bounds: tuple[int, int] = (-128, 128)  # the range of random integers

    @property
    def dtype(self) -> Any:
        return FORMATS[self.format].triton

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * int(self.dtype.primitive_bitwidth) // 8

    def data_ptr(self) -> int:
        return 0

    def stride(self) -> tuple[int, ...]:
        if self.column_major:
            return (1, self.shape[0])
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))


class Config(NamedTuple):
    """What an autotuner would choose. A kernel ignores the block sizes that it lacks."""

    block_m: int = 0
    block_n: int = 0
    block_k: int = 0
    warps: int = 4
    stages: int = 3

    def __str__(self) -> str:
        blocks = "x".join(str(size) for size in self[:3] if size)
        return f"{blocks}-w{self.warps}-s{self.stages}".lstrip("-")


class Launch:
    """A kernel bound to its grid and arguments. Call it, with any further compile options, to run it."""

    def __init__(self, kernel: Any, grid: tuple[int, ...], config: Config, *args: Any, **constants: Any) -> None:
        blocks = {"BLOCK_M": config.block_m, "BLOCK_N": config.block_n, "BLOCK_K": config.block_k}
        blocks = {name: size for name, size in blocks.items() if name in kernel.arg_names}
        self.kernel = kernel
        self.grid = grid
        self.args = args
        self.kwargs = {**blocks, **constants, "num_warps": config.warps, "num_stages": config.stages}

    def __call__(self, **options: Any) -> Any:
        return self.kernel[self.grid](*self.args, **self.kwargs, **options)


class Problem(abc.ABC):
    """A kernel at one size."""

    dtype: str

    @abc.abstractmethod
    def specs(self) -> dict[str, Spec]:
        """The tensors that the kernel reads and writes."""

    @abc.abstractmethod
    def launch(self, t: Tensors, config: Config) -> Launch:
        """The launch that solves the problem on these tensors."""

    @abc.abstractmethod
    def library(self, t: Tensors) -> Library:
        """The same computation in PyTorch. On float64 tensors it is the reference."""

    @property
    def flops(self) -> float:
        """Operations on the tensor cores; 0 for a kernel that is bound by memory."""
        return 0.0

    @property
    def tolerance(self) -> float:
        """The largest `tensors.error` of a right result against the reference."""
        return FORMATS[self.dtype].tolerance

    def derive(self, t: Tensors) -> None:  # noqa: B027 (most problems have nothing to derive)
        """Fill the inputs that depend on other inputs."""
