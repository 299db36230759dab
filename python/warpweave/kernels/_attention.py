# mypy: allow-untyped-decorators
"""`attention` as a PyTorch operator."""

import math
from typing import Any

import torch

from . import _attention_launch, _tensors
from ._attention_launch import DEPTHS, VARIANTS

_MOST_PROGRAMS = 65535  # along a grid's second and third axes


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    variant: str | None = None,
    tune: bool = False,
) -> torch.Tensor:
    """`softmax(q @ k.mT * scale) @ v`, for tensors of shape (batch, heads, length, depth) in fp16 or bf16.

    `k` and `v` may have another length, and fewer heads, each of which then serves a group of neighbouring ones. With
    `causal`, query i sees keys 0 to i. `variant` is "pipelined" or "pingpong"; with `tune`, the faster is found.
    """
    _tensors.check("attention", _tensors.HALVES, q=q, k=k, v=v)
    _check_shapes(q, k, v)
    if variant is not None and variant not in VARIANTS:
        raise ValueError(f"variant is {' or '.join(map(repr, VARIANTS))}, not {variant!r}")
    scale = q.shape[3] ** -0.5 if scale is None else float(scale)
    if not math.isfinite(scale):
        raise ValueError(f"scale must be finite, not {scale}")
    if scale <= 0:  # The kernel finds each row's maximum before it scales.
        q, scale = (-q, -scale) if scale else (q * 0, 1.0)
    return _forward(q, k, v, scale, bool(causal), variant, tune)[0]


def _check_shapes(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    if q.dim() != 4 or k.dim() != 4 or k.shape != v.shape or k.shape[0] != q.shape[0] or k.shape[3] != q.shape[3]:
        fault = "q of shape (batch, heads, length, depth), and k and v of one shape with that batch and depth"
    elif q.shape[3] not in DEPTHS:
        fault = f"a depth of {' or '.join(map(str, DEPTHS))}"
    elif k.shape[1] == 0 or k.shape[2] == 0:
        fault = "at least one key"
    elif q.shape[1] % k.shape[1]:
        fault = "heads of q that are a multiple of those of k and v"
    elif q.shape[0] > _MOST_PROGRAMS or q.shape[1] > _MOST_PROGRAMS:
        fault = f"a batch and heads of at most {_MOST_PROGRAMS} each"
    else:
        return
    raise ValueError(f"attention takes {fault}; the shapes are {tuple(q.shape)}, {tuple(k.shape)}, {tuple(v.shape)}")


def _result_like(tensor: torch.Tensor) -> torch.Tensor:
    """Keeps the order of heads and positions in memory."""
    batch, heads, length, depth = tensor.shape
    if tensor.stride(1) < tensor.stride(2):
        return tensor.new_empty((batch, length, heads, depth)).transpose(1, 2)
    return tensor.new_empty(tensor.shape)


def _outputs(q: torch.Tensor, *_: Any) -> tuple[torch.Tensor, torch.Tensor]:
    return _result_like(q), q.new_empty(_attention_launch.lse_shape(q), dtype=torch.float32)


def _input_gradients(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *_: Any) -> tuple[torch.Tensor, ...]:
    return _result_like(q), _result_like(k), _result_like(v)


@_tensors.operator("attention")
def _forward(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, scale: float, causal: bool, variant: str | None, tune: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    (o, lse), processors = _outputs(q), _tensors.processors(q.device)
    if q.numel() == 0:
        return o, lse
    q, k, v = map(_tensors.aligned, (q, k, v))

    def run(variant: str) -> None:
        _attention_launch.forward(q, k, v, o, lse, scale, causal, variant, processors)

    with _tensors.on_device_of(q):
        if variant is None and tune:
            variant = _tensors.fastest(("attention", q.device, q.dtype, q.shape, k.shape, causal), VARIANTS, run)
        run(variant or VARIANTS[0])
    return o, lse


@_tensors.operator("attention_backward")
def _backward(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    o: torch.Tensor,
    lse: torch.Tensor,
    do: torch.Tensor,
    scale: float,
    causal: bool,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    dq, dk, dv = _input_gradients(q, k, v)
    if q.numel() == 0:
        return dq, dk.zero_(), dv.zero_()
    q, k, v, o, do = map(_tensors.aligned, (q, k, v, o, do))
    scratch = lse.new_empty(lse.shape), lse.new_empty(_attention_launch.sums_shape(q))
    with _tensors.on_device_of(q):
        _attention_launch.backward((q, k, v), o, lse.contiguous(), do, scratch, (dq, dk, dv), scale, causal)
    return dq, dk, dv


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], *output)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.scale, ctx.causal = inputs[3:5]


def _gradients(ctx: Any, do: torch.Tensor, _: Any) -> tuple[Any, ...]:
    return *_backward(*ctx.saved_tensors, do, ctx.scale, ctx.causal), None, None, None, None


torch.library.register_fake(_forward, _outputs)
torch.library.register_fake(_backward, _input_gradients)
torch.library.register_autograd(_forward, _gradients, setup_context=_save)
