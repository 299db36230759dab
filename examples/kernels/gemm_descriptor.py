# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""GEMMs by tensor descriptors, made on the host or in the kernel."""

import dataclasses
from typing import Any

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from .gemm import Gemm, locate_tile, zero_accumulator
from .problem import Config, Launch, Tensors


@triton.jit
def describe(ptr, rows, cols, BLOCK_ROWS: tl.constexpr, BLOCK_COLS: tl.constexpr):
    """A descriptor of a dense row-major matrix, unless the host has made it already."""
    if isinstance(ptr, tl.tensor_descriptor):
        return ptr
    else:
        return tl.make_tensor_descriptor(ptr, [rows, cols], [cols, 1], [BLOCK_ROWS, BLOCK_COLS])


@triton.jit
def describe_operands(
    a, b, c, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, B_TRANSPOSED: tl.constexpr
):
    b_desc = describe(b, N, K, BLOCK_N, BLOCK_K) if B_TRANSPOSED else describe(b, K, N, BLOCK_K, BLOCK_N)
    return describe(a, M, K, BLOCK_M, BLOCK_K), b_desc, describe(c, M, N, BLOCK_M, BLOCK_N)


@triton.jit
def multiply_blocks(
    a_desc, b_desc, row, col, K,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, B_TRANSPOSED: tl.constexpr,
):  # fmt: skip
    acc = zero_accumulator(a_desc.dtype, BLOCK_M, BLOCK_N)
    for k in range(tl.cdiv(K, BLOCK_K)):
        a = a_desc.load([row, k * BLOCK_K])
        b = b_desc.load([col, k * BLOCK_K]).T if B_TRANSPOSED else b_desc.load([k * BLOCK_K, col])
        acc = tl.dot(a, b, acc, out_dtype=acc.dtype)
    return acc


@triton.jit
def matmul_descriptors(
    a, b, c, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, B_TRANSPOSED: tl.constexpr
):
    a_desc, b_desc, c_desc = describe_operands(a, b, c, M, N, K, BLOCK_M, BLOCK_N, BLOCK_K, B_TRANSPOSED)
    pid_m, pid_n = locate_tile(tl.program_id(0), M, N, BLOCK_M, BLOCK_N)
    row, col = pid_m * BLOCK_M, pid_n * BLOCK_N
    acc = multiply_blocks(a_desc, b_desc, row, col, K, BLOCK_M, BLOCK_N, BLOCK_K, B_TRANSPOSED)
    c_desc.store([row, col], acc.to(c_desc.dtype))


def describe_on_host(tensor: Any, rows: int, cols: int, block_rows: int, block_cols: int) -> Any:
    return TensorDescriptor(tensor, [rows, cols], [cols, 1], [block_rows, block_cols])


@dataclasses.dataclass(frozen=True)
class DescriptorGemm(Gemm):
    """The layout is "nt" or "nn", and rows are multiples of 16 bytes."""

    in_kernel: bool = False

    def descriptor_arguments(self, t: Tensors, config: Config) -> tuple[Any, ...]:
        a, b, c = t["a"], t["b"], t["c"]
        if not self.in_kernel:
            depth = a.shape[1]
            a = describe_on_host(a, self.m, depth, config.block_m, config.block_k)
            if self.layout == "nt":
                b = describe_on_host(b, self.n, depth, config.block_n, config.block_k)
            else:
                b = describe_on_host(b, depth, self.n, config.block_k, config.block_n)
            c = describe_on_host(c, self.m, self.n, config.block_m, config.block_n)
        return (a, b, c, self.m, self.n, self.k)

    def launch(self, t: Tensors, config: Config) -> Launch:
        args = self.descriptor_arguments(t, config)
        return Launch(matmul_descriptors, (self.tiles(config),), config, *args, B_TRANSPOSED=self.layout == "nt")
