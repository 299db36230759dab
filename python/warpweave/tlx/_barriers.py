"""mbarriers, named barriers and fences."""

from __future__ import annotations

from typing import Any

import triton.language as tl

from ._clusters import peer
from ._trace import Trace, choice, constant, operation
from ._values import buffered_tensor_type, emit_buffer, mbarrier, one_barrier

# An mbarrier has 20 bits for its arrivals, and as many for its bytes.
_MOST_PENDING = 2**20 - 1
_WARP_SIZE = 32


def _allocate(trace: Trace, num_barriers: Any, count: int, per_thread: bool) -> Any:
    shape = (constant("num_barriers", num_barriers, 1), 1)
    type_ = buffered_tensor_type(mbarrier, (), tl.int64, shape, is_ring=True, per_thread=per_thread)
    return emit_buffer(trace, "alloc_barriers", type_, count=count, per_thread=per_thread)


@operation
def alloc_barriers(trace: Trace, num_barriers: Any, arrive_count: Any = 1) -> Any:
    """An array of mbarriers. A phase ends after `arrive_count` arrivals, a whole task counting as one."""
    return _allocate(trace, num_barriers, constant("arrive_count", arrive_count, 1, _MOST_PENDING), per_thread=False)


@operation
def alloc_warp_barrier(trace: Trace, num_barriers: Any, num_warps: Any = 1, num_arrivals: Any = 1) -> Any:
    """An array of mbarriers on which each thread of `num_warps` warps arrives `num_arrivals` times in a phase."""
    threads = _WARP_SIZE * constant("num_warps", num_warps, 1, 32)
    count = threads * constant("num_arrivals", num_arrivals, 1, _MOST_PENDING // threads)
    return _allocate(trace, num_barriers, count, per_thread=True)


@operation
def barrier_expect_bytes(trace: Trace, bar: Any, size: Any, pred: Any = None) -> None:
    """Arrives once, and makes the phase wait for `size` more bytes of copies."""
    bar = one_barrier(trace, "bar", bar, may_be_remote=True)
    if isinstance(size, int):
        constant("size", size, 0, _MOST_PENDING)
    trace.emit("expect", bar.handle, trace.predicate(pred), trace.scalar("size", size), *bar.handles[1:])


@operation
def barrier_wait(trace: Trace, bar: Any, phase: Any, pred: Any = None) -> None:
    """Waits until the phase of that parity is over. On a new mbarrier, parity 1 passes at once."""
    bar = one_barrier(trace, "bar", bar)
    if isinstance(phase, int):
        constant("phase, a parity,", int(phase), 0, 1)
    trace.emit("wait", bar.handle, trace.scalar("phase", phase), trace.predicate(pred))


@operation
def barrier_arrive(
    trace: Trace, bar: Any, arrive_count: Any = 1, remote_cta_rank: Any = None, pred: Any = None
) -> None:
    """Arrives for the task, once its earlier accesses are done; on a peer's mbarrier if a rank is given."""
    bar = one_barrier(trace, "bar", bar, may_be_remote=remote_cta_rank is None)
    rank = bar.handles[1:] if remote_cta_rank is None else [peer(trace, remote_cta_rank)]
    count = constant("arrive_count", arrive_count, 1, _MOST_PENDING)
    trace.emit("arrive", bar.handle, trace.predicate(pred), *rank, count=count, per_thread=bar.type.per_thread)


def _named_barrier(trace: Trace, bar: Any, threads: Any, waits: bool) -> None:
    if isinstance(bar, int):
        constant("a named barrier's id", bar, 0, 15)
    if isinstance(threads, int) and constant("arrive_count", threads, _WARP_SIZE, 1024) % _WARP_SIZE:
        raise ValueError(f"arrive_count counts threads, and must be a multiple of {_WARP_SIZE}, not {threads}")
    trace.emit("named_barrier", trace.scalar("bar", bar), trace.scalar("arrive_count", threads), waits=waits)


@operation
def named_barrier_wait(trace: Trace, bar: Any, arrive_count: Any) -> None:
    """Arrives on a hardware barrier, and waits until `arrive_count` threads have, this task's included."""
    _named_barrier(trace, bar, arrive_count, waits=True)


@operation
def named_barrier_arrive(trace: Trace, bar: Any, arrive_count: Any) -> None:
    """Arrives on a hardware barrier without waiting."""
    _named_barrier(trace, bar, arrive_count, waits=False)


@operation
def fence(trace: Trace, scope: Any) -> None:
    """Orders shared memory with asynchronous copies and dots ("async_shared"), or all memory ("gpu", "sys")."""
    trace.emit("fence", scope=choice("scope", scope, "async_shared", "gpu", "sys"))


@operation
def fence_async_shared(trace: Trace) -> None:
    """The same as `fence("async_shared")`."""
    trace.emit("fence", scope="async_shared")
