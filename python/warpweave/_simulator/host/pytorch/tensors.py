"""Tensors on the simulated GPU are CPU tensors whose storage has a mark. Each op passes that on to its results."""

from __future__ import annotations

import functools
import math
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.utils._device
from torch.utils import _python_dispatch

from ...memory.extents import PLACE, WRITTEN
from .. import graphs
from .cuda import DEVICE

_BASE = torch._C.TensorBase
_ALLOCATIONS = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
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
# In 16 bits a CPU computes these slowly or coarsely, and a GPU sums in 32.
_HALVES = (torch.float16, torch.bfloat16)
_GEMMS = {"mm", "bmm", "addmm", "baddbmm"}
_SUMS = {
    f"{name}{way}" for name in ("native_layer_norm", "native_group_norm", "convolution") for way in ("", "_backward")
}
_COMPRESSED = {
    **dict.fromkeys((torch.sparse_csr, torch.sparse_bsr), ("crow_indices", "col_indices")),
    **dict.fromkeys((torch.sparse_csc, torch.sparse_bsc), ("ccol_indices", "row_indices")),
}
_LARGE_GEMM = 10**10  # operations
# A larger block comes from the operating system, as zeros.
_REUSED_BYTES = 32 << 20
_ON_CPU, _ON_CUDA = (torch._C.DispatchKeySet(key) for key in (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA))


def _storage(tensor: Any) -> Any:
    """None for a tensor that has no memory of its own."""
    with torch._C.DisableTorchFunction():
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ or torch._is_functional_tensor(
            tensor
        ):
            return None
        if tensor.layout not in (torch.strided, torch._mkldnn):
            return _storage(_BASE._values(tensor) if tensor.is_sparse else _BASE.values(tensor))
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            return _storage(torch._C._functorch.get_unwrapped(tensor))
        return tensor.untyped_storage() if torch._C._has_storage(tensor) else None


def is_on_gpu(tensor: Any) -> bool:
    return getattr(_storage(tensor), PLACE, None) == "gpu"


def _put(tensor: Any, place: str | None) -> Any:
    if tensor.layout in _COMPRESSED:  # A kernel may be given its indices too.
        for indices in _COMPRESSED[tensor.layout]:
            _put(getattr(tensor, indices)(), place)
    if (storage := _storage(tensor)) is not None and storage.device.type == "cpu":
        vars(storage).pop(PLACE, None)
        if place:
            setattr(storage, PLACE, place)
    return tensor


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (tuple, list)):
        for item in value:
            yield from tensors_in(item)


def _zeros(fresh: Any) -> Any:
    """So that runs are repeatable."""
    if fresh.untyped_storage().nbytes() <= _REUSED_BYTES:
        fresh.untyped_storage().fill_(0)
    return fresh


def _mark_unwritten(tensor: Any) -> None:
    storage = _zeros(tensor).untyped_storage()
    setattr(storage, WRITTEN, np.zeros(storage.nbytes(), np.bool_))


def _mark_written(tensor: Any) -> None:
    if (written := getattr(storage := _storage(tensor), WRITTEN, None)) is None:
        return
    size = tensor.element_size()
    if len(written) != storage.nbytes() or (tensor.is_contiguous() and tensor.numel() * size == len(written)):
        delattr(storage, WRITTEN)
    elif tensor.numel():
        strides = [stride * size for stride in tensor.stride()]
        np.lib.stride_tricks.as_strided(
            written[tensor.storage_offset() * size :], (*tensor.shape, size), (*strides, 1)
        )[...] = True


