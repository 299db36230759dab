"""A layer of Qwen3-30B-A3B from vLLM's Triton kernels, in a CUDA graph.

PyTorch stands in for what vLLM has in C++: norms, projections, the activation and the sum over experts. The routing is
fixed, and there is no rotary embedding and no write to the cache.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

import warpweave

from ..harness.packages.case import Pick, normal
from ..serving import vllm_calls
from ..serving.problems import Attention, Experts

_HIDDEN, _HEADS, _KV_HEADS, _DEPTH = 2048, 32, 4, 128


def forward(batch: int, new: int, cached: int, fp8: bool, pick: Pick) -> Callable[[], list[Any]]:
    """Each call gives the same result."""
    sequences = Attention(batch, new, cached, _HEADS, _KV_HEADS).sized(pick)
    experts = Experts(batch * new, 128, 8, _HIDDEN, 768, fp8)
    tokens, heads = sequences.batch * sequences.new, sequences.heads
    size = experts.sized(pick)._replace(tokens=tokens)
    attend, multiply = vllm_calls.paged_attention(sequences), vllm_calls.mixture(experts, size)
    x, gain = normal(tokens, size.hidden), normal(size.hidden)
    qkv = normal((heads + 2 * sequences.kv_heads) * _DEPTH, size.hidden) / size.hidden**0.5
    out, router = normal(size.hidden, heads * _DEPTH) / 64, normal(size.experts, size.hidden)
    up, down = size.operands(tokens, down=False), size.operands(tokens * size.top, down=True)
    (up[2][1] if fp8 else up[1]).div_(size.hidden**0.5)  # type: ignore[union-attr]

    def call() -> list[Any]:
        projected = functional.linear(functional.rms_norm(x, gain.shape, gain), qkv)
        attended = attend(projected[:, : heads * _DEPTH].unflatten(1, (heads, _DEPTH)))
        residual = x + functional.linear(attended.flatten(1), out)
        normed = functional.rms_norm(residual, gain.shape, gain)
        gate, value = multiply(normed.to(up[0].dtype), *up[1:], down=False).flatten(0, 1).chunk(2, 1)
        inner = (functional.silu(gate) * value).to(down[0].dtype)
        return [residual + multiply(inner, *down[1:], down=True).sum(1), functional.linear(normed, router)]

    return call


def sides(batch: int, new: int, cached: int, fp8: bool, pick: Pick, names: list[str]) -> dict[str, Callable[[], Any]]:
    vllm_calls.VLLM.load()
    call = forward(batch, new, cached, fp8, pick)

    def captured(side: str) -> Callable[[], Any]:
        graph = torch.cuda.CUDAGraph()
        with warpweave.enabled([] if side == "off" else None, strict=True, numerics=side.replace("off", "exact")):
            call()
            with torch.cuda.graph(graph):
                result = call()

        def replay(owner: Any = call) -> Any:  # It keeps alive the tensors that the graph points to.
            graph.replay()
            return result

        return replay

    return {side: captured(side) for side in names}
