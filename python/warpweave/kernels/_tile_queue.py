# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Deals a persistent kernel's tiles to whichever cluster is ready, as another stream may hold some of the SMs.

A cluster starts with the tile of its own number. Whenever it starts one, a warp of its first CTA takes the next from a
counter in global memory, and passes it through a ring to all of the cluster's tasks.

The counter has a state beside it, so that no launch has to zero it first. Only two of the 2⁶⁴ states mean anything, and
the last cluster to take a tile clears the state again.
"""

import triton
import triton.language as tl

from .. import tlx
from ._ring import wait_empty, wait_full

_SLOTS = tl.constexpr(4)
_ZEROING, _COUNTING = tl.constexpr(0x7FF5_3A9C_61D2_E847), tl.constexpr(0x7FF5_C465_9E2D_17B8)


@triton.jit
def allocate_queue(tiles, READERS: tl.constexpr, CLUSTER: tl.constexpr):
    """`READERS` tasks of each CTA call `next_tile`. The grid has no more clusters than there are `tiles`."""
    return (
        tlx.local_alloc((1,), tl.int32, _SLOTS),
        tlx.alloc_barriers(_SLOTS),
        tlx.alloc_barriers(_SLOTS, arrive_count=(READERS + 1) * CLUSTER),
        tlx.alloc_barriers(1),
        tiles,
    )


@triton.jit
def first_tile(CLUSTER: tl.constexpr):
    return tl.program_id(0) // CLUSTER


@triton.jit
def _has_more(queue, CLUSTER: tl.constexpr):
    """Whether there are more tiles than clusters."""
    return queue[4] > tl.num_programs(0) // CLUSTER


@triton.jit
def ask_for_next(queue):
    """The task that loads calls this as it starts a tile."""
    tlx.barrier_arrive(queue[3][0])


@triton.jit
def next_tile(queue, taken, CLUSTER: tl.constexpr):
    """The tile after the cluster's first `taken + 1`. If there is none, it is at least the count of tiles."""
    numbers, full, empty, _, tile = queue
    if _has_more(queue, CLUSTER):
        slot = wait_full(full, taken, _SLOTS)
        tile = tl.max(tlx.local_load(numbers[slot]), 0)
        tlx.barrier_arrive(empty[slot], remote_cta_rank=0 if CLUSTER > 1 else None)
    return tile


@triton.jit
def _await_zero(state, count):
    """The first cluster to come zeroes the count. The others wait only for that one, which is running."""
    seen = tl.atomic_add(state, 0, sem="acquire")
    while seen != _COUNTING:
        if seen != _ZEROING:  # noqa: SIM102 (Triton evaluates both sides of an `and`)
            if tl.atomic_cas(state, seen, tl.full((), _ZEROING, tl.int64), sem="relaxed") == seen:
                tl.atomic_xchg(count, 0, sem="relaxed")
                tl.atomic_xchg(state, _COUNTING, sem="release")
        seen = tl.atomic_add(state, 0, sem="acquire")


@triton.jit
def deal_tiles(queue, counter, CLUSTER: tl.constexpr):
    """The body of a task of one warp. `counter` points to 16 bytes that belong to this launch."""
    numbers, full, empty, asked, tiles = queue
    state = counter.to(tl.pointer_type(tl.int64))
    leads = tlx.cluster_cta_rank() == 0 if CLUSTER > 1 else True
    tile, taken = tl.where(_has_more(queue, CLUSTER), first_tile(CLUSTER), tiles), tl.cast(0, tl.uint32)
    if leads & (tile < tiles):
        _await_zero(state, state + 1)
    while tile < tiles:
        if CLUSTER > 1:
            tlx.barrier_expect_bytes(full[taken % _SLOTS], 4)
        if leads:
            tlx.barrier_wait(asked[0], taken & 1)
            # Each tile asks for one more, so this counts up to the number of tiles.
            earlier = tl.atomic_add(state + 1, 1, sem="relaxed").to(tl.int32)
            if earlier == tiles - 1:
                tl.atomic_xchg(state, 0, sem="relaxed")
            number = tl.full((1,), tl.num_programs(0) // CLUSTER + earlier, tl.int32)
            slot = wait_empty(empty, taken, _SLOTS)
            if CLUSTER > 1:
                for rank in tl.static_range(CLUSTER):
                    tlx.async_remote_shmem_store(numbers[slot], number, rank, full[slot])
            else:
                tlx.local_store(numbers[slot], number)
                tlx.barrier_arrive(full[slot])
        tile = next_tile(queue, taken, CLUSTER)
        taken += 1
