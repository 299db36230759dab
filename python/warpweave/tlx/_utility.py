"""Facts about types, threads and time."""

from __future__ import annotations

from typing import Any

import triton.language as tl

from ._trace import Trace, constant, describe, operation
from ._values import buffered_tensor, size_in_bytes

_FP8_FORMATS = {"fp8e4nv": "e4m3", "fp8e5": "e5m2"}


@operation
def dtype_of(trace: Trace, v: Any) -> Any:
    """The element type of a tensor, a buffer or a descriptor, or the type that a pointer points to."""
    if not isinstance(v, (tl.tensor, tl.core.tensor_descriptor_base, buffered_tensor)):
        raise TypeError(f"dtype_of takes a tensor, a pointer, a descriptor or a buffer, not {describe(v)}")
    return v.dtype.element_ty if v.dtype.is_ptr() else v.dtype


@operation
def size_of(trace: Trace, dtype: Any) -> Any:
    """The size of a type in bytes."""
    if not isinstance(dtype, tl.dtype) or dtype.is_block():
        raise TypeError(f"size_of takes a Triton type such as tl.float16, not {describe(dtype)}")
    return tl.constexpr(size_in_bytes(dtype))


@operation
def get_fp8_format_name(trace: Trace, dtype: Any) -> Any:
    """The name of an 8-bit type's format, as `tl.dot_scaled` takes it."""
    if getattr(dtype, "name", None) not in _FP8_FORMATS:
        raise TypeError(f"get_fp8_format_name takes tl.float8e4nv or tl.float8e5, not {describe(dtype)}")
    return tl.constexpr(_FP8_FORMATS[dtype.name])


@operation
def thread_id(trace: Trace, axis: Any) -> Any:
    """The thread's index in its CTA."""
    return trace.special_register(f"tid.{'xyz'[constant('axis', axis, 0, 2)]}", tl.int32, pure=True)


@operation
def clock64(trace: Trace) -> Any:
    """The SM's count of cycles."""
    return trace.special_register("clock64", tl.int64, pure=False)
