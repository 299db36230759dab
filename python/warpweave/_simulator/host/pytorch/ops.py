"""Runs PyTorch's ops on the simulated GPU: on the CPU, passing the marks of their operands on to their results."""

from __future__ import annotations

import functools
import math
import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _python_dispatch

from .. import graphs
from .marks import is_on_gpu, mark_unwritten, mark_written, put, tensors_in, zeroed

_ALLOCATIONS = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
# In 16 bits a CPU computes these slowly or coarsely, and a GPU sums in 32.
_HALVES = (torch.float16, torch.bfloat16)
_GEMMS = {"mm", "bmm", "addmm", "baddbmm"}
_SUMS = {
    f"{name}{way}" for name in ("native_layer_norm", "native_group_norm", "convolution") for way in ("", "_backward")
}
_LARGE_GEMM = 10**10  # operations
_ON_CPU, _ON_CUDA = (torch._C.DispatchKeySet(key) for key in (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA))


@functools.cache
def _writable(func: Any) -> list[tuple[int, str]]:
    """The positions and names of the arguments that an op may write. One of another library need not say."""
    arguments = enumerate(func._schema.arguments)
    return [(at, each.name) for at, each in arguments if func.namespace != "aten" or each.is_write]


def _targets(func: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    return tensors_in([args[at] if at < len(args) else kwargs.get(name) for at, name in _writable(func)])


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
        if func.is_view and not kwargs:
            return func(*args)
        name, device = func._opname, kwargs.get("device")
        on_gpu = any(map(is_on_gpu, tensors_in([*args, *kwargs.values()])))
        if device is not None and device.type == "cuda":
            on_gpu, kwargs["device"] = True, torch.device("cpu")
        elif device is not None and name.endswith("_like") and torch._C._current_graph_task_id() < 0:
            on_gpu = False
        if kwargs.get("pin_memory"):
            return put(func(*args, **{**kwargs, "pin_memory": False}), "pinned")
        if name == "_pin_memory":
            return put(args[0].clone(), "pinned")
        if not on_gpu or func.is_view:
            return func(*args, **kwargs)
        if func.namespace != "aten" and (keys := _python_kernel(func)):
            with self:
                return func.redispatch(keys, *args, **kwargs)
        return self._run(func, args, kwargs)

    def _run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, targets = func._opname, _targets(func, args, kwargs)
        is_captured = graphs.is_capturing() and torch.Tag.inplace_view not in func.tags
        if is_captured and targets and func.namespace == "aten":
            graphs.run_or_capture(functools.partial(_without_grad, func, *args, **kwargs))
            return None if not func._schema.returns else targets[0] if len(targets) == 1 else tuple(targets)
        result = self._compute(func, args, kwargs)
        for tensor in tensors_in(result) if name != "copy_" else ():
            put(tensor, "gpu")
        for tensor in targets if name != "set_" else ():
            mark_written(tensor)
        if name in _ALLOCATIONS:
            if result.layout == torch.strided and not result.is_meta:
                mark_unwritten(result)
        elif is_captured:
            graphs.run_or_capture(functools.partial(_without_grad, _refill, result, func, args, kwargs))
        return result

    def _compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if (name := func._opname) not in _GEMMS and name not in _SUMS:
            return func(*args, **kwargs)
        operands = tensors_in(args)
        if any(each.layout != torch.strided for each in operands):
            return func(*args, **kwargs)
        out, options = kwargs.get("out"), {key: value for key, value in kwargs.items() if key != "out"}
        dtype = args[-1] if isinstance(args[-1], torch.dtype) else operands[0].dtype
        if name in _GEMMS:
            *_, a, b = operands
            shape = *a.shape[:-1], b.shape[-1]
            if 2 * math.prod(shape) * a.shape[-1] > _LARGE_GEMM and self._skips_large_gemm():
                return zeroed(torch.empty(shape, dtype=dtype)) if out is None else out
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


def _allocate_without_the_mode() -> Any:
    """The compiler puts all modes aside, and yet makes tensors. Every factory comes down to these two ops."""

    def allocate(op: Any, *args: Any, **kwargs: Any) -> Any:
        return put(zeroed(op(*args, **{**kwargs, "device": torch.device("cpu")})), "gpu")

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
    _kept.append(_allocate_without_the_mode())

    def enter() -> None:
        torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor` then moves its result by an op
        _python_dispatch._push_mode(_Gpu(skips_large_gemm))

    stock_start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start(thread: threading.Thread) -> None:
        enter()
        stock_start(thread)

    threading.Thread._bootstrap_inner = start  # type: ignore[attr-defined]
    enter()
