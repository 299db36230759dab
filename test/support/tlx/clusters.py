"""Clusters."""

import numpy as np
import triton
import triton.language as tl
from examples.tlx.softmax import softmax

from support.tlx.buffers import tile
from support.tlx.cases import Block, case, integers, numbered, same
from warpweave import tlx
from warpweave.tlx.warp_spec import get_bufidx_phase


@triton.jit
def _ranks(y):
    at = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
    tl.store(y + at, tlx.cluster_cta_rank() + 10 * tlx.cluster_size_1d())


@case(((2, 2, 2),), ((1, 3, 1),))
def ranks_count_x_first(run, shape):
    y = np.zeros((2, 6, 4), np.int32)
    run(_ranks, (4, 6, 2), y, ctas_per_cga=shape)
    ranks = np.arange(np.prod(shape)).reshape(shape[::-1])
    same(y, np.tile(ranks, np.array(y.shape) // ranks.shape) + 10 * ranks.size)


@triton.jit
def _pass_on(x, y, M: tl.constexpr, N: tl.constexpr, HOW: tl.constexpr):
    """Each CTA sends its tile to the next."""
    dtype: tl.constexpr = tlx.dtype_of(x)
    tiles, arrived = tlx.local_alloc((M, N), dtype, 2), tlx.alloc_barriers(1)
    values, to = tl.load(tile(x + tl.program_id(0) * M * N, M, N)), (tlx.cluster_cta_rank() + 1) % 4
    if HOW == "barrier":
        tlx.remote_shmem_store(tiles[1], values, to)
        tlx.cluster_barrier()
    elif HOW == "arrival":
        tlx.local_store(tlx.remote_view(tiles, to)[1], values)
        tlx.barrier_arrive(tlx.remote_view(arrived[0], to))
        tlx.barrier_wait(arrived, 0)
    else:
        if HOW == "copy":
            tlx.barrier_expect_bytes(tlx.remote_view(arrived[0], to), M * N * tlx.size_of(dtype))
            tlx.local_store(tiles[0], values)
            tlx.async_remote_shmem_copy(tiles[1], tiles[0], to, arrived)
        else:
            tlx.barrier_expect_bytes(arrived, M * N * tlx.size_of(dtype))
            tlx.async_remote_shmem_store(tiles[1], values, to, arrived)
        tlx.barrier_wait(arrived, 0)
    tl.store(tile(y + tl.program_id(0) * M * N, M, N), tlx.local_load(tiles[1]))


@case(
    ("store", 32, 128, "float16"),
    ("store", 2, 1, "float32"),
    ("store", 4, 1, "float16"),
    ("store", 16, 32, "int64"),
    ("store", 64, 32, "int8"),
    ("copy", 16, 64, "float32"),
    ("barrier", 8, 8, "float32"),
    ("arrival", 32, 64, "float16"),
)
def tiles_reach_a_peer(run, how, m, n, dtype):
    x = numbered((2, 4, m, n), dtype)
    y = np.zeros_like(x)
    run(_pass_on, (8,), x, y, m, n, how, ctas_per_cga=(4, 1, 1))
    same(y, np.roll(x, 1, 1))


@triton.jit
def shared_tiles(source, y, turns, SLOTS: tl.constexpr, WAITS_FOR_PEER: tl.constexpr = True):
    """Each of two CTAs loads half of every tile for both. A slot is free when both have read it."""
    ring, ready = tlx.local_alloc((32, 128), tl.float16, SLOTS), tlx.alloc_barriers(SLOTS)
    empty = tlx.alloc_barriers(SLOTS, arrive_count=1 + WAITS_FOR_PEER)
    rank = tlx.cluster_cta_rank()
    with tlx.async_tasks():
        with tlx.async_task(num_warps=1, registers=40):
            for turn in range(turns):
                slot, phase = get_bufidx_phase(turn, SLOTS)
                tlx.barrier_wait(empty[slot], phase ^ 1)
                tlx.barrier_expect_bytes(ready[slot], 32 * 128 * 2)
                if rank == 0:
                    half = tlx.local_slice(ring[slot], [0, 0], [16, 128])
                else:
                    half = tlx.local_slice(ring[slot], [16, 0], [16, 128])
                corner = [turn * 32 + rank * 16, 0]
                tlx.async_descriptor_load(source, half, corner, ready[slot], multicast_targets=[0, 1])
        with tlx.async_task("default"):
            total = tl.zeros((32, 128), tl.float32)
            for turn in range(turns):
                slot, phase = get_bufidx_phase(turn, SLOTS)
                tlx.barrier_wait(ready[slot], phase)
                total = 2 * total + tlx.local_load(ring[slot])
                tlx.barrier_arrive(empty[slot])
                if WAITS_FOR_PEER:
                    tlx.barrier_arrive(empty[slot], remote_cta_rank=rank ^ 1)
            tl.store(tile(y + tl.program_id(0) * 4096, 32, 128), total)


@case((1,), (3,))
def multicast_fills_both_rings(run, slots):
    x, y = integers((7, 32, 128)), np.zeros((4, 32, 128), np.float32)
    run(shared_tiles, (4,), Block(x.reshape(-1, 128), (16, 128)), y, 7, slots, ctas_per_cga=(2, 1, 1))
    same(y, [np.tensordot(2.0 ** np.arange(7)[::-1], x, 1)] * 4)


@triton.jit
def _barriers_around_tasks(y):
    values, peer, at = tlx.local_alloc((64,), tl.int32, 3), tlx.cluster_cta_rank() ^ 1, tl.arange(0, 64)
    tlx.remote_shmem_store(values[0], at + 100 * tl.program_id(0), peer)
    tlx.cluster_barrier()
    tlx.local_store(values[0], tlx.local_load(values[0]) + 1)
    with tlx.async_tasks():
        with tlx.async_task("default"):
            tlx.cluster_barrier()
            tlx.remote_shmem_store(values[2], tlx.local_load(values[1]) * 3, peer)
        with tlx.async_task(num_warps=1):
            tlx.remote_shmem_store(values[1], tlx.local_load(values[0]) * 2, peer)
            tlx.cluster_barrier()
    tlx.cluster_barrier()
    tl.store(y + tl.program_id(0) * 64 + at, tlx.local_load(values[2]))


@case()
def cluster_barriers_reach_idle_warps(run):
    y = np.zeros((2, 64), np.int32)
    run(_barriers_around_tasks, (2,), y, ctas_per_cga=(2, 1, 1))
    same(y, (np.arange(64) + np.array([[100], [0]]) + 1) * 6)


@case()
def the_softmax_example(run):
    x, y = integers((3, 8 * 512), "float32"), np.zeros((3, 8 * 512), np.float32)
    run(softmax, (3 * 8,), x, y, 512, 8, ctas_per_cga=(8, 1, 1))
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
