"""Buffers in shared and tensor memory, their views, and ordinary loads and stores."""

from __future__ import annotations

import math
from typing import Any

import triton.language as tl

from .._compat import versions
from . import _aliases
from ._trace import Trace, block_shape, constant, constants, describe, operation, plain
from ._values import (
    buffered_tensor,
    buffered_tensor_type,
    emit_buffer,
    emit_view,
    in_tensor_memory,
    one_buffer,
    size_in_bytes,
    storage_kind,
    tensor_for,
)


def _element(dtype: Any) -> Any:
    if not isinstance(dtype, tl.dtype) or dtype.is_block() or dtype.is_ptr() or dtype in (tl.int1, tl.void):
        raise TypeError(f"dtype must be an integer or floating-point type of 8 bits or more, not {describe(dtype)}")
    return dtype


def _tensor_memory_width(shape: list[int], dtype: Any) -> int:
    """A row lies in one of 128 lanes, in cells of 4 bytes. No dot is wider than 256."""
    if size_in_bytes(dtype) > 4:
        raise TypeError(f"tensor memory holds types of up to 32 bits, not {dtype}")
    narrowest = 4 // size_in_bytes(dtype)
    if len(shape) != 2 or shape[0] not in (64, 128) or not narrowest <= shape[1] <= 256:
        raise ValueError(
            f"a buffer of {dtype} in tensor memory has 64 or 128 rows of {narrowest} to 256 elements, not {shape}"
        )
    return shape[1]


@operation
def local_alloc(
    trace: Trace,
    shape: Any,
    dtype: Any,
    num: Any,
    storage: Any = storage_kind.smem,
    reuse: Any = None,
    layout: Any = None,
) -> Any:
    """An array of `num` buffers. With `reuse` it lies over another array, or in a `storage_alias_spec`."""
    _aliases.check_storage(trace, storage)
    _refuse_layout(layout)
    num, shape, dtype = constant("num", num, 1), block_shape("shape", shape), _element(dtype)
    width = _tensor_memory_width(shape, dtype) if storage is storage_kind.tmem else 0
    type_ = buffered_tensor_type(buffered_tensor, (), dtype, (num, *shape), is_ring=True, whole_width=width)
    return emit_buffer(trace, "alloc", type_, *_aliases.storage_of(reuse, storage))


def _refuse_layout(layout: Any) -> None:
    if layout is not None:
        raise NotImplementedError("warpweave infers every layout: leave out layout=")


@operation
def local_view(trace: Trace, local_allocated_buffers: Any, buffer_idx: Any) -> Any:
    """One slot of an array of buffers or mbarriers, or one row of a buffer. The same as indexing it."""
    source = local_allocated_buffers
    if not isinstance(source, buffered_tensor):
        raise TypeError(f"only buffers and mbarriers have views, not {describe(source)}")
    count, *rest = source.type.shape
    if isinstance(buffer_idx, int) and not 0 <= buffer_idx < count:
        raise IndexError(f"index {buffer_idx} is outside {describe(source)}")
    index = trace.scalar("the index", buffer_idx)
    if not source.type.is_ring:
        if type(source) is not buffered_tensor:
            return source
        if in_tensor_memory(source):
            raise TypeError(f"only an array can be indexed in tensor memory, and this is {describe(source)}")
        source = emit_view(trace, "reshape", source, shape=(count, *(rest or [1])), is_ring=True)
    return emit_view(trace, "view", source, index, shape=tuple(rest or [1]), is_ring=False)


@operation
def local_slice(trace: Trace, buffer: Any, offset: Any, shape: Any) -> Any:
    """A window of a buffer. Each offset is a multiple of the window's extent."""
    buffer = one_buffer(trace, "buffer", buffer, may_be_remote=True, may_be_tmem=True)
    offset, shape, whole = constants("offset", offset), block_shape("shape", shape), buffer.type.shape
    if not len(offset) == len(shape) == len(whole):
        raise ValueError(f"offset and shape must have {len(whole)} entries each for {describe(buffer)}")
    if any(start + extent > limit for start, extent, limit in zip(offset, shape, whole, strict=True)):
        raise IndexError(f"a slice of shape {shape} at {offset} reaches outside {describe(buffer)}")
    if any(start % extent for start, extent in zip(offset, shape, strict=True)):
        raise ValueError(f"a slice must start at a multiple of its shape {shape}, not at {offset}")
    if in_tensor_memory(buffer):
        if shape[0] != whole[0]:
            raise ValueError(f"a slice of tensor memory has all {whole[0]} rows, not {shape[0]}")
        _tensor_memory_width(shape, buffer.dtype)
        if shape[1] == whole[1]:
            return buffer
    return emit_view(trace, "slice", buffer, *(trace.scalar("offset", at) for at in offset), shape=tuple(shape))


@operation
def subslice(trace: Trace, local_allocated_buffer: Any, offset: Any, size: Any) -> Any:
    """`size` columns of a buffer in tensor memory, from a multiple of `size`."""
    buffer = local_allocated_buffer
    if not in_tensor_memory(buffer):
        raise TypeError(f"subslice takes a buffer in tensor memory, not {describe(buffer)}; see local_slice")
    return local_slice(buffer, [0, offset], [buffer.type.shape[-2], size], _generator=trace.generator)


