"""Small calls of other projects' entry points. Each imports its package, which is installed apart."""

import importlib
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

PACKAGES = (
    "fla-core==0.6.2 flag-gems==5.0.2 conch-triton-kernels==1.3 torchao==0.18.0 einops packaging pyyaml sqlalchemy"
)

CASES: dict[str, Callable[[], Any]] = {}


def _case(function: Callable[[], Any]) -> None:
    CASES[function.__name__] = function


def _normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape).to(dtype)


def _indices(*values: Any) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32)


def _gems(module: str) -> Any:
    return importlib.import_module(f"flag_gems.{module}")


def _linear_attention(module: str, function: str, *gates: torch.Tensor, backward: bool = True) -> None:
    q, k, v = (torch.nn.functional.normalize(_normal(1, 320, 1, 128), dim=3).requires_grad_() for _ in range(3))
    output, _ = getattr(importlib.import_module(f"fla.ops.{module}"), function)(q, k, v, *gates)
    if backward:
        output.backward(torch.randn_like(output))


def _decay(*shape: int) -> torch.Tensor:
    return (-torch.rand(1, 320, 1, *shape) / 16).requires_grad_()


@_case
def fla_simple_gla() -> None:
    _linear_attention("simple_gla", "chunk_simple_gla", _decay(), backward=False)
    _linear_attention("simple_gla", "chunk_simple_gla")


@_case
def fla_gla() -> None:
    _linear_attention("gla", "chunk_gla", _decay(128))


@_case
def fla_parallel_gla() -> None:
    _linear_attention("simple_gla", "parallel_simple_gla", _decay())


@_case
def fla_delta_rule() -> None:
    _linear_attention("delta_rule", "chunk_delta_rule", _normal(1, 320, 1).sigmoid().requires_grad_())


@_case
def fla_attention() -> None:
    from fla.ops.attn import parallel

    # It chooses its tiles by the tensor's device number, which a CPU tensor lacks.
    with mock.patch.object(parallel, "check_shared_mem", return_value=True):
        output = parallel.parallel_attn(*(_normal(1, 640, 1, 128).requires_grad_() for _ in range(3)))
    output.backward(torch.randn_like(output))


@_case
def fla_nsa() -> None:
    from fla.ops.nsa import parallel_nsa

    blocks = _indices(0, 1).repeat(1, 8, 1, 1)
    parallel_nsa(_normal(1, 8, 16, 64), _normal(1, 8, 1, 64), _normal(1, 8, 1, 64), block_indices=blocks)


@_case
def gems_products() -> None:
    a, b = _normal(272, 400), _normal(400, 272)
    _gems("ops.mm").mm(a, b)
    _gems("ops.mm").mm(a, a.T)
    _gems("ops.addmm").addmm(_normal(272), a, b)
    _gems("ops.bmm").bmm(a[None], b[None])


@_case
def gems_descriptor_product() -> None:
    _gems("runtime.backend._nvidia.hopper.ops.mm").mm(_normal(272, 400), _normal(400, 272))


@_case
def gems_grouped_product() -> None:
    _gems("ops.group_gemm").group_mm(_normal(400, 320), _normal(2, 320, 256), _indices(144, 400))


@_case
def gems_stream_k() -> None:
    c = torch.empty(384, 384, dtype=torch.float16)
    _gems("ops.mm_streamk").streamk_mm(*_normal(2, 384, 384, dtype=torch.float16), c, 384, 384, 384, sm_count=4)


@_case
def gems_attention() -> None:
    inputs = [_normal(1, 1, 512, 128).requires_grad_() for _ in range(3)]
    output = _gems("ops.attention").scaled_dot_product_attention(*inputs, is_causal=True)
    output.backward(torch.randn_like(output))


@_case
def gems_experts() -> None:
    weights, chosen = torch.rand(600, 2).topk(1)
    experts = _normal(2, 256, 320), _normal(2, 320, 128)
    _gems("fused.fused_moe").fused_experts_impl(_normal(600, 320), *experts, weights, chosen.int())


@_case
def gems_rows() -> None:
    x, weight = _normal(8, 1000), _normal(1000)
    _gems("ops.softmax").softmax(x, 1)
    _gems("ops.layernorm").layer_norm(x, [1000], weight, weight)
    _gems("ops.rms_norm").rms_norm(x, [1000], weight)
    _gems("ops.mv").mv(x, weight)
    _gems("ops.argmax").argmax(x, 1)


@_case
def conch_product() -> None:
    from conch.ops.quantization.gemm import scaled_gemm

    a, b = torch.randint(-128, 128, (2, 272, 656), dtype=torch.int8)
    scaled_gemm(a, b.T, torch.rand(272, 1), torch.rand(272, 1), torch.bfloat16)


@_case
def conch_attention() -> None:
    from conch.ops.attention.paged_attention import paged_attention
    from conch.ops.attention.varlen_attention import varlen_attention
    from conch.third_party.vllm.unified_attention import unified_attention

    k, v = _normal(2, 8, 64, 1, 128)
    q, pages, lengths = _normal(160, 4, 128), _indices([3, 1, 7, 2, 5], [0, 4, 6, 0, 0]), _indices(300, 170)
    starts = _indices(0, 100, 160)
    paged_attention(q[:2], k, v, pages, lengths)
    varlen_attention(q, k, v, starts, 100, lengths, 300, pages, causal=True)
    out = torch.empty_like(q)
    unified_attention(q, k, v, out, starts, 100, lengths, 300, 0.1, True, (-1, -1), pages, 0, None, None, None)


@_case
def torchao_int8() -> None:
    from torchao.prototype.quantized_training.int8_mm import scaled_int8_mm_cuda

    a, b = torch.randint(-128, 128, (2, 272, 656), dtype=torch.int8)
    scaled_int8_mm_cuda(a, b.T, _normal(272), _normal(272))


@_case
def torchao_fp8() -> None:
    from torchao.prototype.blockwise_fp8_training.kernels import triton_fp8_gemm_1x128_128x128

    a, b = _normal(2, 256, 640, dtype=torch.float8_e4m3fn)
    triton_fp8_gemm_1x128_128x128(a, b.T, torch.rand(5, 256).T, torch.rand(2, 5).T)


@_case
def torchao_int4() -> None:
    from torchao.prototype.hqq import triton_mixed_mm

    packed = torch.randint(0, 256, (256, 256), dtype=torch.uint8)
    blocks = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64}
    triton_mixed_mm(
        _normal(256, 512), packed, _normal(4, 256), _normal(4, 256), group_size=128, kernel_type="debug", **blocks
    )


@_case
def torchao_fp8_rows() -> None:
    from torchao.prototype.blockwise_fp8_training.kernels import triton_fp8_gemm_1x128_128x1

    a, b = _normal(2, 256, 640, dtype=torch.float8_e4m3fn)
    triton_fp8_gemm_1x128_128x1(a, b.T, torch.rand(5, 256).T, torch.rand(5, 256))
