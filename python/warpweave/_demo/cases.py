"""The demo's problems: a kernel, its sizes, and the library call that it competes with."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from . import kernels

OPTIONS = {"num_warps": 8, "num_stages": 3}


class Case(NamedTuple):
    title: str
    # Its arguments are the inputs, the output, `sizes` and `constants`. The output has the first input's shape.
    kernel: Any
    input_shapes: tuple[tuple[int, ...], ...]
    sizes: tuple[int, ...]
    constants: dict[str, int]
    grid: tuple[int, ...]
    flops: float
    library: Callable[..., Any]

    def compile(self, on: bool) -> Any:
        """The kernel as a launch on an H100 would specialise it."""
        types = ["*bf16"] * (len(self.input_shapes) + 1) + ["i32"] * len(self.sizes)
        signature = dict(zip(self.kernel.arg_names, types + ["constexpr"] * len(self.constants), strict=True))
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
        source = ASTSource(self.kernel, signature, self.constants, aligned)
        return triton.compile(source, target=GPUTarget("cuda", 90, 32), options={**OPTIONS, "warpweave": on})

    def launch(self, inputs: list[Any], out: Any, on: bool) -> None:
        self.kernel[self.grid](*inputs, out, *self.sizes, **self.constants, **OPTIONS, warpweave=on)


def linear(size: int = 4096) -> Case:
    return Case(
        title=f"Linear layer, x @ w.T, bf16, {size} x {size} x {size}",
        kernel=kernels.linear,
        input_shapes=((size, size),) * 2,
        sizes=(size,) * 3,
        constants={"BLOCK_M": 128, "BLOCK_N": 256, "BLOCK_K": 64},
        grid=(triton.cdiv(size, 128) * triton.cdiv(size, 256),),
        flops=2 * size**3,
        library=lambda x, w: x @ w.T,
    )


def attention(batch: int = 4, heads: int = 32, length: int = 4096) -> Case:
    return Case(
        title=f"Attention forward, bf16, {batch} x {heads} x {length} x 128",
        kernel=kernels.attention,
        input_shapes=((batch, heads, length, 128),) * 3,
        sizes=(length,),
        constants={"HEAD": 128, "BLOCK_M": 128, "BLOCK_N": 128},
        grid=(length // 128, batch * heads),
        flops=4 * batch * heads * length**2 * 128,
        library=_library_attention,
    )


def _library_attention(q: Any, k: Any, v: Any) -> Any:
    import torch

    return torch.nn.functional.scaled_dot_product_attention(q, k, v)
