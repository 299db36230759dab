"""A GEMM in which one task loads tiles and two multiply them."""

import triton
import triton.language as tl

from warpweave import tlx
from warpweave.tlx.warp_spec import get_bufidx_phase


@triton.jit
def gemm(a, b, c, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SLOTS: tl.constexpr):
    """One BM x BN tile of `c = a @ b`. The blocks of `a` and `c` have half of its rows."""
    HALF: tl.constexpr = BM // 2
    dtype: tl.constexpr = tlx.dtype_of(a)
    a_ring = tlx.local_alloc((HALF, BK), dtype, 2 * SLOTS)
    b_ring = tlx.local_alloc((BK, BN), dtype, SLOTS)
    # The results go where the tiles of `b` were.
    c_tiles = tlx.local_alloc((HALF, BN), dtype, 2, reuse=b_ring)
    ready = tlx.alloc_barriers(SLOTS)
    empty = tlx.alloc_barriers(SLOTS, arrive_count=2)
    row, column, steps = tl.program_id(0) * BM, tl.program_id(1) * BN, tl.cdiv(K, BK)

    with tlx.async_tasks():
        with tlx.async_task("default"):
            for k in range(steps):
                slot, phase = get_bufidx_phase(k, SLOTS)
                tlx.barrier_wait(empty[slot], phase ^ 1)  # The first phase passes at once.
                tlx.barrier_expect_bytes(ready[slot], (BM + BN) * BK * tlx.size_of(dtype))
                tlx.async_descriptor_load(a, a_ring[2 * slot], [row, k * BK], ready[slot])
                tlx.async_descriptor_load(a, a_ring[2 * slot + 1], [row + HALF, k * BK], ready[slot])
                tlx.async_descriptor_load(b, b_ring[slot], [k * BK, column], ready[slot])

        with tlx.async_task(num_warps=4, registers=232, replicate=2):
            half: tl.constexpr = tlx.async_task_replica_id()
            acc = tl.zeros((HALF, BN), tl.float32)
            for k in range(steps):
                slot, phase = get_bufidx_phase(k, SLOTS)
                tlx.barrier_wait(ready[slot], phase)
                acc = tlx.async_dot(a_ring[2 * slot + half], b_ring[slot], acc)
                # Only the previous dot is known to be over, so only its slot is free.
                acc = tlx.async_dot_wait(1, acc)
                tlx.barrier_arrive(empty[(k + SLOTS - 1) % SLOTS], pred=k > 0)
            acc = tlx.async_dot_wait(0, acc)
            # The other half may still be reading the tiles that the results overwrite.
            tlx.named_barrier_wait(8, 256)
            tlx.local_store(c_tiles[half], acc.to(dtype))
            tlx.async_descriptor_store(c, c_tiles[half], [row + half * HALF, column])
            tlx.async_descriptor_store_wait(0)
