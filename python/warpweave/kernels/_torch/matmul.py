# mypy: allow-untyped-decorators
"""`matmul` as a PyTorch operator."""

from collections.abc import Sequence
from typing import Any

import torch

from .._shared.operands import is_describable
from . import tensors


def matmul(
    a: torch.Tensor, b: torch.Tensor, *, block: Sequence[int] | None = None, tune: bool = False, **settings: int | None
) -> torch.Tensor:
    """`a @ b`, summed in fp32, for `a` of shape (..., K) and `b` of shape (K, N), both fp16 or both bf16.

    A setting that is None is chosen from the sizes, or with `tune` by timing. docs/kernels.md lists them.
    """
    tensors.check("matmul", tensors.HALVES, a=a, b=b)
    if a.dim() < 1 or b.dim() != 2 or a.shape[-1] != b.shape[0]:
        raise ValueError(f"matmul takes shapes (..., K) and (K, N), not {tuple(a.shape)} and {tuple(b.shape)}")
    rows = a.flatten(0, -2) if a.dim() > 1 else a[None]
    return _forward(rows, b, *tensors.pack(block, settings), tune).view(*a.shape[:-1], b.shape[1])


def _operand(matrix: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """The matrix as the TMA can read it, and whether it lies by columns."""
    if not is_describable(matrix) and matrix.stride(0) == 1:
        return tensors.aligned(matrix.T).T, True
    return tensors.aligned(matrix), False


@tensors.operator("matmul")
def _forward(
    a: torch.Tensor, b: torch.Tensor, block: Sequence[int] | None, names: str, values: Sequence[int], tune: bool
) -> torch.Tensor:
    (m, k), n, num_sms = a.shape, b.shape[1], tensors.sm_count(a.device)
    kernel, settings = tensors.unpack("matmul", a.device, block, names, values)
    if 0 in (m, n, k):
        return a.new_zeros((m, n))
    (a, a_transposed), (b, b_transposed) = _operand(a), _operand(b)
    problem = (m, n, num_sms, (a_transposed, b_transposed))
    schedule = kernel.choose(settings, *problem)
    c = a.new_empty((m, n))
    written = c if is_describable(c) else tensors.padded_like(c)

    def run(schedule: Any) -> None:
        kernel.plan(a, b, written, schedule, None if settings.persistent is False else num_sms).run()

    with tensors.on_device_of(a):
        if tune:
            candidates = [schedule, *kernel.alternatives(settings, *problem)]
            schedule = tensors.fastest(("matmul", a.device, a.dtype, k, problem, settings), candidates, run)
        run(schedule)
    return c if written is c else c.copy_(written)


@torch.library.register_fake(_forward)
def _(a: torch.Tensor, b: torch.Tensor, *settings: Any) -> torch.Tensor:
    return a.new_empty((a.shape[0], b.shape[1]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.settings = inputs[2:]


def _gradients(ctx: Any, dc: torch.Tensor) -> tuple[Any, ...]:
    a, b = ctx.saved_tensors
    da = _forward(dc, b.T, *ctx.settings) if ctx.needs_input_grad[0] else None
    db = None
    if ctx.needs_input_grad[1]:  # In the layout of `b`, which spares a linear layer's weight a copy.
        db = _forward(dc.T, a, *ctx.settings).T if b.stride(0) == 1 else _forward(a.T, dc, *ctx.settings)
    return da, db, *(None for _ in ctx.settings)


torch.library.register_autograd(_forward, _gradients, setup_context=_save)
