# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""GEMMs by pointers and by block pointers."""

import dataclasses
from typing import Any

import triton
import triton.language as tl

from .problem import Config, Launch, Library, Problem, Spec, Tensors

HAS_BLOCK_POINTERS = tuple(int(part) for part in triton.__version__.split(".")[:2]) < (3, 9)


@triton.jit
def locate_tile(tile, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, GROUP_M: tl.constexpr = 8):
    """Number the tiles down groups of rows, so that neighbouring programs share operands in L2."""
    tiles_per_group = GROUP_M * tl.cdiv(N, BLOCK_N)
    first_m = tile // tiles_per_group * GROUP_M
    group_rows = min(tl.cdiv(M, BLOCK_M) - first_m, GROUP_M)
    in_group = tile % tiles_per_group
    return first_m + in_group % group_rows, in_group // group_rows


@triton.jit
def zero_accumulator(operand: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    return tl.zeros((BLOCK_M, BLOCK_N), tl.int32 if operand == tl.int8 else tl.float32)


@triton.jit
def multiply(a_ptr, b_ptr, rows, cols, K, stride_am, stride_ak, stride_bk, stride_bn, BLOCK_K: tl.constexpr):
    """The product of the given rows of A and columns of B."""
    ks = tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + (rows[:, None] * stride_am + ks[None, :] * stride_ak)
    b_ptrs = b_ptr + (ks[:, None] * stride_bk + cols[None, :] * stride_bn)
    acc = zero_accumulator(a_ptr.dtype.element_ty, rows.shape[0], cols.shape[0])
    for k in range(0, tl.cdiv(K, BLOCK_K)):
        a = tl.load(a_ptrs, mask=ks[None, :] < K - k * BLOCK_K, other=0.0)
        b = tl.load(b_ptrs, mask=ks[:, None] < K - k * BLOCK_K, other=0.0)
        acc = tl.dot(a, b, acc, out_dtype=acc.dtype)
        a_ptrs += BLOCK_K * stride_ak
        b_ptrs += BLOCK_K * stride_bk
    return acc


@triton.jit
def store_tile(c_ptr, tile, rows, cols, M, N, stride_cm, stride_cn):
    c_ptrs = c_ptr + stride_cm * rows[:, None] + stride_cn * cols[None, :]
    tl.store(c_ptrs, tile.to(c_ptr.dtype.element_ty), mask=(rows[:, None] < M) & (cols[None, :] < N))


@triton.jit
def matmul(
    a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    pid_m, pid_n = locate_tile(tl.program_id(0), M, N, BLOCK_M, BLOCK_N)
    tl.assume(pid_m >= 0)
    tl.assume(pid_n >= 0)
    rows = pid_m * BLOCK_M + tl.arange(0, BLOCK_M)
    cols = pid_n * BLOCK_N + tl.arange(0, BLOCK_N)
    acc = multiply(a_ptr, b_ptr, rows % M, cols % N, K, stride_am, stride_ak, stride_bk, stride_bn, BLOCK_K)
    store_tile(c_ptr, acc, rows, cols, M, N, stride_cm, stride_cn)


@triton.jit
def matmul_block_pointers(
    a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, B_TRANSPOSED: tl.constexpr,
):  # fmt: skip
    pid_m, pid_n = locate_tile(tl.program_id(0), M, N, BLOCK_M, BLOCK_N)
    row, col = pid_m * BLOCK_M, pid_n * BLOCK_N
    a_block = tl.make_block_ptr(a_ptr, (M, K), (stride_am, stride_ak), (row, 0), (BLOCK_M, BLOCK_K), (1, 0))
    if B_TRANSPOSED:
        b_block = tl.make_block_ptr(b_ptr, (K, N), (stride_bk, stride_bn), (0, col), (BLOCK_K, BLOCK_N), (0, 1))
    else:
        b_block = tl.make_block_ptr(b_ptr, (K, N), (stride_bk, stride_bn), (0, col), (BLOCK_K, BLOCK_N), (1, 0))
    acc = zero_accumulator(a_ptr.dtype.element_ty, BLOCK_M, BLOCK_N)
    for _ in range(0, K, BLOCK_K):
        a = tl.load(a_block, boundary_check=(0, 1), padding_option="zero")
        b = tl.load(b_block, boundary_check=(0, 1), padding_option="zero")
        acc = tl.dot(a, b, acc, out_dtype=acc.dtype)
        a_block = tl.advance(a_block, (0, BLOCK_K))
        b_block = tl.advance(b_block, (BLOCK_K, 0))
    c_block = tl.make_block_ptr(c_ptr, (M, N), (stride_cm, stride_cn), (row, col), (BLOCK_M, BLOCK_N), (1, 0))
    tl.store(c_block, acc.to(c_ptr.dtype.element_ty), boundary_check=(0, 1))


@dataclasses.dataclass(frozen=True)
class Gemm(Problem):
    """`c = a @ b`. `layout` has a letter for each operand, "t" if it is transposed: a linear layer is "nt"."""

    m: int
    n: int
    k: int
    dtype: str = "bf16"
    layout: str = "nt"

    @property
    def flops(self) -> float:
        return 2.0 * self.m * self.n * self.k

    def specs(self) -> dict[str, Spec]:
        depth = self.k or 16  # an empty sum still needs operands with an address and real strides
        scale = 1.0 if self.dtype == "fp8" else depth**-0.5
        result = {"fp8": "fp16", "int8": "int32"}.get(self.dtype, self.dtype)
        return {
            "a": Spec((self.m, depth), self.dtype, column_major=self.layout[0] == "t"),
            "b": Spec((depth, self.n), self.dtype, column_major=self.layout[1] == "t", scale=scale),
            "c": Spec((self.m, self.n), result, "out"),
        }

    def tiles(self, config: Config) -> int:
        return int(triton.cdiv(self.m, config.block_m) * triton.cdiv(self.n, config.block_n))

    def arguments(self, t: Tensors) -> tuple[Any, ...]:
        a, b, c = t["a"], t["b"], t["c"]
        return (a, b, c, self.m, self.n, self.k, *a.stride(), *b.stride(), *c.stride())

    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(matmul, (self.tiles(config),), config, *self.arguments(t))

    def library(self, t: Tensors) -> Library:
        import torch

        a, b = t["a"][:, : self.k], t["b"][: self.k]
        if a.dtype == torch.int8:
            return lambda: {"c": torch._int_mm(a, b)}
        if a.dtype == torch.float8_e4m3fn:
            one = torch.ones((), device=a.device)
            return lambda: {"c": torch._scaled_mm(a, b, one, one, out_dtype=torch.float16, use_fast_accum=True)}
        return lambda: {"c": a @ b}


class BlockPointerGemm(Gemm):
    """Needs `HAS_BLOCK_POINTERS`."""

    def launch(self, t: Tensors, config: Config) -> Launch:
        grid = (self.tiles(config),)
        return Launch(matmul_block_pointers, grid, config, *self.arguments(t), B_TRANSPOSED=self.layout[1] == "t")
