"""vLLM's kernels, and those of gpt-oss and fla that it runs, called as its server calls them."""

import enum
import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import triton
import triton.language as tl

from ..harness.packages.case import FLA, Package, Pick, indices, normal
from .isolation import answering, isolate
from .problems import SCALE_BLOCK, Attention, Experts, Gemm, align, offsets, route

_MOE = "model_executor.layers.fused_moe"
_QUANTISATION = "model_executor.layers.quantization.utils"
_LORA = "lora.ops.triton_ops"
_PAGE = 16
_KV_MODES = "NONE FP8_PER_TENSOR INT8_PER_TOKEN_HEAD FP8_PER_TOKEN_HEAD INT4_PER_TOKEN_HEAD"


@functools.cache
def _isolate() -> None:
    hopper = SimpleNamespace(
        **dict.fromkeys(("is_cuda", "is_cuda_alike", "is_arch_support_pdl"), answering(True)),
        **dict.fromkeys(("is_rocm", "is_xpu", "is_fp8_fnuz"), answering(False)),
        is_device_capability=(90).__eq__,
        is_device_capability_family=(90).__eq__,
        has_device_capability=(90).__ge__,
        fp8_dtype=answering(torch.float8_e4m3fn),
        simple_compile_backend="inductor",
        dispatch_key="CUDA",
    )
    stand_ins = {
        **dict.fromkeys(("has_triton_kernels", "is_torch_equal_or_newer"), answering(True)),
        "KVQuantMode": enum.IntEnum("KVQuantMode", _KV_MODES, start=0),
        "MoEActivation": enum.Enum("MoEActivation", "SILU"),  # only as a default argument
        "async_tensor_h2d": lambda data, dtype, device, **_: torch.tensor(data, dtype=dtype, device=device),
        "current_platform": hopper,
        "direct_register_custom_op": lambda op_name, op_func, **_: setattr(torch.ops.vllm, op_name, op_func),
        "get_config": answering(None),
        "get_device_name_as_file_name": lambda: torch.cuda.get_device_name().replace(" ", "_"),
        "init_logger": answering(mock.Mock()),
        "tl": tl,
        "triton": triton,
    }
    real = "envs", "utils.math_utils", "v1.attention.ops.triton_", f"{_LORA}.", f"{_MOE}.fused_moe", f"{_MOE}.utils"
    isolate("vllm", (*real, f"{_QUANTISATION}.fp8_utils", f"{_QUANTISATION}.mxfp4_utils"), stand_ins)


VLLM = Package("vllm", "vllm==0.26.0", _isolate)


