"""Calls of other projects' entry points, at small sizes or at those of Llama 3 8B and Mixtral."""

import importlib
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

from ..harness.packages.case import FLA, Case, Package, Pick, indices, normal

# By the first word of a case's name.
_PACKAGES = {
    "fla": FLA,
    "gems": Package("flag_gems", "flag-gems==5.0.2 packaging pyyaml sqlalchemy"),
    "conch": Package("conch", "conch-triton-kernels==1.3"),
    "torchao": Package("torchao", "torchao==0.18.0"),
}

CASES: dict[str, Case] = {}


def _register(function: Callable[[Pick], Any], in_geomean: bool) -> Callable[[Pick], Any]:
    CASES[function.__name__] = Case(_PACKAGES[function.__name__.partition("_")[0]], function, in_geomean)
    return function


def _memory_bound(function: Callable[[Pick], Any]) -> Callable[[Pick], Any]:
    return _register(function, in_geomean=False)


def _compute_bound(function: Callable[[Pick], Any]) -> Callable[[Pick], Any]:
    """At the model's size, it has over 295 operations for each byte of its tensors, which is an H100's balance.

    That holds for the GEMMs and for quadratic attention over a whole prompt, and for nothing else here.
    """
    return _register(function, in_geomean=True)


def _bytes(*shape: int) -> torch.Tensor:
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def _gems(module: str) -> Any:
    return importlib.import_module(f"flag_gems.{module}")


def _layer(pick: Pick, *small_size: int) -> tuple[int, int, int]:
    """M, N and K of the projection to queries, keys and values."""
    m, n, k = pick(small_size, (8192, 6144, 4096))
    return m, n, k


def _heads(pick: Pick, small_length: int = 320) -> tuple[int, int, int]:
    """Batches, tokens and heads."""
    return pick(1, 2), pick(small_length, 4096), pick(1, 32)


def _linear_attention(pick: Pick, module: str, function: str, *gates: torch.Tensor, backward: bool = True) -> None:
    q, k, v = (torch.nn.functional.normalize(normal(*_heads(pick), 128), dim=3).requires_grad_() for _ in range(3))
    output, _ = getattr(importlib.import_module(f"fla.ops.{module}"), function)(q, k, v, *gates)
    if backward:
        output.backward(torch.randn_like(output))


def _decay(pick: Pick, *shape: int) -> torch.Tensor:
    return (-torch.rand(*_heads(pick), *shape) / 16).requires_grad_()


@_memory_bound
def fla_gla(pick: Pick) -> None:
    _linear_attention(pick, "gla", "chunk_gla", _decay(pick, 128))


@_memory_bound
def fla_simple_gla(pick: Pick) -> None:
    _linear_attention(pick, "simple_gla", "chunk_simple_gla", _decay(pick), backward=False)
    _linear_attention(pick, "simple_gla", "chunk_simple_gla")


@_memory_bound
def fla_delta_rule(pick: Pick) -> None:
    _linear_attention(pick, "delta_rule", "chunk_delta_rule", normal(*_heads(pick)).sigmoid().requires_grad_())


@_compute_bound
def fla_parallel_gla(pick: Pick) -> None:
    _linear_attention(pick, "simple_gla", "parallel_simple_gla", _decay(pick))


@_compute_bound
def fla_attention(pick: Pick) -> None:
    from fla.ops.attn import parallel

    # It chooses its tiles by the tensor's device number, which a CPU tensor lacks.
    with mock.patch.object(parallel, "check_shared_mem", return_value=True):
        output = parallel.parallel_attn(*(normal(*_heads(pick, 640), 128).requires_grad_() for _ in range(3)))
        output.backward(torch.randn_like(output))


