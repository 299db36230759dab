"""Checks PyTorch tensors, and copies those that a kernel cannot take as they are."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch
import triton.testing

from .. import _architectures
from .._shared import choices
from .._shared.operands import ALIGNMENT, cdiv, is_describable

HALVES = (torch.float16, torch.bfloat16)

Choice = TypeVar("Choice")


def operator(name: str) -> Callable[[Callable[..., Any]], Any]:
    """Registers a function as `torch.ops.warpweave.<name>`. It costs a call less than `custom_op` does."""

    def register(function: Callable[..., Any]) -> Any:
        torch.library.define(f"warpweave::{name}", torch.library.infer_schema(function, mutates_args=()))
        torch.library.impl(f"warpweave::{name}", "default", function)
        return getattr(torch.ops.warpweave, name).default

    return register


def pack(block: Any, settings: dict[str, Any]) -> tuple[list[int] | None, str, list[int]]:
    """Settings as an operator can take them, whichever architecture's they are."""
    given = {name: choices.checked(name, value, int) for name, value in settings.items() if value is not None}
    sizes = None if block is None else list(choices.checked("block", block, tuple))
    return sizes, " ".join(given), list(given.values())


def unpack(
    function: str, device: torch.device, block: Sequence[int] | None, names: str, values: Sequence[int], **others: Any
) -> tuple[Any, Any]:
    """The module of the device's kernel, and its `Settings`."""
    arch = architecture(device)
    kernel, given = _architectures.find(function, arch), dict(zip(names.split(), values, strict=True), **others)
    if block is not None:
        given["block"] = block
    return kernel, choices.parse(kernel.Settings, given, f"{function} for {arch}")


def check(function: str, dtypes: Sequence[torch.dtype], **tensors: Any) -> None:
    """The tensors must share a device, and one of these types."""
    first_name, first = next(iter(tensors.items()))
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{function} takes PyTorch tensors, and {name} is a {type(tensor).__name__}")
        if tensor.dtype not in dtypes:
            raise TypeError(f"{function} takes {' or '.join(map(str, dtypes))}, and {name} is {tensor.dtype}")
        if tensor.dtype != first.dtype:
            raise TypeError(
                f"{function} takes one type, and {first_name} is {first.dtype} but {name} is {tensor.dtype}"
            )
        if tensor.device != first.device:
            raise ValueError(f"{first_name} is on {first.device}, but {name} is on {tensor.device}")
    if not first.is_cuda:
        raise ValueError(f"{function} needs tensors on a GPU, and {first_name} is on {first.device}")


@functools.cache
def architecture(device: torch.device) -> str:
    """Such as "sm_90" or "gfx1250"."""
    properties = torch.cuda.get_device_properties(device)
    name: str = getattr(properties, "gcnArchName", "").partition(":")[0]
    return name if name.startswith("gfx") else f"sm_{properties.major}{properties.minor}"


@functools.cache
def sm_count(device: torch.device) -> int:
    """The number of SMs or compute units."""
    return int(torch.cuda.get_device_properties(device).multi_processor_count)


def on_device_of(tensor: torch.Tensor) -> Any:
    """Triton launches on the current device."""
    return torch.cuda.device(-1 if tensor.device.index is None else tensor.device.index)


def padded_like(tensor: torch.Tensor) -> torch.Tensor:
    """An uninitialised tensor whose rows are aligned."""
    length, unit = tensor.shape[-1], ALIGNMENT // tensor.element_size()
    return tensor.new_empty((*tensor.shape[:-1], cdiv(length, unit) * unit))[..., :length]


def aligned(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if is_describable(tensor) else padded_like(tensor).copy_(tensor)


_fastest: dict[Hashable, Any] = {}


def fastest(key: Hashable, candidates: Sequence[Choice], run: Callable[[Choice], Any]) -> Choice:
    """Times the candidates once for each key. Nothing can be timed during a CUDA graph's capture: the first wins."""
    if key not in _fastest:
        if torch.cuda.is_current_stream_capturing():
            return candidates[0]
        _fastest[key] = min(candidates, key=lambda choice: triton.testing.do_bench(lambda: run(choice), 5, 20))
    choice: Choice = _fastest[key]
    return choice
