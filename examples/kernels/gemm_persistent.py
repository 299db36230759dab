# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Persistent GEMMs: a fixed number of programs walk over the tiles."""

import dataclasses

import triton
import triton.language as tl

from .gemm import Gemm, locate_tile, store_tile, zero_accumulator
from .gemm_descriptor import DescriptorGemm, describe_operands, multiply_blocks
from .problem import Config, Launch, Tensors

H100_SMS = 132


@triton.jit
def matmul_persistent(
    a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
    PROGRAMS: tl.constexpr, FLATTEN: tl.constexpr,
):  # fmt: skip
    tiles = tl.cdiv(M, BLOCK_M) * tl.cdiv(N, BLOCK_N)
    # A counter of its own frees the epilogue from the next tile's prologue once the loops are flattened.
    finished = tl.program_id(0) - PROGRAMS
    for tile in tl.range(tl.program_id(0), tiles, PROGRAMS, flatten=FLATTEN):
        pid_m, pid_n = locate_tile(tile, M, N, BLOCK_M, BLOCK_N)
        a_rows = (pid_m * BLOCK_M + tl.arange(0, BLOCK_M)) % M
        b_cols = (pid_n * BLOCK_N + tl.arange(0, BLOCK_N)) % N
        acc = zero_accumulator(a_ptr.dtype.element_ty, BLOCK_M, BLOCK_N)
        for k in range(tl.cdiv(K, BLOCK_K)):
            ks = k * BLOCK_K + tl.arange(0, BLOCK_K)
            a = tl.load(a_ptr + (a_rows[:, None] * stride_am + ks[None, :] * stride_ak), ks[None, :] < K, other=0.0)
            b = tl.load(b_ptr + (ks[:, None] * stride_bk + b_cols[None, :] * stride_bn), ks[:, None] < K, other=0.0)
            acc = tl.dot(a, b, acc, out_dtype=acc.dtype)

        finished += PROGRAMS
        pid_m, pid_n = locate_tile(finished, M, N, BLOCK_M, BLOCK_N)
        rows = pid_m * BLOCK_M + tl.arange(0, BLOCK_M)
        cols = pid_n * BLOCK_N + tl.arange(0, BLOCK_N)
        store_tile(c_ptr, acc, rows, cols, M, N, stride_cm, stride_cn)


@triton.jit
def matmul_persistent_descriptors(
    a, b, c, M, N, K,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
    B_TRANSPOSED: tl.constexpr, PROGRAMS: tl.constexpr, FLATTEN: tl.constexpr,
):  # fmt: skip
    a_desc, b_desc, c_desc = describe_operands(a, b, c, M, N, K, BLOCK_M, BLOCK_N, BLOCK_K, B_TRANSPOSED)
    tiles = tl.cdiv(M, BLOCK_M) * tl.cdiv(N, BLOCK_N)
    finished = tl.program_id(0) - PROGRAMS
    for tile in tl.range(tl.program_id(0), tiles, PROGRAMS, flatten=FLATTEN):
        pid_m, pid_n = locate_tile(tile, M, N, BLOCK_M, BLOCK_N)
        row, col = pid_m * BLOCK_M, pid_n * BLOCK_N
        acc = multiply_blocks(a_desc, b_desc, row, col, K, BLOCK_M, BLOCK_N, BLOCK_K, B_TRANSPOSED)

        finished += PROGRAMS
        pid_m, pid_n = locate_tile(finished, M, N, BLOCK_M, BLOCK_N)
        c_desc.store([pid_m * BLOCK_M, pid_n * BLOCK_N], acc.to(c_desc.dtype))


@dataclasses.dataclass(frozen=True)
class PersistentGemm(Gemm):
    """All `programs` are launched, so with few tiles some get none."""

    flatten: bool = False
    programs: int = H100_SMS

    def launch(self, t: Tensors, config: Config) -> Launch:
        constants = {"PROGRAMS": self.programs, "FLATTEN": self.flatten}
        return Launch(matmul_persistent, (self.programs,), config, *self.arguments(t), **constants)


@dataclasses.dataclass(frozen=True)
class PersistentDescriptorGemm(DescriptorGemm):
    flatten: bool = False
    programs: int = H100_SMS

    def launch(self, t: Tensors, config: Config) -> Launch:
        args = self.descriptor_arguments(t, config)
        constants = {"B_TRANSPOSED": self.layout == "nt", "PROGRAMS": self.programs, "FLATTEN": self.flatten}
        return Launch(matmul_persistent_descriptors, (self.programs,), config, *args, **constants)
