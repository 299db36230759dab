"""What a tensor says of its device, and how it moves between devices."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.utils._device

from ...memory.extents import PLACE
from .cuda import DEVICE
from .marks import BASE, is_on_gpu, put, storage_of

_FACTORIES = (
    "arange",
    "as_tensor",
    "empty",
    "eye",
    "full",
    "linspace",
    "ones",
    "rand",
    "randint",
    "randn",
    "randperm",
    "tensor",
    "zeros",
)


def _to(self: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    if storage_of(self) is None:
        return BASE.to(self, *args, copy=copy, **kwargs) if copy else BASE.to(self, *args, **kwargs)
    if torch.overrides.has_torch_function_unary(self):  # or the stock method would call this one again
        return torch.overrides.handle_torch_function(_to, (self,), self, *args, copy=copy, **kwargs)
    if len(args) > 2 and all(isinstance(flag, bool) for flag in args[-2:]):
        args, copy = args[:-1], args[-1]
    args = (DEVICE, *args[1:]) if args and type(args[0]) is int else args
    kwargs = {**kwargs, "device": DEVICE} if type(kwargs.get("device")) is int else kwargs
    device, dtype, non_blocking, memory_format = torch._C._nn._parse_to(*args, **kwargs)
    device = args[0].device if args and isinstance(args[0], torch.Tensor) else device or self.device
    moves = (device.type == "cuda") != is_on_gpu(self)
    layout = {"memory_format": memory_format} if memory_format else {}
    result = BASE.to(
        self,
        "cpu" if device.type == "cuda" and not self.is_meta else device,
        dtype,
        non_blocking,
        copy or moves,
        **layout,
    )
    return put(result, "gpu" if device.type == "cuda" else None) if moves else result


def _taking_numbers(factory: Callable[..., Any]) -> Callable[..., Any]:
    """A CPU build does not know which kind of device a bare number names. And `torch.tensor` pins by no op."""

    @functools.wraps(factory)
    def create(*args: Any, **kwargs: Any) -> Any:
        if type(kwargs.get("device")) is int:
            kwargs["device"] = DEVICE
        return (
            factory(*args, **kwargs) if not kwargs.pop("pin_memory", False) else factory(*args, **kwargs).pin_memory()
        )

    return create


def _seen_on_gpu(name: str, answer: Any) -> property:
    stock = getattr(BASE, name)
    return property(lambda self: answer if is_on_gpu(self) else stock.__get__(self))


def install() -> None:
    methods = {
        "device": _seen_on_gpu("device", DEVICE),
        "is_cuda": _seen_on_gpu("is_cuda", True),
        "is_cpu": _seen_on_gpu("is_cpu", False),
        "get_device": lambda self: 0 if is_on_gpu(self) else BASE.get_device(self),
        "to": _to,
        "cuda": lambda self, device=None, non_blocking=False, **options: self.to(DEVICE, **options),
        "cpu": lambda self, **options: self.to("cpu", **options),
        "type_as": lambda self, other: self.to(other),
        "new_tensor": lambda self, data, dtype=None, device=None, **options: torch.tensor(
            data, dtype=dtype or self.dtype, device=self.device if device is None else device, **options
        ),
        "is_pinned": lambda self, *_, **__: getattr(storage_of(self), PLACE, None) == "pinned",
        "pin_memory": lambda self, *_, **__: self if self.is_pinned() else put(self.clone(), "pinned"),
        "record_stream": lambda self, stream: None,
    }
    for name, method in methods.items():
        setattr(torch.Tensor, name, method)
    constructors = torch.utils._device._device_constructors()  # that take the default device
    for name in ["tensor"] if torch.backends.cuda.is_built() else _FACTORIES:
        setattr(torch, name, _taking_numbers(getattr(torch, name)))
        constructors.add(getattr(torch, name))
