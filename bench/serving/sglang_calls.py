"""SGLang's kernels, called as its server calls them."""

import functools
import logging
from types import SimpleNamespace
from typing import Any

import torch
from torch.nn import functional

from ..harness.packages.case import Package, Pick, indices, normal
from .isolation import answering, isolate
from .problems import SCALE_BLOCK, Attention, Experts, Gemm, align, offsets, route

_MOE_CONFIGS = "srt.layers.moe.moe_runner.triton_utils.fused_moe_triton_config"
_BATCH_INVARIANT = "srt.batch_invariant_ops.batch_invariant_ops"
_KV_SPLITS = 8


@functools.cache
def _isolate() -> None:
    kernels = "attention.", "mamba.", "gemm.fp8_kernel", "moe.fused_moe_triton_kernels"
    no = "is_hip is_cpu is_npu is_gfx95_supported is_gfx1250_supported cpu_has_amx_support get_bool_env_var"
    deterministic = SimpleNamespace(enable_deterministic_inference=False)
    stand_ins = {
        **dict.fromkeys(("is_cuda", "is_sm90_supported", "is_arch_support_pdl"), answering(True)),
        **dict.fromkeys((*no.split(), "is_batch_invariant_mode_enabled"), answering(False)),
        **dict.fromkeys(("get_config", "log_info_on_rank0"), answering(None)),
        "ENABLE_JIT_DEEPGEMM": False,
        "torch_release": tuple(map(int, torch.__version__.split(".")[:2])),
        "get_device_core_count": lambda *_: torch.cuda.get_device_properties(0).multi_processor_count,
        "get_device_name": lambda *_: torch.cuda.get_device_name(),
        "get_dispatch_device_backend": answering("CUDA"),
        "get_exec": answering(SimpleNamespace(deterministic=deterministic)),
        "get_moe_padding_size": answering(0),
        "get_platform": answering(SimpleNamespace(is_sm90=True)),
        "register_custom_op": lambda function=None, **_: function or (lambda decorated: decorated),
    }
    real = "srt.environ", _MOE_CONFIGS, _BATCH_INVARIANT, *(f"kernels.ops.{name}" for name in kernels)
    isolate("sglang", real, stand_ins)
    logging.getLogger("sglang").setLevel(logging.ERROR)  # It warns of each config that is of another Triton.


SGLANG = Package("sglang", "sglang==0.5.23 einops packaging", _isolate)


def _ops(name: str) -> Any:
    return SGLANG.load(f"kernels.ops.{name}")


def extend(problem: Attention, pick: Pick, window: int | None = None) -> None:
    """Causal prefill. The cached keys lie scattered over the pool."""
    p = problem.sized(pick)
    tokens, pool = p.batch * p.new, p.batch * p.cached + 1
    _ops("attention.extend_attention").extend_attention_fwd(
        q_extend=normal(tokens, p.heads, p.depth),
        k_extend=normal(tokens, p.kv_heads, p.depth),
        v_extend=normal(tokens, p.kv_heads, p.value_depth),
        o_extend=normal(tokens, p.heads, p.value_depth),
        k_buffer=normal(pool, p.kv_heads, p.depth),
        v_buffer=normal(pool, p.kv_heads, p.value_depth),
        qo_indptr=offsets(p.batch, p.new),
        kv_indptr=offsets(p.batch, p.cached),
        kv_indices=torch.randperm(pool),
        custom_mask=None,
        is_causal=True,
        mask_indptr=None,
        max_len_extend=p.new,
        k_scale=1.0,
        v_scale=1.0,
        sliding_window_size=pick(63, window) if window else -1,
    )


def decode(problem: Attention, pick: Pick) -> None:
    """With a latent cache, the values are the start of the keys."""
    p = problem.sized(pick)
    pool, is_latent = p.batch * p.cached, p.value_depth < p.depth
    k = normal(pool, p.kv_heads, p.depth)
    _ops("attention.decode_attention").decode_attention_fwd_grouped(
        q=normal(p.batch, p.heads, p.depth),
        k_buffer=k,
        v_buffer=k[:, :, : p.value_depth] if is_latent else normal(*k.shape),
        o=normal(p.batch, p.heads, p.value_depth),
        kv_indptr=offsets(p.batch, p.cached),
        kv_indices=torch.randperm(pool),
        attn_logits=torch.zeros(p.batch, p.heads, _KV_SPLITS, p.value_depth),
        attn_lse=torch.zeros(p.batch, p.heads, _KV_SPLITS),
        num_kv_splits=indices(*[pick(2, _KV_SPLITS)] * p.batch),
        max_kv_splits=_KV_SPLITS,
        sm_scale_withk=p.depth**-0.5,
        v_scale=1.0,
        has_mla=is_latent,
    )


