"""The libraries' calls that do a case's work, though on memory that is laid out as they like it."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import attention, functional

from ..harness.packages.case import Pick, normal
from .problems import Attention, Experts, Gemm, route

Call = Callable[[], Any]


def cudnn(problem: Attention, pick: Pick) -> Call:
    """On contiguous keys. After a prefix it has no mask, and as many scores as the case has."""
    p = problem.sized(pick)
    keys = p.cached + p.new // 2 if p.cached else p.new
    q, k = normal(p.batch, p.heads, p.new, p.depth), normal(p.batch, p.kv_heads, keys, p.depth)
    v = normal(p.batch, p.kv_heads, keys, p.value_depth)

    def call() -> Any:
        with attention.sdpa_kernel(attention.SDPBackend.CUDNN_ATTENTION):
            return functional.scaled_dot_product_attention(
                q, k, v, is_causal=not p.cached, enable_gqa=p.heads != p.kv_heads
            )

    return call


def grouped_gemm(problem: Experts, down: bool, pick: Pick) -> Call:
    """CUTLASS's, on rows that are gathered already."""
    p = problem.sized(pick)
    n, k = p.weight_shape(down)[1:]
    rows, weights = normal(p.tokens * p.top, k), normal(p.experts, n, k).mT
    ends = torch.bincount(route(p).flatten(), minlength=p.experts).cumsum(0, dtype=torch.int32)
    return lambda: torch._grouped_mm(rows, weights, ends)


def cublas(problem: Gemm, pick: Pick) -> Call:
    m, n, k = problem.sized(pick)
    x, weight = normal(m, k), normal(n, k)
    return lambda: functional.linear(x, weight)


def cublas_block_fp8(problem: Gemm, pick: Pick) -> Call:
    x, weight, x_scales, weight_scales = problem.block_fp8_operands(pick)
    x_scales = x_scales.T.contiguous().T
    return lambda: torch._scaled_mm(x, weight.T, x_scales, weight_scales.T, out_dtype=torch.bfloat16)


def copy(shape: tuple[int, int], pick: Pick) -> Call:
    return normal(*pick((1, 1), shape)).clone
