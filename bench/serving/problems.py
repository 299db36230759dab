"""The sizes of a model's layers, how each shrinks for the simulator, and the inputs that both servers take."""

from typing import Any, NamedTuple

import torch
import triton.language as tl

from ..harness.packages.case import Pick, normal

FP8 = torch.float8_e4m3fn
SCALE_BLOCK = 128


class Attention(NamedTuple):
    batch: int
    new: int  # tokens of each sequence
    cached: int
    heads: int
    kv_heads: int
    depth: int = 128
    value_depth: int = 128

    def sized(self, pick: Pick) -> "Attention":
        lengths = min(self.new, 168), min(self.cached, 152)
        heads = self.heads // self.kv_heads * (kv_heads := 1 + (self.heads == self.kv_heads))
        return Attention(*pick((2, *lengths, heads, kv_heads, *self[5:]), self))


class Gemm(NamedTuple):
    m: int
    n: int
    k: int

    def sized(self, pick: Pick) -> "Gemm":
        return Gemm(*pick((200, 256, self.k // 2048 * SCALE_BLOCK + SCALE_BLOCK), self))

    def block_fp8_operands(self, pick: Pick) -> tuple[torch.Tensor, ...]:
        """The activations, the weight, and the scales of each."""
        m, n, k = self.sized(pick)
        x, weight = normal(m, k, dtype=FP8), normal(n, k, dtype=FP8)
        return x, weight, *scales_of(x, weight)


class Experts(NamedTuple):
    tokens: int
    experts: int
    top: int
    hidden: int
    inner: int  # of one GPU's share
    fp8: bool = False

    def sized(self, pick: Pick) -> "Experts":
        return Experts(*pick((min(self.tokens // 8, 200), 3, 2, 384, 128, self.fp8), self))

    def weight_shape(self, down: bool) -> tuple[int, int, int]:
        return (self.experts, self.hidden, self.inner) if down else (self.experts, 2 * self.inner, self.hidden)

    @property
    def scale_blocks(self) -> list[int] | None:
        return [SCALE_BLOCK] * 2 if self.fp8 else None

    def launch_options(self, down: bool, config: dict[str, Any]) -> dict[str, Any]:
        """Those that SGLang's launcher of the kernel has in common with vLLM's."""
        return {
            "mul_routed_weight": down,
            "top_k": 1 if down else self.top,
            "config": config,
            "compute_type": tl.bfloat16,
            "use_fp8_w8a8": self.fp8,
            **dict.fromkeys(("use_int8_w8a8", "use_int8_w8a16", "use_int4_w4a16", "per_channel_quant"), False),
            "block_shape": self.scale_blocks,
        }

    def operands(self, rows: int, down: bool) -> tuple[torch.Tensor, torch.Tensor, tuple[torch.Tensor | None, ...]]:
        """The activations, the weights, and the scales of each if they are fp8."""
        shape, dtype = self.weight_shape(down), FP8 if self.fp8 else torch.bfloat16
        x, weights = normal(rows, shape[2], dtype=dtype), normal(*shape, dtype=dtype)
        return x, weights, scales_of(x, weights) if self.fp8 else (None, None)


def scales_of(x: torch.Tensor, weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """One for each run of a row of `x`, and for each square of `weights`."""
    *experts, n, k = weights.shape
    return torch.rand(len(x), k // SCALE_BLOCK), torch.rand(*experts, n // SCALE_BLOCK, k // SCALE_BLOCK)


def offsets(count: int, length: int) -> torch.Tensor:
    """Where each of `count` sequences starts, and the last ends."""
    return torch.arange(0, count * length + 1, length, dtype=torch.int32) if length else torch.zeros(count + 1).int()


def route(problem: Experts) -> torch.Tensor:
    """Each token's experts, drawn evenly, and the same at each call."""
    draws = torch.rand(problem.tokens, problem.experts, generator=torch.Generator().manual_seed(0), device="cpu")
    return draws.argsort(1)[:, : problem.top].to("cuda", torch.int32).contiguous()


def align(routes: torch.Tensor, experts: int, block: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """What the servers' `moe_align_block_size`, which is C++, gives: the rows by expert, the expert of each block of
    them, and how many are in use. The tables have room for the worst routing, so the grid ends in idle programs.
    """
    flat = routes.flatten().tolist()
    rows_of: list[list[int]] = [[] for _ in range(experts)]
    for row, expert in enumerate(flat):
        rows_of[expert].append(row)
    rows, owners = [], []
    for expert, own in enumerate(rows_of):
        for start in range(0, len(own), block):
            rows += (own[start : start + block] + [len(flat)] * block)[:block]
            owners.append(expert)
    used, room = len(rows), len(flat) + min(len(flat), experts) * (block - 1)
    tables = rows + [len(flat)] * (room - used), owners + [-1] * (-(-room // block) - len(owners)), [used]
    return tuple(torch.tensor(table, dtype=torch.int32) for table in tables)  # type: ignore[return-value]