def _targets(func: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """The tensors that an op may write. One of another library need not say."""
    given = {**dict(zip((each.name for each in func._schema.arguments), args, strict=False)), **kwargs}
    names = [each.name for each in func._schema.arguments if func.namespace != "aten" or each.is_write]
    return list(tensors_in([given.get(name) for name in names]))


def _python_kernel(func: Any) -> Any:
    """The keys that reach a custom op's kernel for the GPU, if that is written in Python."""
    path = func.name().replace("::", "/")
    for key, keys in ("CUDA", _ON_CUDA), ("CompositeExplicitAutograd", _ON_CPU):
        if f"{path}/{key}" in torch.library._impls:
            return keys
    return None


class _Gpu(_python_dispatch.TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, skips_large_gemm: Callable[[], bool]) -> None:
        super().__init__()
        self._skips_large_gemm = skips_large_gemm

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) or not hasattr(func, "_schema"):
            return func(*args, **kwargs)
        if any(type_.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for type_ in types):
            return NotImplemented
        name, device = func._opname, kwargs.get("device")
        on_gpu = any(map(is_on_gpu, tensors_in([*args, *kwargs.values()])))
        if device is not None and device.type == "cuda":
            on_gpu, kwargs["device"] = True, torch.device("cpu")
        elif device is not None and name.endswith("_like") and torch._C._current_graph_task_id() < 0:
            on_gpu = False
        if kwargs.get("pin_memory"):
            return _put(func(*args, **{**kwargs, "pin_memory": False}), "pinned")
        if name == "_pin_memory":
            return _put(args[0].clone(), "pinned")
        if not on_gpu or func.is_view:
            return func(*args, **kwargs)
        if func.namespace != "aten" and (keys := _python_kernel(func)):
            with self:
                return func.redispatch(keys, *args, **kwargs)
        return self._run(func, args, kwargs)

    def _run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, targets = func._opname, _targets(func, args, kwargs)
        changes_shape = torch.Tag.inplace_view in func.tags
        if graphs.is_capturing() and targets and func.namespace == "aten" and not changes_shape:
            graphs.run_or_capture(functools.partial(_without_grad, func, *args, **kwargs))
            return None if not func._schema.returns else targets[0] if len(targets) == 1 else tuple(targets)
        result = self._compute(func, args, kwargs)
        for tensor in tensors_in(result) if name != "copy_" else ():
            _put(tensor, "gpu")
        for tensor in targets if name != "set_" else ():
            _mark_written(tensor)
        if name in _ALLOCATIONS:
            if result.layout == torch.strided and not result.is_meta:
                _mark_unwritten(result)
        elif graphs.is_capturing() and not changes_shape:
            graphs.run_or_capture(functools.partial(_without_grad, _refill, result, func, args, kwargs))
        return result

    def _compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, operands = func._opname, list(tensors_in(args))
        if name not in _GEMMS | _SUMS or any(each.layout != torch.strided for each in operands):
            return func(*args, **kwargs)
        out, options = kwargs.get("out"), {key: value for key, value in kwargs.items() if key != "out"}
        dtype = args[-1] if isinstance(args[-1], torch.dtype) else operands[0].dtype
        if name in _GEMMS:
            *_, a, b = operands
            shape = *a.shape[:-1], b.shape[-1]
            if 2 * math.prod(shape) * a.shape[-1] > _LARGE_GEMM and self._skips_large_gemm():
                return _zeros(torch.empty(shape, dtype=dtype)) if out is None else out
        if operands[0].dtype not in _HALVES or (name in _GEMMS and a.dtype != b.dtype):
            return func(*args, **kwargs)
        wide = [each.float() if torch.is_tensor(each) and each.dtype in _HALVES else each for each in args]
        result = func.overloadpacket(*(each for each in wide if not isinstance(each, torch.dtype)), **options)
        if isinstance(result, tuple):  # A norm's statistics stay in 32 bits.
            narrowed = len(result) if name.endswith("backward") else 1
            return *(each if each is None else each.to(dtype) for each in result[:narrowed]), *result[narrowed:]
        return result.to(dtype) if out is None else out.resize_(result.shape).copy_(result)


def _without_grad(function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    with torch._C._AutoDispatchBelowADInplaceOrView():
        function(*args, **kwargs)


def _refill(result: Any, func: Any, args: Any, kwargs: dict[str, Any]) -> None:
    for old, new in zip(tensors_in(result), tensors_in(func(*args, **kwargs)), strict=True):
        old.copy_(new)


def _to(self: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    if _storage(self) is None:
        return _BASE.to(self, *args, copy=copy, **kwargs) if copy else _BASE.to(self, *args, **kwargs)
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
    result = _BASE.to(
        self,
        "cpu" if device.type == "cuda" and not self.is_meta else device,
        dtype,
        non_blocking,
        copy or moves,
        **layout,
    )
    return _put(result, "gpu" if device.type == "cuda" else None) if moves else result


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
    stock = getattr(_BASE, name)
    return property(lambda self: answer if is_on_gpu(self) else stock.__get__(self))


def _allocate_without_the_mode() -> Any:
    """The compiler puts all modes aside, and yet makes tensors. Every factory comes down to these two ops."""

    def allocate(op: Any, *args: Any, **kwargs: Any) -> Any:
        return _put(_zeros(op(*args, **{**kwargs, "device": torch.device("cpu")})), "gpu")

    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of overriding a CUDA build's own
        for op in torch.ops.aten.empty.memory_format, torch.ops.aten.empty_strided.default:
            library.impl(op, functools.partial(allocate, op), "CUDA")
    return library


def is_tracking() -> bool:
    """Whether the results of ops get their marks."""
    return any(isinstance(mode, _Gpu) for mode in _python_dispatch._get_current_dispatch_mode_stack())


_kept: list[Any] = []


def install(skips_large_gemm: Callable[[], bool]) -> None:
    methods = {
        "device": _seen_on_gpu("device", DEVICE),
        "is_cuda": _seen_on_gpu("is_cuda", True),
        "is_cpu": _seen_on_gpu("is_cpu", False),
        "get_device": lambda self: 0 if is_on_gpu(self) else _BASE.get_device(self),
        "to": _to,
        "cuda": lambda self, device=None, non_blocking=False, **options: self.to(DEVICE, **options),
        "cpu": lambda self, **options: self.to("cpu", **options),
        "type_as": lambda self, other: self.to(other),
        "new_tensor": lambda self, data, dtype=None, device=None, **options: torch.tensor(
            data, dtype=dtype or self.dtype, device=self.device if device is None else device, **options
        ),
        "is_pinned": lambda self, *_, **__: getattr(_storage(self), PLACE, None) == "pinned",
        "pin_memory": lambda self, *_, **__: self if self.is_pinned() else _put(self.clone(), "pinned"),
        "record_stream": lambda self, stream: None,
    }
    for name, method in methods.items():
        setattr(torch.Tensor, name, method)
    _kept.append(_allocate_without_the_mode())
    constructors = torch.utils._device._device_constructors()  # that take the default device
    for name in ["tensor"] if torch.backends.cuda.is_built() else _FACTORIES:
        setattr(torch, name, _taking_numbers(getattr(torch, name)))
        constructors.add(getattr(torch, name))

    def enter() -> None:
        torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor` then moves its result by an op
        _python_dispatch._push_mode(_Gpu(skips_large_gemm))

    stock_start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start(thread: threading.Thread) -> None:
        enter()
        stock_start(thread)

    threading.Thread._bootstrap_inner = start  # type: ignore[attr-defined]
    enter()
