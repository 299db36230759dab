"""A persistent GEMM with a ping-pong: one consumer multiplies its tile while the other writes its own out."""

import triton
import triton.language as tl

from warpweave import tlx
from warpweave.tlx.warp_spec import get_bufidx_phase


@triton.jit
def gemm_pingpong(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SLOTS: tl.constexpr):
    """`c = a @ b`, on any number of programs. The operands of a program's tiles pass through one ring, in order."""
    dtype: tl.constexpr = tlx.dtype_of(a)
    a_ring, b_ring = tlx.local_alloc((BM, BK), dtype, SLOTS), tlx.local_alloc((BK, BN), dtype, SLOTS)
    c_tiles = tlx.local_alloc((BM, BN), dtype, 2)
    ready, empty, order = tlx.alloc_barriers(SLOTS), tlx.alloc_barriers(SLOTS), tlx.alloc_barriers(2)
    first, programs, across, steps = tl.program_id(0), tl.num_programs(0), tl.cdiv(N, BN), tl.cdiv(K, BK)
    tiles = tl.cdiv(tl.cdiv(M, BM) * across - first, programs)

    with tlx.async_tasks():
        with tlx.async_task("default"):
            for index in range(tiles):
                tile = first + index * programs
                for k in range(steps):
                    slot, phase = get_bufidx_phase(index * steps + k, SLOTS)
                    tlx.barrier_wait(empty[slot], phase ^ 1)
                    tlx.barrier_expect_bytes(ready[slot], (BM + BN) * BK * tlx.size_of(dtype))
                    tlx.async_descriptor_load(a, a_ring[slot], [tile // across * BM, k * BK], ready[slot])
                    tlx.async_descriptor_load(b, b_ring[slot], [k * BK, tile % across * BN], ready[slot])

        with tlx.async_task(num_warps=4, registers=232, replicate=2):
            me: tl.constexpr = tlx.async_task_replica_id()
            for index in range(me, tiles, 2):
                # Out of order, a consumer would take a slot's earlier phase for its own. The first one starts.
                tlx.barrier_wait(order[me], (index // 2 + 1 - me) % 2)
                acc, count = tl.zeros((BM, BN), tl.float32), index * steps
                for k in range(steps):
                    slot, phase = get_bufidx_phase(count + k, SLOTS)
                    tlx.barrier_wait(ready[slot], phase)
                    acc = tlx.async_dot_wait(1, tlx.async_dot(a_ring[slot], b_ring[slot], acc))
                    tlx.barrier_arrive(empty[(slot + SLOTS - 1) % SLOTS], pred=k > 0)
                tlx.barrier_arrive(order[1 - me])
                acc = tlx.async_dot_wait(0, acc)
                tlx.barrier_arrive(empty[(count + steps - 1) % SLOTS])
                tile = first + index * programs
                tlx.local_store(c_tiles[me], acc.to(dtype))
                tlx.async_descriptor_store(c, c_tiles[me], [tile // across * BM, tile % across * BN])
                tlx.async_descriptor_store_wait(0)
