# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""GEMMs fused with more work: a gather, padding, a bias and activation, a second GEMM."""

import dataclasses

import triton
import triton.language as tl

from .gemm import Gemm, locate_tile, multiply, store_tile
from .problem import Config, Launch, Library, Spec, Tensors


@triton.jit
def tile_indices(M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    pid_m, pid_n = locate_tile(tl.program_id(0), M, N, BLOCK_M, BLOCK_N)
    return pid_m * BLOCK_M + tl.arange(0, BLOCK_M), pid_n * BLOCK_N + tl.arange(0, BLOCK_N)


@triton.jit
def matmul_gathered(
    index_ptr, a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    rows, cols = tile_indices(M, N, BLOCK_M, BLOCK_N)
    sources = tl.load(index_ptr + rows, mask=rows < M, other=0)
    acc = multiply(a_ptr, b_ptr, sources, cols % N, K, stride_am, stride_ak, stride_bk, stride_bn, BLOCK_K)
    store_tile(c_ptr, acc, rows, cols, M, N, stride_cm, stride_cn)


@triton.jit
def matmul_padded(
    valid_rows, a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, FILL: tl.constexpr,
):  # fmt: skip
    rows, cols = tile_indices(M, N, BLOCK_M, BLOCK_N)
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, K, BLOCK_K):
        ks = k + tl.arange(0, BLOCK_K)
        a_ptrs = a_ptr + rows[:, None] * stride_am + ks[None, :] * stride_ak
        b_ptrs = b_ptr + ks[:, None] * stride_bk + cols[None, :] * stride_bn
        a = tl.load(a_ptrs, mask=(rows[:, None] < valid_rows) & (ks[None, :] < K), other=FILL)
        b = tl.load(b_ptrs, mask=(ks[:, None] < K) & (cols[None, :] < N), other=0.0)
        acc += tl.dot(a, b)
    store_tile(c_ptr, acc, rows, cols, M, N, stride_cm, stride_cn)


@triton.jit
def matmul_bias_silu(
    bias_ptr, a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    rows, cols = tile_indices(M, N, BLOCK_M, BLOCK_N)
    acc = multiply(a_ptr, b_ptr, rows % M, cols % N, K, stride_am, stride_ak, stride_bk, stride_bn, BLOCK_K)
    acc += tl.load(bias_ptr + cols, mask=cols < N, other=0.0).to(tl.float32)[None, :]
    store_tile(c_ptr, acc * tl.sigmoid(acc), rows, cols, M, N, stride_cm, stride_cn)


@triton.jit
def matmul_dual(
    gate_ptr, a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    rows, cols = tile_indices(M, N, BLOCK_M, BLOCK_N)
    ks = tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + ((rows % M)[:, None] * stride_am + ks[None, :] * stride_ak)
    weights = ks[:, None] * stride_bk + (cols % N)[None, :] * stride_bn
    gate_ptrs = gate_ptr + weights
    b_ptrs = b_ptr + weights
    gate = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    up = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, tl.cdiv(K, BLOCK_K)):
        inside = ks < K - k * BLOCK_K
        a = tl.load(a_ptrs, mask=inside[None, :], other=0.0)
        gate = tl.dot(a, tl.load(gate_ptrs, mask=inside[:, None], other=0.0), gate)
        up = tl.dot(a, tl.load(b_ptrs, mask=inside[:, None], other=0.0), up)
        a_ptrs += BLOCK_K * stride_ak
        gate_ptrs += BLOCK_K * stride_bk
        b_ptrs += BLOCK_K * stride_bk
    store_tile(c_ptr, gate * tl.sigmoid(gate) * up, rows, cols, M, N, stride_cm, stride_cn)


class GatheredGemm(Gemm):
    """`c = a[index] @ b`, as in a mixture of experts."""

    def specs(self) -> dict[str, Spec]:
        return {**super().specs(), "index": Spec((self.m,), "int32", bounds=(0, self.m))}

    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(matmul_gathered, (self.tiles(config),), config, t["index"], *self.arguments(t))

    def library(self, t: Tensors) -> Library:
        a, b, index = t["a"][:, : self.k], t["b"][: self.k], t["index"].long()
        return lambda: {"c": a.index_select(0, index) @ b}


@dataclasses.dataclass(frozen=True)
class PaddedGemm(Gemm):
    """`c = a @ b`, where the last `padding` rows of `a` read as `fill`: the `other` of a masked load."""

    padding: int = 48
    fill: float = 1.5

    def launch(self, t: Tensors, config: Config) -> Launch:
        args = (self.m - self.padding, *self.arguments(t))
        return Launch(matmul_padded, (self.tiles(config),), config, *args, FILL=self.fill)

    def library(self, t: Tensors) -> Library:
        a = t["a"].clone()
        a[self.m - self.padding :] = self.fill
        return super().library({**t, "a": a})


class BiasGemm(Gemm):
    """`c = silu(a @ b + bias)`."""

    def specs(self) -> dict[str, Spec]:
        return {**super().specs(), "bias": Spec((self.n,), self.dtype)}

    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(matmul_bias_silu, (self.tiles(config),), config, t["bias"], *self.arguments(t))

    def library(self, t: Tensors) -> Library:
        from torch.nn.functional import silu

        a, b = t["a"][:, : self.k], t["b"][: self.k]
        return lambda: {"c": silu(t["bias"].addmm(a, b))}


class DualGemm(Gemm):
    """`c = silu(a @ gate) * (a @ b)`: two accumulators that share an operand."""

    @property
    def flops(self) -> float:
        return 2 * super().flops

    def specs(self) -> dict[str, Spec]:
        specs = super().specs()
        return {**specs, "gate": specs["b"]}

    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(matmul_dual, (self.tiles(config),), config, t["gate"], *self.arguments(t))

    def library(self, t: Tensors) -> Library:
        from torch.nn.functional import silu

        a, b, gate = t["a"][:, : self.k], t["b"][: self.k], t["gate"][: self.k]
        return lambda: {"c": silu(a @ gate) * (a @ b)}
