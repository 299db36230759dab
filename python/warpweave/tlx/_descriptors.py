"""Tensor descriptors, and the copies that the TMA makes through them."""

from __future__ import annotations

from typing import Any

import triton.language as tl

from ._clusters import is_paired, peer
from ._copies import eviction
from ._trace import Trace, block_shape, choice, constant, describe, operation, plain
from ._values import Value, one_barrier, one_buffer

_DESCRIPTOR_BYTES = 128
_REDUCTIONS = {
    "add": ("uint32", "int32", "uint64", "fp32", "fp16", "bf16"),
    **dict.fromkeys(("min", "max"), ("uint32", "int32", "uint64", "int64", "fp16", "bf16")),
    **dict.fromkeys(("and", "or", "xor"), ("uint32", "int32", "uint64", "int64")),
}


class tensor_descriptor_ptr(Value):
    """Room for descriptors in global memory."""

    def __getitem__(self, index: Any, _generator: Any = None) -> Any:
        trace = Trace(_generator)
        offset = trace.builder.create_mul(trace.scalar("the index", plain(index)), trace.scalar("", _DESCRIPTOR_BYTES))
        return tensor_descriptor_ptr.of(trace.builder.create_addptr(self.handle, offset))


def _coordinates(trace: Trace, desc: Any, offsets: Any) -> list[Any]:
    if not isinstance(desc, tl.core.tensor_descriptor_base):
        raise TypeError(f"desc must be a tensor descriptor, not {describe(desc)}")
    if not isinstance(offsets, list) or len(offsets) != len(desc.block_shape):
        raise ValueError(f"offsets must be a list of {len(desc.block_shape)} integers, one for each dimension of desc")
    return [trace.scalar("each offset", offset) for offset in offsets]


def _block_for(trace: Trace, name: str, desc: Any, buffer: Any) -> Any:
    """Checks a buffer against a descriptor's block, whose leading dimensions of 1 it may lack."""
    buffer = one_buffer(trace, name, buffer)
    block, shape = plain(desc.block_shape), list(buffer.type.shape)
    if buffer.dtype != desc.dtype or [1] * (len(block) - len(shape)) + shape != block:
        raise TypeError(f"{name} is {describe(buffer)}, but the descriptor's block is {desc.dtype}{block}")
    return buffer


@operation
def async_descriptor_load(
    trace: Trace,
    desc: Any,
    result: Any,
    offsets: Any,
    barrier: Any,
    pred: Any = None,
    cache_modifier: Any = "",
    eviction_policy: Any = "",
    multicast_targets: Any = (),
    two_ctas: Any = False,
) -> None:
    """Starts a copy of one block, whose bytes `barrier` counts.

    With `multicast_targets`, the block goes to the same buffer, and counts on the same mbarrier, of each CTA listed.
    With `two_ctas`, it counts on that mbarrier in the even CTA of the pair.
    """
    paired = is_paired(trace, two_ctas)
    choice("cache_modifier", cache_modifier, "", ".ca", ".cg")
    coordinates = _coordinates(trace, desc, offsets)
    buffer, barrier = _block_for(trace, "result", desc, result), one_barrier(trace, "barrier", barrier)
    targets = trace.scalar("", 0)
    for rank in multicast_targets:
        targets = trace.builder.create_or(targets, trace.builder.create_shl(trace.scalar("", 1), peer(trace, rank)))
    operands = [desc.handle, buffer.handle, barrier.handle, trace.predicate(pred), targets, *coordinates]
    policy = eviction(eviction_policy)
    trace.emit("descriptor_load", *operands, multicast=bool(multicast_targets), paired=paired, evict=policy)


@operation
def async_descriptor_store(
    trace: Trace, desc: Any, source: Any, offsets: Any, eviction_policy: Any = "", store_reduce: Any = ""
) -> None:
    """Starts a copy of one block to global memory, or with `store_reduce` an atomic update."""
    coordinates = _coordinates(trace, desc, offsets)
    buffer = _block_for(trace, "source", desc, source)
    if choice("store_reduce", store_reduce, "", *_REDUCTIONS) and desc.dtype.name not in _REDUCTIONS[store_reduce]:
        raise TypeError(f"store_reduce={store_reduce!r} takes {', '.join(_REDUCTIONS[store_reduce])}, not {desc.dtype}")
    policy = eviction(eviction_policy)
    trace.emit("descriptor_store", desc.handle, buffer.handle, *coordinates, evict=policy, reduce=store_reduce)


@operation
def async_descriptor_store_wait(trace: Trace, pendings: Any) -> None:
    """Waits until all but the newest `pendings` stores have read their buffers."""
    trace.emit("wait_stores", pendings=constant("pendings", pendings))


@operation
def async_descriptor_prefetch_tensor(
    trace: Trace, desc: Any, offsets: Any, pred: Any = None, eviction_policy: Any = ""
) -> None:
    """Hints that a block will be loaded soon."""
    coordinates = _coordinates(trace, desc, offsets)
    trace.emit("descriptor_prefetch", desc.handle, trace.predicate(pred), *coordinates, evict=eviction(eviction_policy))


@operation
def allocate_tensor_descriptor(trace: Trace, num: Any) -> Any:
    """Room for `num` descriptors, from the allocator of `triton.set_allocator`."""
    size = _DESCRIPTOR_BYTES * constant("num", num, 1, 2**20)
    pointer = tl.pointer_type(tl.int8).to_ir(trace.builder)
    return tensor_descriptor_ptr.of(*trace.emit("alloc_descriptors", results=[pointer], bytes=size))


def _room(desc_ptr: Any) -> Any:
    if not isinstance(desc_ptr, tensor_descriptor_ptr):
        raise TypeError(f"desc_ptr must come from tlx.allocate_tensor_descriptor, not be {describe(desc_ptr)}")
    return desc_ptr.handle


@operation
def make_tensor_descriptor(
    trace: Trace,
    desc_ptr: Any = None,
    base: Any = None,
    shape: Any = None,
    strides: Any = None,
    block_shape: Any = None,
    padding_option: Any = "zero",
) -> Any:
    """As `tl.make_tensor_descriptor`, but written to `desc_ptr` if that is given."""
    desc = tl.make_tensor_descriptor(base, shape, strides, block_shape, padding_option, _semantic=trace.semantic)
    if desc_ptr is not None:
        (desc.handle,) = trace.emit("write_descriptor", desc.handle, _room(desc_ptr), results=[desc.handle.get_type()])
    return desc


def _descriptor_type(shape: Any, dtype: Any) -> Any:
    if not isinstance(dtype, tl.dtype):
        raise TypeError(f"dtype must be a Triton type such as tl.float16, not {describe(dtype)}")
    return tl.core.tensor_descriptor_base_type(tl.block_type(dtype, block_shape("block_shape", shape)))


@operation
def reinterpret_tensor_descriptor(trace: Trace, desc_ptr: Any, block_shape: Any, dtype: Any) -> Any:
    """The descriptor that `make_tensor_descriptor` wrote to `desc_ptr`, with the same block."""
    type_, ir_types = _descriptor_type(block_shape, dtype), list[Any]()
    type_._flatten_ir_types(trace.builder, ir_types)
    return type_._unflatten_ir(trace.emit("read_descriptor", _room(desc_ptr), results=ir_types), 0)[0]
