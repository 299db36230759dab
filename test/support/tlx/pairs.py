"""Dots that two CTAs run together, and the loads that feed them."""

import numpy as np
import triton
import triton.language as tl

from support.tlx.buffers import tile
from support.tlx.cases import Block, case, integers, same
from support.tlx.tensor_memory import TMEM, stage
from warpweave import tlx


@triton.jit
def _product(a, b, c, S: tl.constexpr, DTYPE: tl.constexpr, A: tl.constexpr, B: tl.constexpr, PARTS: tl.constexpr):
    """Each CTA has 128 rows of A, and half of the columns of its pair's B. K is cut into slices."""
    N: tl.constexpr = S[0]
    K: tl.constexpr = S[1]
    cta = tl.program_id(0)
    left = stage(tl.load(tile(a + cta * 128 * K, 128, K)).to(DTYPE), A)
    right = stage(tl.load(tile(b + cta * K * N // 2, K, N // 2)).to(DTYPE), B)
    acc, done = tlx.local_alloc((128, N), tl.int32 if DTYPE.is_int() else tl.float32, 2, TMEM), tlx.alloc_barriers(1)
    tlx.cluster_barrier()
    for part in tl.static_range(PARTS):
        a_part = tlx.local_slice(left, [0, part * K // PARTS], [128, K // PARTS])
        b_part = tlx.local_slice(right, [part * K // PARTS, 0], [K // PARTS, N // 2])
        tlx.async_dot(a_part, b_part, acc[1], use_acc=part > 0, two_ctas=True, force_async=True)
    tlx.tcgen05_commit(done, two_ctas=True)
    tlx.barrier_wait(done, 0)
    tl.store(tile(c + cta * 128 * N, 128, N), tlx.local_load(acc[1]))


@case(
    (32, 64, "fp16", "rows", "rows", 2, 4),
    (64, 128, "bf16", "columns", "columns", 2, 2),
    (128, 32, "fp16", "tmem", "rows", 1, 2),
    (256, 32, "fp16", "rows", "rows", 1, 2),
    (32, 128, "fp16", "rows", "columns", 1, 2),
    (32, 32, "fp32", "rows", "columns", 1, 2),
    (64, 64, "fp8e5", "columns", "rows", 1, 2),
    (32, 64, "int8", "tmem", "columns", 2, 2),
)
def paired_dots(run, n, k, dtype, a_form, b_form, parts, ctas):
    a, b = integers((ctas // 2, 256, k), "float32"), integers((ctas // 2, 2, k, n // 2), "float32", seed=1)
    c = np.zeros((ctas // 2, 256, n), np.float32)
    form = tl.dtype(dtype), a_form, b_form, parts
    run(_product, (ctas,), a, b, c, tl.constexpr((n, k)), *form, ctas_per_cga=(ctas, 1, 1))
    same(c, a @ np.concatenate([b[:, 0], b[:, 1]], axis=-1))


@triton.jit
def _roles(a, b, c, steps):
    """The loads of both CTAs count on the even one's mbarrier, and its dots free the slots of both."""
    a_ring, b_ring = tlx.local_alloc((128, 32), tl.float16, 2), tlx.local_alloc((32, 16), tl.float16, 2)
    loaded, used, summed = tlx.alloc_barriers(2), tlx.alloc_barriers(2), tlx.alloc_barriers(1)
    acc, rank = tlx.local_alloc((128, 32), tl.float32, 1, TMEM), tlx.cluster_cta_rank()
    with tlx.async_tasks():
        with tlx.async_task("default"):
            tlx.barrier_wait(summed, 0)
            tl.store(tile(c + rank * 128 * 32, 128, 32), tlx.local_load(acc))
        with tlx.async_task(num_warps=1):
            for k in range(steps):
                slot, phase = tlx.warp_spec.get_bufidx_phase(k, 2)
                tlx.barrier_wait(used[slot], phase ^ 1)
                tlx.barrier_expect_bytes(loaded[slot], 2 * 2 * 144 * 32, pred=rank == 0)
                tlx.async_descriptor_load(a, a_ring[slot], [rank * 128, k * 32], loaded[slot], two_ctas=True)
                tlx.async_descriptor_load(b, b_ring[slot], [k * 32, rank * 16], loaded[slot], two_ctas=True)
        with tlx.async_task(num_warps=2):
            if rank == 0:
                for k in range(steps):
                    slot, phase = tlx.warp_spec.get_bufidx_phase(k, 2)
                    tlx.barrier_wait(loaded[slot], phase)
                    tlx.async_dot(a_ring[slot], b_ring[slot], acc, k > 0, mBarriers=[used[slot]], two_ctas=True)
                tlx.tcgen05_commit(summed, two_ctas=True)


@case()
def paired_loads(run):
    a, b, c = integers((256, 160)), integers((160, 32), seed=1), np.zeros((256, 32), np.float32)
    run(_roles, (2,), Block(a, (128, 32)), Block(b, (32, 16)), c, 5, ctas_per_cga=(2, 1, 1), seeds=range(3))
    same(c, a.astype(np.float32) @ b)