def paged_attention(p: Attention) -> Callable[[torch.Tensor], torch.Tensor]:
    """On a cache whose pages lie scattered. A server's table of them is wider than its sequences are long."""
    length = p.cached + p.new
    pages = -(-length // (8 * _PAGE)) * 8
    attend = functools.partial(
        VLLM.load("v1.attention.ops.triton_unified_attention").unified_attention,
        k=normal(p.batch * pages, _PAGE, p.kv_heads, p.depth),
        v=normal(p.batch * pages, _PAGE, p.kv_heads, p.depth),
        cu_seqlens_q=offsets(p.batch, p.new),
        max_seqlen_q=p.new,
        seqused_k=indices(*[length] * p.batch),
        max_seqlen_k=length,
        softmax_scale=p.depth**-0.5,
        causal=True,
        window_size=(-1, -1),
        block_table=torch.randperm(p.batch * pages, dtype=torch.int32).view(p.batch, pages),
        softcap=0,
        **dict.fromkeys(("q_descale", "k_descale", "v_descale")),
    )

    def call(q: torch.Tensor) -> torch.Tensor:
        attend(q=q, out=(out := q.new_empty(q.shape)))
        return out

    return call


def unified_attention(problem: Attention, pick: Pick) -> None:
    p = problem.sized(pick)
    paged_attention(p)(normal(p.batch * p.new, p.heads, p.depth))


def mixture(problem: Experts, p: Experts) -> Callable[..., torch.Tensor]:
    """Either of its GEMMs at the size `p`, in the model's config. The call takes what `Experts.operands` gives."""
    moe, blocks = VLLM.load(f"{_MOE}.fused_moe"), problem.scale_blocks
    shapes, dtype = map(problem.weight_shape, (False, True)), "fp8_w8a8" if problem.fp8 else None
    config = moe.try_get_optimal_moe_config(*shapes, problem.top, dtype, problem.tokens, block_shape=blocks)
    routes = route(p)
    tables = torch.rand(routes.shape), *align(routes, p.experts, config["BLOCK_SIZE_M"])

    def multiply(x: torch.Tensor, weights: torch.Tensor, scales: Any, down: bool) -> torch.Tensor:
        out = x.new_empty((*routes.shape, weights.shape[1]), dtype=torch.bfloat16)
        moe.invoke_fused_moe_triton_kernel(x, weights, out, *scales, *tables, **p.launch_options(down, config))
        return out

    return multiply


def experts(problem: Experts, pick: Pick) -> None:
    multiply = mixture(problem, p := problem.sized(pick))
    for down in False, True:
        multiply(*p.operands(p.tokens * (p.top if down else 1), down), down=down)


def block_fp8(problem: Gemm, pick: Pick) -> None:
    multiply = VLLM.load(f"{_QUANTISATION}.fp8_utils").w8a8_triton_block_scaled_mm
    multiply(*problem.block_fp8_operands(pick), [SCALE_BLOCK] * 2, output_dtype=torch.bfloat16)


def lora(pick: Pick) -> None:
    """Adapters of rank 32 on a square layer, each with a run of the tokens. Both launches add to their results."""
    tokens, width, adapters = pick((160, 512, 2), (4096, 4096, 8))
    batch = VLLM.load(f"{_LORA}.lora_kernel_metadata").LoRAKernelMeta.make(adapters, tokens, "cuda")
    batch.prepare_tensors(torch.arange(adapters, dtype=torch.int32).repeat_interleave(tokens // adapters))
    tables, narrow = batch.meta_args(tokens, specialize_active_lora=False), torch.zeros(1, tokens, 32)
    shrink = VLLM.load(f"{_LORA}.lora_shrink_op")._lora_shrink
    shrink(normal(tokens, width), [normal(adapters, 1, 32, width)], narrow, *tables, scaling=1.0)
    expand = VLLM.load(f"{_LORA}.lora_expand_op")._lora_expand
    expand(narrow, [normal(adapters, 1, width, 32)], normal(tokens, width), *tables, add_inputs=True)


def matmul_ogs(problem: Experts, pick: Pick) -> None:
    """The routing and the first GEMM, on mxfp4 weights. vLLM carries the kernels as the package `triton_kernels`."""
    sys.path.insert(0, str(Path(VLLM.load().__path__[0], "third_party")))
    ogs, routing = (importlib.import_module(f"triton_kernels.{name}") for name in ("matmul_ogs", "routing"))
    p = problem.sized(pick)
    count, n, k = p.weight_shape(down=False)
    pairs = torch.randint(256, (count, n, k // 2), dtype=torch.uint8)
    exponents = torch.randint(120, 124, (count, n, k // 32), dtype=torch.uint8)
    weights, flex, scales = VLLM.load(f"{_QUANTISATION}.mxfp4_utils")._swizzle_mxfp4(pairs, exponents)
    precision = ogs.PrecisionConfig(weight_scale=scales, flex_ctx=ogs.FlexCtx(rhs_data=flex))
    routes, gather, _ = routing.routing(normal(p.tokens, count), p.top)
    bias = normal(count, n, dtype=torch.float32)
    ogs.matmul_ogs(normal(p.tokens, k), weights, bias, routes, gather_indx=gather, precision_config=precision)


def gated_delta_rule(pick: Pick) -> None:
    tokens, heads = pick((192, 2), (8192, 32))
    FLA.load("ops.gated_delta_rule").chunk_gated_delta_rule(
        q=normal(1, tokens, heads // 2, 128),
        k=normal(1, tokens, heads // 2, 128),
        v=normal(1, tokens, heads, 128),
        g=-torch.rand(1, tokens, heads) / 16,
        beta=torch.rand(1, tokens, heads).bfloat16(),
        output_final_state=True,
        use_qk_l2norm_in_kernel=True,
    )
