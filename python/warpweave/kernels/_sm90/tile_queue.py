# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Deals a persistent kernel's tiles to whichever cluster is ready, as another stream may hold some of the SMs.

A cluster starts with the tile of its own number. Whenever it starts one, a warp of its first CTA takes the next from a
counter in global memory, and passes it through a ring to all of the cluster's tasks.

No launch has to zero the counter first. A 64-bit mark beside it says that it is in use; the first cluster to come sets
both, and the last to take a tile clears the mark.
"""

import triton
import triton.language as tl

from ... import tlx
from .._shared.ring import wait_empty, wait_full

_SLOTS = tl.constexpr(4)
_COUNTING = tl.constexpr(0x7FF5_C465_9E2D_17B8)
_SWAP_BOTH = tl.constexpr(
    "{ .reg .pred one; .reg .b128 seen, fresh; elect.sync _|one, -1; mov.b128 seen, {$2, $3}; "
    "mov.b128 fresh, {$4, $5}; @one atom.acquire.gpu.global.cas.b128 seen, [$1], seen, fresh; mov.u32 $0, 0; }"
)
# After `tl.atomic_add`, `ptxas` takes all workers' lanes to diverge, and their loops get a sixth more instructions.
_COUNT = tl.constexpr(
    "{ .reg .pred one; elect.sync _|one, -1; mov.u32 $0, 0; @one atom.relaxed.gpu.global.add.u32 $0, [$1], 1; "
    "redux.sync.max.s32 $0, $0, -1; }"
)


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
def _start_counting(mark):
    """Marks the counter and zeroes it in one step, unless another cluster has."""
    seen = tl.load(mark, volatile=True), tl.load(mark + 1, volatile=True)
    if seen[0] != _COUNTING:
        operands = [mark, seen[0], seen[1], tl.full((), _COUNTING, tl.int64), tl.full((), 0, tl.int64)]
        tl.inline_asm_elementwise(_SWAP_BOTH, "=r,l,l,l,l,l", operands, tl.int32, False, 1)


@triton.jit
def deal_tiles(queue, counter, CLUSTER: tl.constexpr):
    """The body of a task of one warp. `counter` points to 16 bytes that belong to this launch."""
    numbers, full, empty, asked, tiles = queue
    mark = counter.to(tl.pointer_type(tl.int64))
    leads = tlx.cluster_cta_rank() == 0 if CLUSTER > 1 else True
    tile, taken = tl.where(_has_more(queue, CLUSTER), first_tile(CLUSTER), tiles), tl.cast(0, tl.uint32)
    if leads & (tile < tiles):
        _start_counting(mark)
    while tile < tiles:
        if CLUSTER > 1:
            tlx.barrier_expect_bytes(full[taken % _SLOTS], 4)
        if leads:
            tlx.barrier_wait(asked[0], taken & 1)
            # Each tile asks for one more, so this counts up to the number of tiles.
            earlier = tl.inline_asm_elementwise(_COUNT, "=r,l", [mark + 1], tl.int32, False, 1)
            if earlier == tiles - 1:
                tl.atomic_xchg(mark, 0, sem="relaxed")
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
