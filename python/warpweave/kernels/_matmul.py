# mypy: allow-untyped-decorators
"""`matmul` as a PyTorch operator."""

from collections.abc import Sequence
from typing import Any

import torch

from . import _matmul_launch, _tensors
from ._matmul_launch import Settings
from ._operands import is_describable


def matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    block: Sequence[int] | None = None,
    stages: int | None = None,
    producer: bool | None = None,
    epilogue: bool | None = None,
    persistent: bool | None = None,
    partitions: int | None = None,
    multicast: bool | None = None,
    tune: bool = False,
) -> torch.Tensor:
    """`a @ b`, summed in fp32, for `a` of shape (..., K) and `b` of shape (K, N), both fp16 or both bf16.

    A setting that is None is chosen from the sizes, or with `tune` by timing. docs/kernels.md describes each.
    """
    _tensors.check("matmul", _tensors.HALVES, a=a, b=b)
    if a.dim() < 1 or b.dim() != 2 or a.shape[-1] != b.shape[0]:
        raise ValueError(f"matmul takes shapes (..., K) and (K, N), not {tuple(a.shape)} and {tuple(b.shape)}")
    rows = a.flatten(0, -2) if a.dim() > 1 else a[None]
    sizes = None if block is None else list(block)
    product = _product(rows, b, sizes, stages, producer, epilogue, persistent, partitions, multicast, tune)
    return product.view(*a.shape[:-1], b.shape[1])


def _operand(matrix: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """The matrix as the TMA can read it, and whether it lies by columns."""
    if not is_describable(matrix) and matrix.stride(0) == 1:
        return _tensors.aligned(matrix.T).T, True
    return _tensors.aligned(matrix), False


@_tensors.operator("matmul")
def _product(
    a: torch.Tensor,
    b: torch.Tensor,
    block: Sequence[int] | None,
    stages: int | None,
    producer: bool | None,
    epilogue: bool | None,
    persistent: bool | None,
    partitions: int | None,
    multicast: bool | None,
    tune: bool,
) -> torch.Tensor:
    (m, k), n, processors = a.shape, b.shape[1], _tensors.processors(a.device)
    if 0 in (m, n, k):
        return a.new_zeros((m, n))
    (a, a_transposed), (b, b_transposed) = _operand(a), _operand(b)
    sizes = None if block is None else tuple(block)
    settings = Settings(sizes, stages, producer, epilogue, persistent, partitions, multicast)
    problem = (m, n, processors, (a_transposed, b_transposed))
    schedule = _matmul_launch.choose(settings, *problem)
    c = a.new_empty((m, n))
    written = c if is_describable(c) else _tensors.padded_like(c)

    def run(schedule: _matmul_launch.Schedule) -> None:
        _matmul_launch.launch(a, b, written, schedule, None if persistent is False else processors)

    with _tensors.on_device_of(a):
        if tune:
            choices = [schedule, *_matmul_launch.alternatives(settings, *problem)]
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
