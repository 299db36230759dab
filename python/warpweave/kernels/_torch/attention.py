# mypy: allow-untyped-decorators
"""`attention` as a PyTorch operator."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .._shared import choices, shapes
from .._sm90.attention import VARIANTS, backward, sums_shape
from . import tensors


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    variant: str | None = None,
    block: Sequence[int] | None = None,
    tune: bool = False,
    **settings: int | None,
) -> torch.Tensor:
    """`softmax(q @ k.mT * scale) @ v`, for tensors of shape (batch, heads, length, depth) in fp16 or bf16.

    `k` and `v` may have another length, and fewer heads, each of which then serves a group of neighbouring ones. With
    `causal`, query i sees keys 0 to i. `variant` is "pipelined" or "pingpong"; with `tune`, the faster is found.
    docs/kernels.md lists each architecture's other settings.
    """
    tensors.check("attention", tensors.HALVES, q=q, k=k, v=v)
    shapes.check_attention(q.shape, k.shape, v.shape)
    choices.one_of("variant", variant, VARIANTS)
    scale = q.shape[3] ** -0.5 if scale is None else float(scale)
    if not math.isfinite(scale):
        raise ValueError(f"scale must be finite, not {scale}")
    if scale <= 0:  # The kernel finds each row's maximum before it scales.
        q, scale = (-q, -scale) if scale else (q * 0, 1.0)
    return _forward(q, k, v, scale, bool(causal), variant, *tensors.pack(block, settings), tune)[0]


def _result_like(tensor: torch.Tensor) -> torch.Tensor:
    """Keeps the order of heads and positions in memory."""
    batch, heads, length, depth = tensor.shape
    if tensor.stride(1) < tensor.stride(2):
        return tensor.new_empty((batch, length, heads, depth)).transpose(1, 2)
    return tensor.new_empty(tensor.shape)


def _outputs(q: torch.Tensor, *_: Any) -> tuple[torch.Tensor, torch.Tensor]:
    return _result_like(q), q.new_empty(shapes.lse_shape(q), dtype=torch.float32)


def _input_gradients(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *_: Any) -> tuple[torch.Tensor, ...]:
    return _result_like(q), _result_like(k), _result_like(v)


@tensors.operator("attention")
def _forward(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    scale: float,
    causal: bool,
    variant: str | None,
    block: Sequence[int] | None,
    names: str,
    values: Sequence[int],
    tune: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    (o, lse), num_sms = _outputs(q), tensors.sm_count(q.device)
    kernel, settings = tensors.unpack("attention", q.device, block, names, values, variant=variant)
    problem = q.shape[3], causal, (q.shape[:3], k.shape[2], num_sms)
    schedule = kernel.choose(settings, *problem)
    if q.numel() == 0:
        return o, lse
    q, k, v = map(tensors.aligned, (q, k, v))

    def run(schedule: Any) -> None:
        kernel.plan(q, k, v, o, lse, scale, schedule, num_sms).run()

    with tensors.on_device_of(q):
        if variant is None and tune:
            candidates = choices.valid(
                kernel.choose, [settings._replace(variant=name) for name in kernel.VARIANTS], *problem
            )
            schedule = tensors.fastest(("attention", q.device, q.dtype, k.shape, problem, settings), candidates, run)
        run(schedule)
    return o, lse


@tensors.operator("attention_backward")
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
    if (arch := tensors.architecture(q.device)) != "sm_90":
        raise NotImplementedError(f"attention has a backward pass for sm_90, not for {arch}")
    dq, dk, dv = _input_gradients(q, k, v)
    if q.numel() == 0:
        return dq, dk.zero_(), dv.zero_()
    q, k, v, o, do = map(tensors.aligned, (q, k, v, o, do))
    scratch = lse.new_empty(lse.shape), lse.new_empty(sums_shape(q))
    with tensors.on_device_of(q):
        backward((q, k, v), o, lse.contiguous(), do, scratch, (dq, dk, dv), scale, causal)
    return dq, dk, dv


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], *output)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.scale, ctx.causal = inputs[3:5]


def _gradients(ctx: Any, do: torch.Tensor, _: Any) -> tuple[Any, ...]:
    return *_backward(*ctx.saved_tensors, do, ctx.scale, ctx.causal), *[None] * 7


torch.library.register_fake(_forward, _outputs)
torch.library.register_fake(_backward, _input_gradients)
torch.library.register_autograd(_forward, _gradients, setup_context=_save)
