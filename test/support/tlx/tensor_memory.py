"""Tensor memory, and the dots of one CTA that accumulate in it."""

import numpy as np
import triton
import triton.language as tl

from support.tlx.buffers import tile
from support.tlx.cases import Block, case, integers, numbered, same
from warpweave import tlx

TMEM = tl.constexpr(tlx.storage_kind.tmem)


@triton.jit
def _swap_halves(x, y, slot, M: tl.constexpr, N: tl.constexpr):
    ring = tlx.local_alloc((M, N), tlx.dtype_of(x), 3, TMEM)
    tlx.local_store(ring[slot], tl.load(tile(x, M, N)))
    tlx.local_store(ring[1], 0)
    left, right = tlx.subslice(ring[slot], 0, N // 2), tlx.local_slice(ring[slot], [0, N // 2], [M, N // 2])
    tlx.local_store(tlx.subslice(ring[1], N // 2, N // 2), tlx.local_load(left))
    tlx.local_store(tlx.subslice(ring[1], 0, N // 2), tlx.local_load(right))
    tl.store(tile(y, M, N), tlx.local_load(ring[1]))


@case(
    (128, 32, "float32", 4),
    (64, 32, "float16", 8),
    (128, 2, "float32", 8),
    (64, 4, "int32", 4),
    (128, 64, "int8", 16),
    (64, 128, "float32", 4),
)
def slots_and_slices_of_tensor_memory(run, m, n, dtype, warps):
    x, y = numbered((m, n), dtype), np.zeros((m, n), dtype)
    run(_swap_halves, (1,), x, y, 2, m, n, num_warps=warps)
    same(y, np.roll(x, n // 2, axis=1))


@triton.jit
def _overlaid(x, y, slot):
    """The halves of `weights[i]` and all of `sums[i]` lie in `scores[i]`, and `bits` lies over `spare`."""
    pool = tlx.storage_alias_spec(TMEM)
    scores = tlx.local_alloc((128, 16), tl.int32, 2, TMEM, reuse=pool)
    weights = tlx.local_alloc((128, 8), tl.int32, 2, TMEM, reuse=pool)
    sums = tlx.local_alloc((128, 4), tl.int32, 2, TMEM, reuse=pool)
    pool.set_buffer_overlap(
        tlx.reuse_group(scores, tlx.reuse_group(weights, sums, group_type=tlx.reuse_group_type.distinct))
    )
    spare = tlx.local_alloc((128, 16), tl.int32, 1, TMEM)
    bits = tlx.local_alloc((128, 16), tl.float32, 1, TMEM, reuse=spare)
    tlx.local_store(scores[slot], tl.load(tile(x, 128, 16)))
    tlx.local_store(scores[0], 0)
    tlx.local_store(bits, 1.0)
    tlx.local_store(sums[slot], -tlx.local_load(tlx.subslice(weights[slot], 4, 4)))
    tl.store(tile(y, 128, 16), tlx.local_load(scores[slot]) + tlx.local_load(spare))


@case()
def pools_in_tensor_memory(run):
    x, y = numbered((128, 16), "int32"), np.zeros((128, 16), np.int32)
    run(_overlaid, (1,), x, y, 1)
    x[:, 8:12] = -x[:, 4:8]
    same(y, x + np.float32(1).view(np.int32))


@triton.jit
def stage(values, FORM: tl.constexpr):
    """An operand as a dot takes it: in tensor memory, or in shared memory by rows or by columns."""
    if FORM == "columns":
        buffer = tlx.local_alloc((values.shape[1], values.shape[0]), values.dtype, 1)
        tlx.local_store(buffer, values.T)
        operand = tlx.local_trans(buffer)
    else:
        operand = tlx.local_alloc(values.shape, values.dtype, 1, TMEM if FORM == "tmem" else tlx.storage_kind.smem)[0]
        tlx.local_store(operand, values)
    return operand


@triton.jit
def _product(a, b, c, S: tl.constexpr, DTYPE: tl.constexpr, A: tl.constexpr, B: tl.constexpr):
    """The first dot waits for itself, and the second is switched off."""
    left, right = stage(tl.load(tile(a, S[0], S[2])).to(DTYPE), A), stage(tl.load(tile(b, S[2], S[1])).to(DTYPE), B)
    acc, done = (
        tlx.local_alloc((S[0], S[1]), tl.int32 if DTYPE.is_int() else tl.float32, 1, TMEM),
        tlx.alloc_barriers(1),
    )
    tlx.async_dot(left, right, acc, use_acc=False)
    tlx.async_dot(left, right, acc, pred=tl.program_id(0) > 0, force_async=True)
    tlx.async_dot(left, right, acc, force_async=True)
    tlx.tcgen05_commit(done)
    tlx.barrier_wait(done, 0)
    tl.store(tile(c, S[0], S[1]), tlx.local_load(acc))


@case(
    (128, 32, 32, "fp16", "tmem", "rows", 4),
    (64, 64, 32, "bf16", "columns", "columns", 8),
    (64, 16, 16, "fp16", "tmem", "columns", 4),
    (128, 32, 16, "fp32", "rows", "rows", 4),
    (128, 32, 64, "fp8e4nv", "rows", "rows", 4),
    (128, 32, 32, "int8", "rows", "columns", 4),
)
def dots_in_tensor_memory(run, m, n, k, dtype, a_form, b_form, warps):
    a, b, c = integers((m, k), "float32"), integers((k, n), "float32", seed=1), np.zeros((m, n), np.float32)
    run(_product, (1,), a, b, c, tl.constexpr((m, n, k)), tl.dtype(dtype), a_form, b_form, num_warps=warps)
    same(c, 2 * a @ b)


@triton.jit
def _roles(a, b, c, tiles, steps):
    """One accumulator passes between a warp that multiplies and 8 that store, while a third task loads."""
    a_ring, b_ring = tlx.local_alloc((128, 32), tl.float16, 2), tlx.local_alloc((32, 32), tl.float16, 2)
    loaded, used = tlx.alloc_barriers(2), tlx.alloc_barriers(2)
    acc, summed, stored = tlx.local_alloc((128, 32), tl.float32, 1, TMEM), tlx.alloc_barriers(1), tlx.alloc_barriers(1)
    with tlx.async_tasks():
        with tlx.async_task("default"):
            for turn in range(tiles * steps):
                slot, phase = tlx.warp_spec.get_bufidx_phase(turn, 2)
                tlx.barrier_wait(used[slot], phase ^ 1)
                tlx.barrier_expect_bytes(loaded[slot], 2 * 160 * 32)
                tlx.async_descriptor_load(a, a_ring[slot], [turn // steps * 128, turn % steps * 32], loaded[slot])
                tlx.async_descriptor_load(b, b_ring[slot], [turn % steps * 32, 0], loaded[slot])
        with tlx.async_task(num_warps=1):
            for i in range(tiles):
                tlx.barrier_wait(stored, i % 2 ^ 1)
                for k in range(steps):
                    slot, phase = tlx.warp_spec.get_bufidx_phase(i * steps + k, 2)
                    tlx.barrier_wait(loaded[slot], phase)
                    tlx.async_dot(a_ring[slot], b_ring[slot], acc, use_acc=k > 0, mBarriers=[used[slot]])
                tlx.tcgen05_commit(summed)
        with tlx.async_task(num_warps=8):
            for i in range(tiles):
                tlx.barrier_wait(summed, i % 2)
                values = tlx.local_load(acc)
                tlx.barrier_arrive(stored)
                tl.store(tile(c + i * 128 * 32, 128, 32), values)


@case()
def one_accumulator_between_tasks(run):
    a, b, c = integers((384, 96)), integers((96, 32), seed=1), np.zeros((384, 32), np.float32)
    run(_roles, (1,), Block(a, (128, 32)), Block(b, (32, 32)), c, 3, 3, seeds=range(3))
    same(c, a.astype(np.float32) @ b)


@triton.jit
def _beside_tl_dot(a, c):
    kept = tlx.local_alloc((128, 32), tl.float32, 1, TMEM)
    x = tl.load(tile(a, 128, 32))
    tlx.local_store(kept, x.to(tl.float32))
    tl.store(tile(c, 128, 32), tl.dot(x, tl.load(tile(a, 32, 32))) + tlx.local_load(kept))


@case()
def tritons_own_dot_gets_other_columns(run):
    a, c = integers((128, 32)), np.zeros((128, 32), np.float32)
    run(_beside_tl_dot, (1,), a, c)
    same(c, a.astype(np.float32) @ a[:32] + a)
