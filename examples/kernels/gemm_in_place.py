# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""GEMMs that read memory which they also write: no load may move across the store."""

import dataclasses

import triton
import triton.language as tl

from .gemm import Gemm, multiply, store_tile
from .gemm_fused import tile_indices
from .problem import Config, Launch, Library, Problem, Spec, Tensors


@triton.jit
def matmul_accumulate(
    a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    rows, cols = tile_indices(M, N, BLOCK_M, BLOCK_N)
    acc = multiply(a_ptr, b_ptr, rows % M, cols % N, K, stride_am, stride_ak, stride_bk, stride_bn, BLOCK_K)
    c_ptrs = c_ptr + stride_cm * rows[:, None] + stride_cn * cols[None, :]
    inside = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(c_ptrs, (acc + tl.load(c_ptrs, mask=inside)).to(c_ptr.dtype.element_ty), mask=inside)


@triton.jit
def layers_in_place(
    src_ptr, w_ptr, dst_ptr, M, N, layers, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    """The caller passes one tensor as source and destination. One tile spans whole rows."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    cols = tl.arange(0, BLOCK_N)
    for layer in range(layers):
        acc = multiply(src_ptr, w_ptr + layer * N * N, tl.minimum(rows, M - 1), cols % N, N, N, 1, N, 1, BLOCK_K)
        tl.debug_barrier()  # every warp has read the rows
        store_tile(dst_ptr, acc, rows, cols, M, N, N, 1)
        tl.debug_barrier()  # every warp has written them


@triton.jit
def layers_chained(x_ptr, w_ptr, M, N, layers, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    """A persistent kernel: the first tile of each layer reads what the last tile of the layer before stored."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    tiles_per_layer = tl.cdiv(N, BLOCK_N)
    for tile in range(layers * tiles_per_layer):
        layer = tile // tiles_per_layer
        cols = tile % tiles_per_layer * BLOCK_N + tl.arange(0, BLOCK_N)
        src_ptr = x_ptr + layer * M * N
        acc = multiply(src_ptr, w_ptr + layer * N * N, tl.minimum(rows, M - 1), cols % N, N, N, 1, N, 1, BLOCK_K)
        store_tile(src_ptr + M * N, acc, rows, cols, M, N, N, 1)
        tl.debug_barrier()


@triton.jit
def layers_recurrent(x_ptr, w_ptr, M, layers, BLOCK_M: tl.constexpr, N: tl.constexpr):
    """The store is in the loop of the dot itself: each trip loads what the trip before stored."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    cols = tl.arange(0, N)
    x_ptrs = x_ptr + rows[:, None] * N + cols[None, :]
    w_ptrs = w_ptr + cols[:, None] * N + cols[None, :]
    for _ in range(layers):
        y = tl.dot(tl.load(x_ptrs, mask=rows[:, None] < M, other=0.0), tl.load(w_ptrs))
        x_ptrs += M * N
        w_ptrs += N * N
        tl.store(x_ptrs, y.to(x_ptr.dtype.element_ty), mask=rows[:, None] < M)
        tl.debug_barrier()


class AccumulatingGemm(Gemm):
    """`c += a @ b`."""

    def specs(self) -> dict[str, Spec]:
        specs = super().specs()
        return {**specs, "c": dataclasses.replace(specs["c"], role="inout")}

    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(matmul_accumulate, (self.tiles(config),), config, *self.arguments(t))

    def library(self, t: Tensors) -> Library:
        a, b = t["a"][:, : self.k], t["b"][: self.k]
        return lambda: {"c": t["c"].addmm_(a, b)}


@dataclasses.dataclass(frozen=True)
class ChainedLayers(Problem):
    """`x[i + 1] = x[i] @ w[i]` for each layer. Each program owns a block of rows."""

    m: int
    n: int
    layers: int
    dtype: str = "fp16"

    @property
    def flops(self) -> float:
        return 2.0 * self.layers * self.m * self.n * self.n

    def specs(self) -> dict[str, Spec]:
        return {
            "x": Spec((self.layers + 1, self.m, self.n), self.dtype, "inout"),
            "w": Spec((self.layers, self.n, self.n), self.dtype, scale=self.n**-0.5),
        }

    def grid(self, config: Config) -> tuple[int]:
        return (triton.cdiv(self.m, config.block_m),)

    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(layers_chained, self.grid(config), config, t["x"], t["w"], self.m, self.n, self.layers)

    def library(self, t: Tensors) -> Library:
        def run() -> Tensors:
            for layer, w in enumerate(t["w"]):
                t["x"][layer + 1] = t["x"][layer] @ w
            return {"x": t["x"]}

        return run


class RecurrentLayers(ChainedLayers):
    """The same, with one dot for each layer; `n` is a power of two."""

    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(layers_recurrent, self.grid(config), config, t["x"], t["w"], self.m, self.layers, N=self.n)


class InPlaceLayers(ChainedLayers):
    """`x = x @ w[i]` for each layer."""

    def specs(self) -> dict[str, Spec]:
        return {**super().specs(), "x": Spec((self.m, self.n), self.dtype, "inout")}

    def launch(self, t: Tensors, config: Config) -> Launch:
        if self.n > config.block_n:
            raise ValueError(f"a tile must span whole rows, but n is {self.n} and block_n is {config.block_n}")
        return Launch(layers_in_place, self.grid(config), config, t["x"], t["w"], t["x"], self.m, self.n, self.layers)

    def library(self, t: Tensors) -> Library:
        def run() -> Tensors:
            x = t["x"]
            for w in t["w"]:
                x = x @ w
            return {"x": x}

        return run
