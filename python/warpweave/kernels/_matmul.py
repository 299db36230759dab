# mypy: allow-untyped-decorators
"""`matmul` as a PyTorch operator."""

from collections.abc import Sequence
from typing import Any

import torch

from . import _tensors
from ._operands import is_describable


def matmul(
    a: torch.Tensor, b: torch.Tensor, *, block: Sequence[int] | None = None, tune: bool = False, **settings: int | None
) -> torch.Tensor:
    """`a @ b`, summed in fp32, for `a` of shape (..., K) and `b` of shape (K, N), both fp16 or both bf16.

    A setting that is None is chosen from the sizes, or with `tune` by timing. docs/kernels.md lists each chip's.
    """
    _tensors.check("matmul", _tensors.HALVES, a=a, b=b)
    if a.dim() < 1 or b.dim() != 2 or a.shape[-1] != b.shape[0]:
        raise ValueError(f"matmul takes shapes (..., K) and (K, N), not {tuple(a.shape)} and {tuple(b.shape)}")
    rows = a.flatten(0, -2) if a.dim() > 1 else a[None]
    product = _product(rows, b, *_tensors.pack(block, settings), tune)
    return product.view(*a.shape[:-1], b.shape[1])


def _operand(matrix: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """The matrix as the TMA can read it, and whether it lies by columns."""
    if not is_describable(matrix) and matrix.stride(0) == 1:
        return _tensors.aligned(matrix.T).T, True
    return _tensors.aligned(matrix), False


@_tensors.operator("matmul")
def _product(
    a: torch.Tensor, b: torch.Tensor, block: Sequence[int] | None, names: str, values: Sequence[int], tune: bool
) -> torch.Tensor:
    (m, k), n, processors = a.shape, b.shape[1], _tensors.processors(a.device)
    kernel, settings = _tensors.unpack("matmul", a.device, block, names, values)
    if 0 in (m, n, k):
        return a.new_zeros((m, n))
    (a, a_transposed), (b, b_transposed) = _operand(a), _operand(b)
    problem = (m, n, processors, (a_transposed, b_transposed))
    schedule = kernel.choose(settings, *problem)
    c = a.new_empty((m, n))
    written = c if is_describable(c) else _tensors.padded_like(c)

    def run(schedule: Any) -> None:
        kernel.plan(a, b, written, schedule, None if settings.persistent is False else processors).run()

    with _tensors.on_device_of(a):
        if tune:
            choices = [schedule, *kernel.alternatives(settings, *problem)]
            schedule = _tensors.fastest(("matmul", a.device, a.dtype, k, problem, settings), choices, run)
        run(schedule)
    return c if written is c else c.copy_(written)


@torch.library.register_fake(_product)
def _(a: torch.Tensor, b: torch.Tensor, *settings: Any) -> torch.Tensor:
    return a.new_empty((a.shape[0], b.shape[1]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.settings = inputs[2:]


def _gradients(ctx: Any, dc: torch.Tensor) -> tuple[Any, ...]:
    a, b = ctx.saved_tensors
    da = _product(dc, b.T, *ctx.settings) if ctx.needs_input_grad[0] else None
    db = None
    if ctx.needs_input_grad[1]:  # In the layout of `b`, which spares a linear layer's weight a copy.
        db = _product(dc.T, a, *ctx.settings).T if b.stride(0) == 1 else _product(a.T, dc, *ctx.settings)
    return da, db, *(None for _ in ctx.settings)


torch.library.register_autograd(_product, _gradients, setup_context=_save)
