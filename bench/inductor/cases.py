"""What the benchmark of `torch.compile` measures. The tests compile the same cases, and run them at small sizes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.nn.attention import flex_attention

import warpweave

from ..harness.accuracy import TOLERANCE

MAX_AUTOTUNE = {"max_autotune": True, "coordinate_descent_tuning": True}  # the mode "max-autotune-no-cudagraphs"


def compiled(function: Any, on: bool, options: Mapping[str, Any] = {}, numerics: str = "exact") -> Callable[..., Any]:
    """The settings are one of Dynamo's guards, so they must be in force at each call."""
    optimised = torch.compile(function, dynamic=False, options={**MAX_AUTOTUNE, **options})
    return warpweave.enabled(None if on else [], strict=True, numerics=numerics)(optimised)


def only_ours(block_n: int = 256, cluster: int = 2) -> dict[str, Any]:
    """Inductor's options that leave it one schedule of warpweave's template."""
    return {
        "max_autotune": True,
        "test_configs.autotune_choice_name_regex": "warpweave",
        "test_configs.autotune_choice_desc_regex": f"BLOCK_N={block_n},.*WARPWEAVE_CLUSTER={cluster}",
    }


def _bias(x: Any, weight: Any, bias: Any) -> Any:
    return functional.linear(x, weight, bias)


def _bias_gelu(x: Any, weight: Any, bias: Any) -> Any:
    return functional.gelu(functional.linear(x, weight, bias))


def _gate(x: Any, weight: Any, other: Any) -> Any:
    return functional.silu(x @ weight.T) * other


def _residual(x: Any, weight: Any, other: Any) -> Any:
    return other + x @ weight.T


def _bias_residual(x: Any, weight: Any, bias: Any, other: Any) -> Any:
    return other + functional.linear(x, weight, bias)


def _fp8(x: Any, weight: Any, bias: Any, scale: Any) -> Any:
    return (_bias_gelu(x, weight, bias).float() * scale).clamp(-448, 448).to(torch.float8_e4m3fn)


def _int8(x: Any, weight: Any, by_row: Any, by_column: Any) -> Any:
    return ((x @ weight.T).float() * by_row * by_column).round().clamp(-128, 127).to(torch.int8)


def _experts(x: Any, weights: Any) -> Any:
    return functional.silu(x @ weights.mT)


class Case(NamedTuple):
    function: Callable[..., Any]
    extras: tuple[str, ...]  # the arguments after the two operands
    size: tuple[int, ...]  # the batches if any, M, N and K
    options: Mapping[str, Any] = {}  # for `torch.compile`

    def inputs(self, make: Callable[..., Any], size: tuple[int, ...] | None = None) -> list[Any]:
        """`make(*shape)` gives a tensor."""
        *batches, m, n, k = size or self.size
        shapes = {"bias": (n,), "other": (m, n), "scale": (1,), "row scales": (m, 1), "column scales": (n,)}
        # Scales are in fp32, and powers of 2 so that they round nothing.
        extras = [(make(*shapes[x]) > 0).float() * 3 + 1 if "scale" in x else make(*shapes[x]) for x in self.extras]
        return [make(*batches, m, k), make(*batches, n, k), *extras]


# The layers of Llama 3 8B for 8192 tokens, and Mixtral's eight experts for 4096.
CASES = {
    "bias": Case(_bias, ("bias",), (8192, 6144, 4096)),
    "bias, GELU": Case(_bias_gelu, ("bias",), (8192, 14336, 4096)),
    "SiLU, gate": Case(_gate, ("other",), (8192, 14336, 4096)),
    "residual": Case(_residual, ("other",), (8192, 4096, 4096)),
    "bias, residual": Case(_bias_residual, ("bias", "other"), (8192, 4096, 14336)),
    "bias, GELU, fp8": Case(_fp8, ("bias", "scale"), (8192, 14336, 4096)),
    "int8": Case(_int8, ("row scales", "column scales"), (8192, 6144, 4096)),
    "bmm, SiLU": Case(_experts, (), (8, 1024, 14336, 4096)),
}


def _only(template: str) -> dict[str, Any]:
    return {
        "max_autotune_gemm_backends": "TRITON",
        "triton.enable_persistent_tma_matmul": "tma" in template,
        "test_configs.autotune_choice_name_regex": rf"^triton_{template}_\d+$",
    }


def _gemm(x: Any, weight: Any) -> Any:
    return x @ weight.mT


# Inductor's own templates, each with no other choice. They show what the passes do for them.
TEMPLATES = {
    "template mm": Case(_gemm, (), (8192, 6144, 4096), _only("mm")),
    "template bmm": Case(_gemm, (), (8, 1024, 6144, 4096), _only("bmm")),
    "template persistent mm": Case(_gemm, (), (8192, 6144, 4096), _only("mm_persistent_tma")),
}


def _layer_norm(x: Any, other: Any, gain: Any, bias: Any, labels: Any) -> Any:
    return functional.layer_norm(x, gain.shape, gain, bias)


def _softmax(x: Any, *_: Any) -> Any:
    return x.softmax(1)


def _softmax_backward(x: Any, other: Any, *_: Any) -> Any:
    return torch.ops.aten._softmax_backward_data(other, x, 1, x.dtype)


def _cross_entropy(x: Any, other: Any, gain: Any, bias: Any, labels: Any) -> Any:
    return functional.cross_entropy(x, labels, reduction="none")


REDUCTIONS: dict[str, Callable[..., Any]] = {
    "layer norm": _layer_norm,
    "softmax": _softmax,
    "softmax backward": _softmax_backward,
    "cross-entropy": _cross_entropy,
}


class Block(torch.nn.Module):
    """A transformer block with causal attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = torch.nn.LayerNorm(width), torch.nn.LayerNorm(width)
        self.qkv, self.out = torch.nn.Linear(width, 3 * width), torch.nn.Linear(width, width)
        self.up, self.down = torch.nn.Linear(width, 4 * width), torch.nn.Linear(4 * width, width)

    def forward(self, x: Any) -> Any:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norm2(x))))


def train(forward: Callable[[Any], Any], block: Block, x: Any, incoming: Any) -> list[Any]:
    """The result, and the gradients of `x` and of the parameters."""
    x = x.detach().requires_grad_()
    y = forward(x)
    return [y.detach(), *torch.autograd.grad(y, (x, *block.parameters()), incoming)]


def causal(batch: Any, head: Any, query: Any, key: Any) -> Any:
    return query >= key


def packed_documents(batch: Any, head: Any, query: Any, key: Any) -> Any:
    """Causal, within documents that end in the middle of tiles."""
    return (query >= key) & (query // 1400 == key // 1400)


MASKS = {"plain": None, "causal": causal, "documents": packed_documents}


def block_mask(visible: Callable[..., Any], queries: Any) -> Any:
    length = queries.shape[2]
    return flex_attention.create_block_mask(visible, None, None, length, length, device=queries.device)


def attend(forward: Callable[..., Any], q: Any, k: Any, v: Any, incoming: Any = None) -> list[Any]:
    """The result. With `incoming`, the gradients of the three as well."""
    if incoming is None:
        return [forward(q, k, v)]
    inputs = [x.detach().requires_grad_() for x in (q, k, v)]
    y = forward(*inputs)
    return [y.detach(), *torch.autograd.grad(y, inputs, incoming)]


def tolerance(result: Any) -> float:
    """Two right results can round apart, and fp8 has only three bits after the first."""
    return 0.13 if result.dtype == torch.float8_e4m3fn else TOLERANCE