@_memory_bound
def fla_nsa(pick: Pick) -> None:
    from fla.ops.nsa import parallel_nsa

    length, groups, depth, chosen = pick((8, 1, 64, 2), (8192, 4, 128, 16))
    # Each token takes blocks that are spread over those before it.
    blocks = torch.arange(length)[:, None] // 64 * torch.arange(chosen) // (chosen - 1)
    blocks = pick(indices(0, 1), blocks[:, None].int()).expand(1, length, groups, chosen).contiguous()
    k, v = normal(2, 1, length, groups, depth)
    parallel_nsa(normal(1, length, 16 * groups, depth), k, v, block_indices=blocks)


@_compute_bound
def gems_attention(pick: Pick) -> None:
    batches, length, heads = _heads(pick, 512)
    inputs = [normal(batches, heads, length, 128).requires_grad_() for _ in range(3)]
    output = _gems("ops.attention").scaled_dot_product_attention(*inputs, is_causal=True)
    output.backward(torch.randn_like(output))


@_compute_bound
def gems_flash_attention(pick: Pick) -> None:
    q, k, v = normal(3, *_heads(pick, 512), 128)
    settings = None, None, q.shape[1], k.shape[1], 0.0, True, False
    with mock.patch.object(_gems("ops.flash_api"), "CHECK_DEVICE"):
        _gems("ops.attention").flash_attention_forward(q, k, v, *settings, disable_splitkv=True)


@_compute_bound
def gems_gemms(pick: Pick) -> None:
    m, n, k = _layer(pick, 272, 272, 400)
    x, weight = normal(m, k), normal(n, k)
    _gems("ops.mm").mm(x, weight.T)
    _gems("ops.mm").mm(weight, weight.T)
    _gems("ops.addmm").addmm(normal(n), x, weight.T)
    batches, rows = pick((1, m), (8, 1024))
    _gems("ops.bmm").bmm(normal(batches, rows, k), normal(batches, k, n))


@_compute_bound
def gems_descriptor_gemm(pick: Pick) -> None:
    m, n, k = _layer(pick, 272, 272, 400)
    _gems("runtime.backend._nvidia.hopper.ops.mm").mm(normal(m, k), normal(n, k).T)


@_compute_bound
def gems_grouped_gemm(pick: Pick) -> None:
    m, n, k = _layer(pick, 400, 256, 320)
    ends = pick((144, m), (1280, 2048, 3072, 3584, 5120, 6144, 6912, m))
    _gems("ops.group_gemm").group_mm(normal(m, k), normal(len(ends), k, n), indices(*ends))


@_compute_bound
def gems_stream_k(pick: Pick) -> None:
    m, n, k = _layer(pick, 384, 384, 384)
    a, b, c = (normal(*shape, dtype=torch.float16) for shape in ((m, k), (n, k), (m, n)))
    _gems("ops.mm_streamk").streamk_mm(a, b.T, c, m, n, k, sm_count=pick(4, 132))


@_compute_bound
def gems_experts(pick: Pick) -> None:
    tokens, width, inner, experts, chosen = pick((600, 320, 128, 2, 1), (4096, 4096, 14336, 8, 2))
    weights, routes = torch.rand(tokens, experts).topk(chosen)
    up, down = normal(experts, 2 * inner, width), normal(experts, width, inner)
    _gems("fused.fused_moe").fused_experts_impl(normal(tokens, width), up, down, weights, routes.int())


@_memory_bound
def gems_rows(pick: Pick) -> None:
    rows, width = pick((8, 1000), (8192, 4096))
    x, weight = normal(rows, width), normal(width)
    _gems("ops.softmax").softmax(x, 1)
    _gems("ops.layernorm").layer_norm(x, [width], weight, weight)
    _gems("ops.rms_norm").rms_norm(x, [width], weight)
    _gems("ops.mv").mv(x, weight)
    _gems("ops.argmax").argmax(x, 1)


