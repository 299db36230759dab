"""Asynchronous copies between shared memory and pointers into global memory."""

from __future__ import annotations

from typing import Any

import triton.language as tl

from ._clusters import BULK_BYTES
from ._trace import Trace, choice, constant, describe, operation, plain
from ._values import async_token, one_barrier, one_buffer


def eviction(policy: Any) -> str:
    return choice("eviction_policy", policy, "", "evict_first", "evict_last")


def _pointers(name: str, value: Any, buffer: Any) -> Any:
    if not isinstance(value, tl.tensor) or not value.dtype.is_ptr() or value.dtype.element_ty != buffer.dtype:
        raise TypeError(f"{name} must point to {buffer.dtype}, which the buffer holds, and is {describe(value)}")
    return value


def _bulk_operands(trace: Trace, name: str, pointer: Any, buffer: Any, size: Any) -> list[Any]:
    pointer = _pointers(name, pointer, buffer)
    if pointer.type.is_block():
        raise TypeError(f"{name} must be the one pointer at which a bulk copy starts, not {describe(pointer)}")
    size = buffer.type.nbytes if size is None else size
    if isinstance(size, int) and (not 0 < size <= buffer.type.nbytes or size % BULK_BYTES):
        raise ValueError(f"a bulk copy moves a multiple of {BULK_BYTES} bytes that fits {describe(buffer)}, not {size}")
    return [pointer.handle, buffer.handle, trace.scalar("the size", size)]


@operation
def async_load(
    trace: Trace,
    src: Any,
    result: Any,
    mask: Any = None,
    other: Any = None,
    cache_modifier: Any = "",
    eviction_policy: Any = "",
    is_volatile: Any = False,
    bulk: Any = False,
    bulk_size: Any = None,
    barrier: Any = None,
) -> Any:
    """Starts a copy from a tensor of pointers, which `async_load_wait_group` completes.

    With `bulk`, copies `bulk_size` bytes from one pointer instead, and `barrier` counts them.
    """
    buffer, policy = one_buffer(trace, "result", result), eviction(eviction_policy)
    choice("cache_modifier", cache_modifier, "", ".ca", ".cg", ".cv")
    if bulk:
        if mask is not None or other is not None:
            raise ValueError("a bulk copy has no mask: shorten it with bulk_size")
        operands = _bulk_operands(trace, "src", src, buffer, bulk_size)
        trace.emit("bulk_load", *operands, one_barrier(trace, "barrier", barrier).handle, evict=policy)
        return async_token.of()
    if barrier is not None or bulk_size is not None:
        raise ValueError("barrier and bulk_size go with bulk=True; async_load_wait_group completes other copies")
    shape = list(buffer.type.shape)
    if plain(_pointers("src", src, buffer).shape) != shape:
        raise TypeError(f"src must have the buffer's shape {shape}, and is {describe(src)}")
    if is_volatile or cache_modifier == ".cv":  # No asynchronous copy is.
        values = tl.load(src, mask, other, volatile=True, _semantic=trace.semantic)
        trace.emit("store", buffer.handle, tensors=[values])
    elif mask is None:
        trace.emit("copy", buffer.handle, tensors=[src])
    else:
        mask = trace.semantic.broadcast_impl_shape(trace.semantic.to_tensor(mask), shape)
        if mask.dtype != tl.int1:
            raise TypeError(f"mask must be boolean, not {describe(mask)}")
        other = trace.semantic.cast(trace.semantic.to_tensor(0.0 if other is None else other), buffer.dtype)
        trace.emit("copy", buffer.handle, tensors=[src, mask, trace.semantic.broadcast_impl_shape(other, shape)])
    return async_token.of()


@operation
def async_load_commit_group(trace: Trace, tokens: Any = ()) -> Any:
    """Makes a group of the `async_load`s since the last one."""
    trace.emit("commit_copies")
    return async_token.of()


@operation
def async_load_wait_group(trace: Trace, pendings: Any, tokens: Any = ()) -> Any:
    """Waits until at most the newest `pendings` groups are in flight."""
    trace.emit("wait_copies", pendings=constant("pendings", pendings))
    return async_token.of()


@operation
def async_store(trace: Trace, dst_global_ptr: Any, src_smem: Any, size: Any = None) -> None:
    """Starts a bulk copy of a buffer's first `size` bytes, which `async_descriptor_store_wait` completes."""
    buffer = one_buffer(trace, "src_smem", src_smem)
    trace.emit("bulk_store", *_bulk_operands(trace, "dst_global_ptr", dst_global_ptr, buffer, size))


@operation
def prefetch(trace: Trace, pointer: Any, level: Any = "L2", mask: Any = None, tensormap: Any = False) -> None:
    """Hints that memory, or with `tensormap` a descriptor, will be read soon."""
    if tensormap:
        if not isinstance(pointer, tl.core.tensor_descriptor_base):
            raise TypeError(f"with tensormap=True, pointer must be a tensor descriptor, not {describe(pointer)}")
        trace.emit("prefetch_descriptor", pointer.handle)
        return
    if not isinstance(pointer, tl.tensor) or not pointer.dtype.is_ptr():
        raise TypeError(f"pointer must be a pointer or a tensor of them, not {describe(pointer)}")
    trace.emit("require_target")
    wanted = trace.semantic.cast(trace.semantic.to_tensor(True if mask is None else mask), tl.int32)
    instruction = f"prefetch.global.{choice('level', level, 'L1', 'L2')} [$1]"
    text = f"{{ .reg .pred wanted; setp.ne.s32 wanted, $2, 0; @wanted {instruction}; }}"
    address = trace.semantic.cast(pointer, tl.int64)
    tl.inline_asm_elementwise(text, "=r,l,r", [address, wanted], tl.int32, False, 1, _semantic=trace.semantic)
