"""CUDA's autocast, which PyTorch does not apply to tensors that live on the CPU. The CPU's own casts other ops."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from .marks import is_on_gpu, tensors_in


def _names(text: str) -> set[str]:
    return set(text.split())


# By the names of the functions, as the "CUDA op-specific behavior" of PyTorch's manual has them.
NARROWED = _names("""
    addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d
    conv_transpose3d convolution einsum gru_cell linalg_multi_dot linalg_vecdot linear lstm_cell matmul mm mv
    multi_head_attention_forward prelu rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention
""")
WIDENED = _names("""
    acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity cross_entropy
    cumprod cumsum dist erfinv exp expm1 group_norm hinge_embedding_loss huber_loss interpolate kl_div l1_loss
    layer_norm linalg_matrix_norm linalg_vector_norm log log10 log1p log2 log_softmax logsumexp margin_ranking_loss
    mse_loss multi_margin_loss multilabel_margin_loss nll_loss norm normalize pdist poisson_nll_loss pow prod
    reciprocal renorm rms_norm rsqrt sinh smooth_l1_loss soft_margin_loss softmax softmin softplus sum tan
    triplet_margin_loss rpow rdiv rtruediv
""")
PROMOTED = _names("""
    addcdiv addcmul atan2 bilinear cross dot grid_sample index_put scatter_add tensordot vdot
""")


def _is_eligible(tensor: Any) -> bool:
    return tensor.is_floating_point() and tensor.dtype != torch.float64 and is_on_gpu(tensor)


class _Autocast(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # A traced tensor is truly on "cuda", and PyTorch casts it.
        if not torch.compiler.is_compiling() and torch.is_autocast_enabled("cuda") and kwargs.get("out") is None:
            args, kwargs = _cast(getattr(func, "__name__", "").partition(".")[0], args, kwargs)
        return func(*args, **kwargs)


def _cast(name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    name = name[2:-2] if name.startswith("__") else name
    if name in NARROWED or name == "rmatmul":
        dtype = torch.get_autocast_dtype("cuda")
    elif (name in WIDENED and kwargs.get("dtype") is None) or (
        name in PROMOTED and any(each.dtype == torch.float32 for each in tensors_in([*args, *kwargs.values()]))
    ):
        dtype = torch.float32
    else:
        return args, kwargs
    return tree_map_only(torch.Tensor, lambda each: each.to(dtype) if _is_eligible(each) else each, (args, kwargs))


def install() -> None:
    stock_enter, stock_exit = torch.autocast.__enter__, torch.autocast.__exit__

    @functools.wraps(stock_enter)
    def enter(self: Any) -> Any:
        if self.device == "cuda" and not torch.compiler.is_compiling():
            vars(self).setdefault("_warpweave_modes", []).append(_Autocast().__enter__())
        return stock_enter(self)

    @functools.wraps(stock_exit)
    def exit_(self: Any, *error: Any) -> Any:
        if getattr(self, "_warpweave_modes", None):
            self._warpweave_modes.pop().__exit__(*error)
        return stock_exit(self, *error)

    torch.autocast.__enter__, torch.autocast.__exit__ = enter, exit_