@_compute_bound
def conch_gemm(pick: Pick) -> None:
    from conch.ops.quantization.gemm import scaled_gemm

    m, n, k = _layer(pick, 272, 256, 640)  # It masks only the rows.
    scaled_gemm(_bytes(m, k), _bytes(n, k).T, torch.rand(m, 1), torch.rand(n, 1), torch.bfloat16)


def _paged_cache(sequences: int, length: int, heads: int) -> tuple[torch.Tensor, ...]:
    """Keys, values, the table of their pages, and the lengths, which are ragged."""
    pages = -(-length // 64)
    table = torch.randperm(sequences * pages).int().view(sequences, pages)
    lengths = (length - 130 * (torch.arange(sequences) % 2)).int()
    return *normal(2, sequences * pages, 64, heads, 128), table, lengths


@_memory_bound
def conch_decoding(pick: Pick) -> None:
    from conch.ops.attention.paged_attention import paged_attention

    sequences, length, heads = pick((2, 300, 1), (64, 4096, 8))
    paged_attention(normal(sequences, 4 * heads, 128), *_paged_cache(sequences, length, heads))


@_compute_bound
def conch_prompts(pick: Pick) -> None:
    from conch.ops.attention.varlen_attention import varlen_attention
    from conch.third_party.vllm.unified_attention import unified_attention

    length, heads = pick((300, 1), (4096, 8))
    k, v, pages, lengths = _paged_cache(2, length, heads)
    first, second = pick((100, 60), lengths.tolist())
    q, starts = normal(first + second, 4 * heads, 128), indices(0, first, first + second)
    varlen_attention(q, k, v, starts, first, lengths, length, pages, causal=True)
    out = torch.empty_like(q)
    unified_attention(q, k, v, out, starts, first, lengths, length, 0.1, True, (-1, -1), pages, 0, None, None, None)


@_compute_bound
def torchao_int8(pick: Pick) -> None:
    from torchao.prototype.quantized_training.int8_mm import scaled_int8_mm_cuda

    m, n, k = _layer(pick, 272, 272, 656)
    scaled_int8_mm_cuda(_bytes(m, k), _bytes(n, k).T, normal(m), normal(n))


@_compute_bound
def torchao_fp8(pick: Pick) -> None:
    from torchao.prototype.blockwise_fp8_training import kernels

    m, n, k = _layer(pick, 256, 256, 640)
    a, b = (normal(rows, k, dtype=torch.float8_e4m3fn) for rows in (m, n))
    kernels.triton_fp8_gemm_1x128_128x128(a, b.T, torch.rand(k // 128, m).T, torch.rand(n // 128, k // 128).T)
    kernels.triton_fp8_gemm_1x128_128x1(a, b.T, torch.rand(k // 128, m).T, torch.rand(k // 128, n))


@_compute_bound
def torchao_int4(pick: Pick) -> None:
    from torchao.prototype.hqq import triton_mixed_mm

    m, n, k = _layer(pick, 256, 256, 512)
    # With tiles shallower than a group, the kernel reads up to a row past its scales.
    scales, zeros = normal(2, k // 128 + 1, n)[:, :-1]
    # Its largest config does not fit, which only an autotuner finds out.
    blocks = pick({"kernel_type": "debug", "BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64}, {})
    triton_mixed_mm(normal(m, k), _bytes(k // 2, n).view(torch.uint8), scales, zeros, group_size=128, **blocks)


@_compute_bound
def torchao_block_sparse(pick: Pick) -> None:
    from torchao.kernel import bsr_triton_ops

    tokens, rows, depth = _layer(pick, 256, 192, 640)
    kept = (torch.rand(rows // 64, depth // 64) < 0.5).repeat_interleave(64, 0).repeat_interleave(64, 1)
    weight = (normal(rows, depth) * kept).to_sparse_bsr((64, 64))
    with mock.patch.object(bsr_triton_ops, "has_triton", return_value=True):
        bsr_triton_ops.bsr_dense_addmm(normal(rows, tokens), weight, normal(tokens, depth).T)
