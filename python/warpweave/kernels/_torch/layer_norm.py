# mypy: allow-untyped-decorators
"""`layer_norm` as a PyTorch operator."""

from typing import Any

import torch

from .. import _architectures
from .._shared.operands import ALIGNMENT
from .._sm90.layer_norm import LONGEST_ROW, backward, sums_shape
from . import tensors

_DTYPES = (*tensors.HALVES, torch.float32)


def layer_norm(
    x: torch.Tensor, weight: torch.Tensor | None = None, bias: torch.Tensor | None = None, eps: float = 1e-5
) -> torch.Tensor:
    """Normalises the last dimension, of up to 131,072 elements, in fp32. `weight` and `bias` have its length."""
    tensors.check("layer_norm", _DTYPES, x=x)
    if x.dim() < 1 or x.shape[-1] > LONGEST_ROW:
        raise ValueError(f"layer_norm takes rows of at most {LONGEST_ROW} elements, and x has shape {tuple(x.shape)}")
    for name, tensor in (("weight", weight), ("bias", bias)):
        if tensor is not None:
            tensors.check("layer_norm", _DTYPES, **{name: tensor})
            if tensor.shape != x.shape[-1:] or tensor.device != x.device:
                raise ValueError(
                    f"{name} must have shape ({x.shape[-1]},) and be on {x.device}, "
                    f"not {tuple(tensor.shape)} on {tensor.device}"
                )
    return _forward(x.flatten(0, -2) if x.dim() > 1 else x[None], weight, bias, float(eps))[0].view(x.shape)


def _rows(x: torch.Tensor) -> torch.Tensor:
    """A copy reads whole multiples of 16 bytes, so a row that ends within one is made longer."""
    missing = -x.shape[1] % (ALIGNMENT // x.element_size())
    return tensors.aligned(torch.nn.functional.pad(x, (0, missing)) if missing else x)


def _dense(vector: torch.Tensor | None) -> torch.Tensor | None:
    return None if vector is None else vector.contiguous()


def _outputs(x: torch.Tensor, *_: Any) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    mean, rstd = (x.new_empty(x.shape[0], dtype=torch.float32) for _ in range(2))
    return x.new_empty(x.shape), mean, rstd


@tensors.operator("layer_norm")
def _forward(
    x: torch.Tensor, weight: torch.Tensor | None, bias: torch.Tensor | None, eps: float
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    outputs, num_sms = _outputs(x), tensors.sm_count(x.device)
    kernel = _architectures.find("layer_norm", tensors.architecture(x.device))
    if x.numel():
        with tensors.on_device_of(x):
            kernel.plan(_rows(x), _dense(weight), _dense(bias), *outputs, eps, num_sms).run()
    return outputs


@tensors.operator("layer_norm_backward")
def _backward(
    x: torch.Tensor, weight: torch.Tensor | None, mean: torch.Tensor, rstd: torch.Tensor, dy: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The gradient of `x`, and in two rows those of the weight and the bias."""
    dx = x.new_empty(x.shape)
    if x.numel() == 0:
        return dx, mean.new_zeros((2, x.shape[1]))
    sums = mean.new_empty(sums_shape(x, tensors.sm_count(x.device)))
    with tensors.on_device_of(x):
        backward(_rows(x), _rows(dy), _dense(weight), mean, rstd, dx, sums)
    return dx, sums.sum(0)


@torch.library.register_fake(_backward)
def _(x: torch.Tensor, weight: Any, mean: torch.Tensor, *rest: Any) -> tuple[torch.Tensor, torch.Tensor]:
    return x.new_empty(x.shape), mean.new_empty((2, x.shape[1]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:2], *output[1:])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.dtypes = [None if tensor is None else tensor.dtype for tensor in inputs[1:3]]


def _gradients(ctx: Any, dy: torch.Tensor, *_: Any) -> tuple[Any, ...]:
    dx, sums = _backward(*ctx.saved_tensors, dy)
    d_weight, d_bias = (None if dtype is None else sums[at].to(dtype, copy=True) for at, dtype in enumerate(ctx.dtypes))
    return dx, d_weight, d_bias, None


torch.library.register_fake(_forward, _outputs)
torch.library.register_autograd(_forward, _gradients, setup_context=_save)
