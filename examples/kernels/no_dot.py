# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Kernels with no dot, which are bound by memory."""

import dataclasses

import triton
import triton.language as tl

from .problem import Config, Launch, Library, Problem, Spec, Tensors


@triton.jit
def add(x_ptr, y_ptr, out_ptr, size, BLOCK_N: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)
    inside = offsets < size
    tl.store(out_ptr + offsets, tl.load(x_ptr + offsets, inside) + tl.load(y_ptr + offsets, inside), inside)


@triton.jit
def softmax(x_ptr, out_ptr, N, WIDTH: tl.constexpr):
    cols = tl.arange(0, WIDTH)
    offsets = tl.program_id(0) * N + cols
    x = tl.load(x_ptr + offsets, mask=cols < N, other=float("-inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x, 0))
    tl.store(out_ptr + offsets, weights / tl.sum(weights, 0), mask=cols < N)


@triton.jit
def layer_norm(x_ptr, weight_ptr, bias_ptr, out_ptr, N, eps, BLOCK_N: tl.constexpr):
    x_ptr += tl.program_id(0) * N
    out_ptr += tl.program_id(0) * N
    sums = tl.zeros((BLOCK_N,), tl.float32)
    for start in range(0, N, BLOCK_N):
        cols = start + tl.arange(0, BLOCK_N)
        sums += tl.load(x_ptr + cols, mask=cols < N, other=0.0).to(tl.float32)
    mean = tl.sum(sums, 0) / N
    squares = tl.zeros((BLOCK_N,), tl.float32)
    for start in range(0, N, BLOCK_N):
        cols = start + tl.arange(0, BLOCK_N)
        centred = tl.where(cols < N, tl.load(x_ptr + cols, mask=cols < N).to(tl.float32) - mean, 0.0)
        squares += centred * centred
    rstd = 1 / tl.sqrt(tl.sum(squares, 0) / N + eps)
    for start in range(0, N, BLOCK_N):
        cols = start + tl.arange(0, BLOCK_N)
        x = tl.load(x_ptr + cols, mask=cols < N).to(tl.float32)
        y = (x - mean) * rstd * tl.load(weight_ptr + cols, mask=cols < N) + tl.load(bias_ptr + cols, mask=cols < N)
        tl.store(out_ptr + cols, y, mask=cols < N)


@dataclasses.dataclass(frozen=True)
class Rowwise(Problem):
    m: int
    n: int
    dtype: str = "bf16"

    def specs(self) -> dict[str, Spec]:
        return {"x": Spec((self.m, self.n), self.dtype), "out": Spec((self.m, self.n), self.dtype, "out")}


class Add(Rowwise):
    def specs(self) -> dict[str, Spec]:
        return {**super().specs(), "y": Spec((self.m, self.n), self.dtype)}

    def launch(self, t: Tensors, config: Config) -> Launch:
        size = self.m * self.n
        return Launch(add, (triton.cdiv(size, config.block_n),), config, t["x"], t["y"], t["out"], size)

    def library(self, t: Tensors) -> Library:
        return lambda: {"out": t["x"] + t["y"]}


class Softmax(Rowwise):
    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(softmax, (self.m,), config, t["x"], t["out"], self.n, WIDTH=triton.next_power_of_2(self.n))

    def library(self, t: Tensors) -> Library:
        return lambda: {"out": t["x"].softmax(-1)}


class LayerNorm(Rowwise):
    EPS = 1e-5

    def specs(self) -> dict[str, Spec]:
        return {**super().specs(), **dict.fromkeys(("weight", "bias"), Spec((self.n,), self.dtype))}

    def launch(self, t: Tensors, config: Config) -> Launch:
        return Launch(layer_norm, (self.m,), config, t["x"], t["weight"], t["bias"], t["out"], self.n, self.EPS)

    def library(self, t: Tensors) -> Library:
        from torch.nn import functional

        return lambda: {"out": functional.layer_norm(t["x"], (self.n,), t["weight"], t["bias"], self.EPS)}