@operation
def local_trans(trace: Trace, input: Any, dims: Any = (1, 0)) -> Any:
    """The buffer with its dimensions permuted. Nothing is copied."""
    buffer = one_buffer(trace, "input", input, may_be_remote=True)
    dims, shape = constants("dims", plain(dims)), buffer.type.shape
    if sorted(dims) != list(range(len(shape))):
        raise ValueError(f"dims must be a permutation of the dimensions of {describe(buffer)}, not {dims}")
    order = [trace.scalar("dims", dim) for dim in dims]
    return emit_view(trace, "trans", buffer, *order, shape=tuple(shape[dim] for dim in dims))


@operation
def local_reshape(trace: Trace, src: Any, shape: Any) -> Any:
    """The buffer's elements, in row-major order, in another shape. Nothing is copied."""
    buffer, shape = one_buffer(trace, "src", src, may_be_remote=True), block_shape("shape", shape)
    if math.prod(shape) != math.prod(buffer.type.shape):
        raise ValueError(f"{describe(buffer)} cannot take the shape {shape}, which has another number of elements")
    return emit_view(trace, "reshape", buffer, shape=tuple(shape))


@operation
def local_reinterpret(trace: Trace, src: Any, dtype: Any, shape: Any = None) -> Any:
    """The buffer's bytes, or the first of them, as another type and shape."""
    buffer, dtype = one_buffer(trace, "src", src), _element(dtype)
    shape = buffer.type.shape if shape is None else tuple(block_shape("shape", shape))
    parts = buffer.type.nbytes // (math.prod(shape) * size_in_bytes(dtype))
    if not parts:
        raise ValueError(f"{dtype}{list(shape)} does not fit in {describe(buffer)}")
    if parts == 1:
        return emit_view(trace, "reinterpret", buffer, element_ty=dtype, shape=shape)
    ring = emit_view(trace, "reinterpret", buffer, element_ty=dtype, shape=(parts, *shape), is_ring=True)
    return emit_view(trace, "view", ring, trace.scalar("index", 0), shape=shape, is_ring=False)


@operation
def local_load(trace: Trace, src: Any, token: Any = None, layout: Any = None, relaxed: Any = False) -> Any:
    """The buffer's elements as a tensor."""
    _refuse_layout(layout)
    if relaxed:
        raise NotImplementedError("local_load(relaxed=...) needs an AMD GPU")
    buffer = one_buffer(trace, "src", src, may_be_tmem=True)
    name = "tensor_load" if in_tensor_memory(buffer) else "load"
    return trace.emit(name, buffer.handle, tensor_results=[tl.block_type(buffer.dtype, list(buffer.type.shape))])[0]


@operation
def local_store(trace: Trace, dst: Any, src: Any) -> None:
    """Writes a tensor to a buffer, which may be a `remote_view`."""
    buffer = one_buffer(trace, "dst", dst, may_be_remote=True, may_be_tmem=True)
    name = "tensor_store" if in_tensor_memory(buffer) else "remote_store" if buffer.type.is_remote else "store"
    trace.emit(name, *buffer.handles, tensors=[tensor_for(trace, "src", src, buffer)])


def _check_indices(buffer: Any, indices: Any, axis: Any) -> None:
    whole = list(buffer.type.shape)
    constant("axis", axis, 0, len(whole) - 1)
    shape = plain(indices.shape) if isinstance(indices, tl.tensor) and indices.dtype.is_int() else []
    if len(shape) != len(whole) or any(dim != axis and extent != whole[dim] for dim, extent in enumerate(shape)):
        raise TypeError(f"indices must be integers of shape {whole}, except along axis {axis}, not {describe(indices)}")


@operation
def local_gather(trace: Trace, src: Any, indices: Any, axis: Any, token: Any = None) -> Any:
    """As `tl.gather`, from a buffer."""
    buffer = one_buffer(trace, "src", src)
    _check_indices(buffer, indices, axis)
    if not versions.has_local_gather():
        return trace.semantic.gather(local_load(buffer, _generator=trace.generator), indices, axis)
    result = tl.block_type(buffer.dtype, plain(indices.shape))
    return trace.emit("gather", buffer.handle, tensors=[indices], tensor_results=[result], axis=axis)[0]


@operation
def local_scatter(trace: Trace, dst: Any, src: Any, indices: Any, axis: Any, token: Any = None) -> None:
    """Writes each element of `src` to the place along `axis` that `indices` gives."""
    buffer = one_buffer(trace, "dst", dst)
    _check_indices(buffer, indices, axis)
    if not isinstance(src, tl.tensor) or src.type != tl.block_type(buffer.dtype, plain(indices.shape)):
        raise TypeError(f"src must be a {buffer.dtype} tensor of the shape of indices, not {describe(src)}")
    if not versions.has_local_gather():
        raise NotImplementedError(f"local_scatter needs Triton 3.7 or later, not {versions.triton_version()}")
    trace.emit("scatter", buffer.handle, tensors=[src, indices], axis=axis)
