"""Compiles a kernel with neither a GPU nor PyTorch."""

from __future__ import annotations

import functools
from typing import Any

import triton
import triton.language as tl

from . import _architectures, _recipes
from ._recipes import Blank, Recipe


def compile(name: str, target: str, **settings: Any) -> Any:
    """Triton's `CompiledKernel` of "matmul", "attention" or "layer_norm", for a target such as "sm_90".

    The kernel takes its sizes at run time. Its `bind` turns arrays into a grid and arguments:

        kernel = compile("matmul", "sm_90")
        warpweave.simulate(kernel, *kernel.bind(a, b, c))

    docs/kernels.md lists the settings.
    """
    if name not in list(_recipes.NAMES):
        raise ValueError(f"no kernel is named {name!r}; choose from {', '.join(_recipes.NAMES)}")
    if target not in (targets := _architectures.with_kernel(name)):
        raise ValueError(f"{name} has no kernel for {target!r}; choose from {', '.join(targets)}")
    arch = _architectures.ARCHITECTURES[target]
    recipe = _recipes.make(name, _architectures.find(name, target), f"{name} for {target}", settings, arch.num_sms)
    launch = recipe.plan(*recipe.example.values(), lambda shape: Blank(shape, tl.float32), arch.num_sms)
    source, options = launch.specialize(arch.target)
    compiled = triton.compile(source, target=arch.target, options=options)
    compiled.bind = functools.partial(_bind, recipe, processors=arch.num_sms)
    return compiled


def _bind(recipe: Recipe, *arrays: Any, processors: int, **keywords: Any) -> tuple[Any, ...]:
    """The grid and then the arguments, for NumPy arrays or CPU tensors."""
    import numpy as np

    from .._simulator.driver import HostTensor

    if len(arrays) != len(recipe.example):
        raise TypeError(f"bind takes {len(recipe.example)} arrays ({', '.join(recipe.example)}), not {len(arrays)}")
    if not isinstance(processors, int) or processors < 1:
        raise ValueError(f"processors must be a positive integer, not {processors!r}")
    tensors = [HostTensor(array) if isinstance(array, np.ndarray) else array for array in arrays]
    for (name, blank), tensor in zip(recipe.example.items(), tensors, strict=True):
        if not hasattr(tensor, "data_ptr"):
            raise TypeError(f"{name} must be a NumPy array or a CPU tensor, not {type(tensor).__name__}")
        if _recipes.dtype_name(tensor.dtype) != blank.dtype.name:
            raise TypeError(f"the kernel was compiled with dtype={blank.dtype.name!r}, and {name} is {tensor.dtype}")
        if 0 in tensor.shape:
            raise ValueError(f"{name} is empty: its shape is {tuple(tensor.shape)}")
    launch = recipe.plan(*tensors, lambda shape: np.empty(shape, np.float32), processors, **keywords)
    return launch.grid, *launch.args
