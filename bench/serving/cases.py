"""The serving cases, at the sizes of the models that are named."""

from functools import partial

from ..harness.packages.case import FLA, Case
from . import peers
from . import sglang_calls as sglang
from . import vllm_calls as vllm
from .problems import Attention, Experts, Gemm
from .sglang_calls import SGLANG
from .vllm_calls import VLLM

_MIXTRAL = Experts(4096, 8, 2, 4096, 7168)  # over two GPUs
_QWEN3_30B = Experts(4096, 128, 8, 2048, 768)
_QWEN3_30B_FP8 = _QWEN3_30B._replace(fp8=True)
_GPT_OSS_20B = Experts(2048, 32, 4, 2880, 2880)
_RMS_ROWS, _LOGITS = (16384, 8192), (2048, 151936)


def _prefill(problem: Attention) -> Case:
    return Case(SGLANG, partial(sglang.extend, problem), library=partial(peers.cudnn, problem))


def _decode(heads: int, kv_heads: int, *depths: int) -> Case:
    return Case(SGLANG, partial(sglang.decode, Attention(64, 1, 4096, heads, kv_heads, *depths)))


def _experts(problem: Experts, *, down: bool = False, tma: bool = False) -> Case:
    """A kernel that counts by pointers does not count again by descriptors."""
    library = None if problem.fp8 else partial(peers.grouped_gemm, problem, down)
    return Case(SGLANG, partial(sglang.experts, problem, down, tma=tma), not tma, library)


def _block_fp8(problem: Gemm) -> Case:
    return Case(SGLANG, partial(sglang.block_fp8, problem), library=partial(peers.cublas_block_fp8, problem))


_QKV = Gemm(8192, 6144, 4096)  # of Llama 3 8B

CASES = {
    "prefill-d128": _prefill(Attention(2, 4096, 0, 32, 8)),
    "prefix-d128": _prefill(Attention(4, 1024, 7168, 32, 8)),
    "prefill-d64": _prefill(Attention(2, 4096, 0, 64, 8, 64, 64)),
    "prefill-d192": _prefill(Attention(2, 4096, 0, 16, 16, 192, 128)),
    "prefill-d256": _prefill(Attention(2, 4096, 0, 16, 2, 256, 256)),
    "window-d256": Case(SGLANG, partial(sglang.extend, Attention(1, 8192, 0, 32, 16, 256, 256), window=1023)),
    "unified-prefill": Case(VLLM, partial(vllm.unified_attention, Attention(2, 4096, 0, 32, 8))),
    "decode": _decode(32, 8),
    "unified-decode": Case(VLLM, partial(vllm.unified_attention, Attention(64, 1, 4095, 32, 8))),
    "decode-mla-16": _decode(16, 1, 576, 512),
    "decode-mla-128": _decode(128, 1, 576, 512),
    "moe-mixtral": _experts(_MIXTRAL),
    "moe-qwen-up": _experts(_QWEN3_30B),
    "moe-qwen-down": _experts(_QWEN3_30B, down=True),
    "moe-qwen-up-tma": _experts(_QWEN3_30B, tma=True),
    "moe-qwen-down-tma": _experts(_QWEN3_30B, down=True, tma=True),
    "moe-bf16-prefill": Case(VLLM, partial(vllm.experts, _QWEN3_30B)),
    "moe-fp8": _experts(Experts(8192, 256, 8, 3072, 384, fp8=True)),
    "moe-fp8-prefill": Case(VLLM, partial(vllm.experts, _QWEN3_30B_FP8)),
    "moe-fp8-decode": Case(VLLM, partial(vllm.experts, _QWEN3_30B_FP8._replace(tokens=64))),
    "matmul-ogs": Case(VLLM, partial(vllm.matmul_ogs, _GPT_OSS_20B)),
    "block-fp8": _block_fp8(Gemm(4096, 7168, 16384)),
    "block-fp8-short": _block_fp8(Gemm(4096, 7168, 2048)),
    "block-fp8-gemm": Case(VLLM, partial(vllm.block_fp8, Gemm(4096, 4608, 7168))),
    "lora": Case(VLLM, vllm.lora),
    "persistent": Case(SGLANG, partial(sglang.persistent, _QKV), library=partial(peers.cublas, _QKV)),
    "rms-norm": Case(SGLANG, partial(sglang.rms_norm, _RMS_ROWS), library=partial(peers.copy, _RMS_ROWS)),
    "log-softmax": Case(SGLANG, partial(sglang.log_softmax, _LOGITS), library=partial(peers.copy, _LOGITS)),
    "mamba2": Case(SGLANG, sglang.mamba2),
    "delta-rule": Case(SGLANG, sglang.delta_rule),
    "gated-delta-rule": Case(FLA, vllm.gated_delta_rule),
}
