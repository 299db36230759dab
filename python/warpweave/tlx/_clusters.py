"""Clusters of CTAs, and their distributed shared memory."""

from __future__ import annotations

import math
from typing import Any

import triton.language as tl

from .._compiler.nvidia.tlx import cluster_shape
from ._trace import Trace, describe, flag, operation
from ._values import buffered_tensor, in_cta, in_tensor_memory, one_barrier, one_buffer, tensor_for

# What one `cp.async.bulk` moves is a multiple of this, and aligned to it.
BULK_BYTES = 16


def _size(trace: Trace) -> int:
    return math.prod(cluster_shape(trace.options))


def peer(trace: Trace, rank: Any) -> Any:
    """The handle of a CTA's rank."""
    if isinstance(rank, int) and not 0 <= rank < _size(trace):
        raise ValueError(f"no CTA has rank {rank} with ctas_per_cga={cluster_shape(trace.options)}")
    return trace.scalar("a CTA's rank", rank)


def is_paired(trace: Trace, two_ctas: Any) -> bool:
    """Checks a `two_ctas` argument."""
    if not flag("two_ctas", two_ctas):
        return False
    trace.require_blackwell("two_ctas")
    if (shape := cluster_shape(trace.options))[0] % 2:
        raise ValueError(f"two_ctas pairs neighbours along x, so ctas_per_cga needs an even x, and is {shape}")
    return True


@operation
def cluster_cta_rank(trace: Trace) -> Any:
    """This CTA's number in its cluster; x varies fastest."""
    return trace.special_register("cluster_ctarank", tl.int32, pure=True)


@operation
def cluster_size_1d(trace: Trace) -> Any:
    """The number of CTAs in the cluster."""
    return trace.semantic.to_tensor(_size(trace))


@operation
def cluster_barrier(trace: Trace) -> None:
    """Waits for every thread of the cluster. Among tasks, each task must call it."""
    trace.emit("cluster_barrier")


@operation
def fence_mbarrier_init_cluster(trace: Trace) -> None:
    """Does nothing: the compiler publishes mbarriers to the cluster ahead of their first remote use."""


@operation
def remote_view(trace: Trace, local_allocated_buffer: Any, remote_cta_rank: Any) -> Any:
    """The same buffer or mbarrier in another CTA, to store to or to arrive on."""
    if not isinstance(local_allocated_buffer, buffered_tensor):
        raise TypeError(f"only buffers and mbarriers have remote views, not {describe(local_allocated_buffer)}")
    if in_tensor_memory(local_allocated_buffer):
        raise TypeError("a CTA cannot reach another's tensor memory")
    return in_cta(local_allocated_buffer, peer(trace, remote_cta_rank))


@operation
def remote_shmem_store(trace: Trace, dst: Any, src: Any, remote_cta_rank: Any) -> None:
    """Writes a tensor to a peer's buffer. A `cluster_barrier`, or a remote arrival, publishes it."""
    dst = one_buffer(trace, "dst", dst)
    trace.emit("remote_store", dst.handle, peer(trace, remote_cta_rank), tensors=[tensor_for(trace, "src", src, dst)])


@operation
def async_remote_shmem_store(trace: Trace, dst: Any, src: Any, remote_cta_rank: Any, barrier: Any) -> None:
    """Writes a tensor to a peer's buffer. The peer's `barrier` counts the bytes."""
    dst, barrier = one_buffer(trace, "dst", dst), one_barrier(trace, "barrier", barrier)
    if dst.type.nbytes < 4:
        raise ValueError(f"an asynchronous store moves at least 4 bytes, and dst is {describe(dst)}")
    rank, src = peer(trace, remote_cta_rank), tensor_for(trace, "src", src, dst)
    trace.emit("remote_store", dst.handle, rank, barrier.handle, tensors=[src])


@operation
def async_remote_shmem_copy(trace: Trace, dst: Any, src: Any, remote_cta_rank: Any, barrier: Any) -> None:
    """Copies a buffer to a peer's. The peer's `barrier` counts the bytes."""
    dst, src = one_buffer(trace, "dst", dst), one_buffer(trace, "src", src)
    if dst.type != src.type:
        raise TypeError(f"dst is {describe(dst)}, but src is {describe(src)}")
    if dst.type.nbytes < BULK_BYTES:
        raise ValueError(f"a bulk copy moves at least {BULK_BYTES} bytes, and dst is {describe(dst)}")
    barrier = one_barrier(trace, "barrier", barrier)
    trace.emit("remote_copy", dst.handle, src.handle, barrier.handle, peer(trace, remote_cta_rank))