def experts(problem: Experts, down: bool, pick: Pick, tma: bool = False) -> None:
    """One of a mixture's two GEMMs, in the model's config at any size.

    With `tma`, the weights come by descriptors, and the rows between the two GEMMs lie sorted by expert.
    """
    blocks = problem.scale_blocks
    shapes, dtype = map(problem.weight_shape, (False, True)), "fp8_w8a8" if problem.fp8 else None
    for_up, (for_down, _) = SGLANG.load(_MOE_CONFIGS).try_get_optimal_moe_config(
        *shapes, problem.top, dtype, problem.tokens, block_shape=blocks, return_down_config=True
    )
    config = {name: value for name, value in (for_down if down and for_down else for_up).items() if name != "USE_TMA"}
    p = problem.sized(pick)
    routes = route(p)
    tables = align(routes, p.experts, config["BLOCK_SIZE_M"])
    between = len(tables[0]) if tma else routes.numel()
    x, weights, (x_scales, weight_scales) = p.operands(between if down else p.tokens, down)
    out = normal(*routes.shape, p.hidden) if down else normal(between, 2 * p.inner)
    _ops("moe.fused_moe_triton_kernels").invoke_fused_moe_kernel(
        *(x, weights, None, out, x_scales, weight_scales, None, torch.rand(routes.shape), routes, *tables),
        **p.launch_options(down, config),
        a_use_tma=tma and down,
        b_use_tma=tma,
        c_sorted=tma and not down,
    )


def block_fp8(problem: Gemm, pick: Pick) -> None:
    multiply = _ops("gemm.fp8_kernel").w8a8_block_fp8_matmul_triton
    multiply(*problem.block_fp8_operands(pick), [SCALE_BLOCK] * 2, output_dtype=torch.bfloat16)


def persistent(problem: Gemm, pick: Pick) -> None:
    m, n, k = problem.sized(pick)
    SGLANG.load(_BATCH_INVARIANT)._matmul_persistent_triton(normal(m, k), normal(n, k).T, torch.bfloat16)


def rms_norm(shape: tuple[int, int], pick: Pick) -> None:
    x = normal(*pick((3, 2500), shape))
    SGLANG.load(_BATCH_INVARIANT).rms_norm(x, normal(x.shape[1]))


def log_softmax(shape: tuple[int, int], pick: Pick) -> None:
    SGLANG.load(_BATCH_INVARIANT).log_softmax(normal(*pick((3, 2500), shape)))


def mamba2(pick: Pick) -> None:
    tokens, heads, groups = pick((280, 2, 1), (8192, 128, 8))
    x, rates = normal(1, tokens, heads, 64), -0.5 - torch.rand(heads)
    _ops("mamba.triton_ops.ssd_combined").mamba_chunk_scan_combined(
        x=x,
        dt=normal(1, tokens, heads),
        A=rates,
        B=normal(1, tokens, groups, 128),
        C=normal(1, tokens, groups, 128),
        chunk_size=128,
        D=torch.rand(heads),
        dt_softplus=True,
        out=normal(*x.shape),
    )


def delta_rule(pick: Pick) -> None:
    """The state is updated in place."""
    tokens, heads = pick((192, 2), (8192, 32))
    _ops("attention.fla.chunk").chunk_gated_delta_rule(
        q=functional.normalize(normal(1, tokens, heads // 2, 128), dim=3),
        k=functional.normalize(normal(1, tokens, heads // 2, 128), dim=3),
        v=normal(1, tokens, heads, 128),
        g=-torch.rand(1, tokens, heads),
        beta=torch.rand(1, tokens, heads).bfloat16(),
        initial_state=normal(1, heads, 128, 128, dtype=torch.float32),
        initial_state_indices=indices(0),
    )
