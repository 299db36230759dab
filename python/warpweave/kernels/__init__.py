"""Tuned kernels for PyTorch tensors. See docs/kernels.md."""

from __future__ import annotations

import importlib.util

from ._compile import compile

__all__ = ["attention", "compile", "layer_norm", "matmul"]

# Without PyTorch, the kernels can still be compiled and simulated.
if importlib.util.find_spec("torch"):
    from ._torch.attention import attention
    from ._torch.layer_norm import layer_norm
    from ._torch.matmul import matmul
else:

    def __getattr__(name: str) -> None:
        if name in __all__:
            raise ImportError(f"warpweave.kernels.{name} takes PyTorch tensors, and PyTorch is not installed")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
