"""Gluon kernels that are right as they stand, and that a `FAULT` breaks in one known way."""

import numpy as np
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from support.harness import describe, integers, wide

# Triton 3.8 renamed these.
start_copy = getattr(async_copy, "async_load", None) or async_copy.async_copy_global_to_shared
start_tma_load = getattr(tma, "async_load", None) or tma.async_copy_global_to_shared
start_tma_store = getattr(tma, "async_store", None) or tma.async_copy_shared_to_global

SWIZZLED = gl.constexpr(gl.NVMMASharedLayout(128, 16, rank=2))
PLAIN = gl.constexpr(gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))


@gluon.jit
def tile(ROWS: gl.constexpr, COLS: gl.constexpr = 64):
    layout: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [gl.num_warps(), 1], [1, 0])
    rows, cols = gl.arange(0, ROWS, gl.SliceLayout(1, layout)), gl.arange(0, COLS, gl.SliceLayout(0, layout))
    return rows[:, None] * COLS + cols[None, :]


@gluon.jit
def zeros(ROWS: gl.constexpr, COLS: gl.constexpr = 64):
    return gl.zeros([ROWS, COLS], gl.float32, gl.NVMMADistributedLayout([3, 0], [gl.num_warps(), 1], [16, COLS, 16]))


@gluon.jit
def store(pointer, value):
    at = tile(value.shape[0], value.shape[1])
    gl.store(pointer + at, gl.convert_layout(value, at.type.layout))


@gluon.jit
def mbarriers(COUNT: gl.constexpr, ARRIVALS: gl.constexpr):
    ring = gl.allocate_shared_memory(gl.int64, [COUNT, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(COUNT):
        mbarrier.init(ring.index(slot), ARRIVALS)
    return ring


@gluon.jit
def refill(a_ptr, b_ptr, c_ptr, steps, FAULT: gl.constexpr):
    """Sums `a @ b[step]` through two buffers. With `FAULT`, a barrier falls between the MMA and its wait."""
    a = gl.allocate_shared_memory(gl.bfloat16, [128, 64], SWIZZLED, gl.load(a_ptr + tile(128)))
    tiles = gl.allocate_shared_memory(gl.bfloat16, [2, 64, 64], SWIZZLED)
    for slot in gl.static_range(2):
        start_copy(tiles.index(slot), b_ptr + slot * 4096 + tile(64))
        async_copy.commit_group()
    async_copy.wait_group(0)
    acc = zeros(128)
    for step in range(steps):
        if not FAULT:
            async_copy.wait_group(1)
        hopper.fence_async_shared()
        running = hopper.warpgroup_mma(a, tiles.index(step % 2), acc, is_async=True)
        if FAULT:
            async_copy.wait_group(0)
        acc = hopper.warpgroup_mma_wait(0, deps=[running])
        start_copy(tiles.index(step % 2), b_ptr + (step + 2) % steps * 4096 + tile(64))
        async_copy.commit_group()
    async_copy.wait_group(0)
    store(c_ptr, acc)


def run_refill(fault, **options):
    a, b, c = integers((128, 64), "bf16"), integers((5, 64, 64), "bf16", seed=1), np.zeros((128, 64), np.float32)
    refill[(1,)](a, b, c, 5, fault, num_warps=8, **options)
    return c, wide(a) @ wide(b).sum(0)


@gluon.jit
def produce(b, steps, tiles, full, empty, FAULT: gl.constexpr, TMA: gl.constexpr):
    if FAULT == "one trip short":
        steps -= 1
    for step in range(steps):
        slot = step % 2
        if FAULT == "wrong parity":
            mbarrier.wait(empty.index(slot), step // 2 & 1)
        elif FAULT != "no wait for a free slot":
            mbarrier.wait(empty.index(slot), step // 2 & 1 ^ 1)
        if TMA:
            mbarrier.expect(full.index(slot), 16384 if FAULT == "too many bytes" else 8192)
            start_tma_load(b, [step * 64, 0], full.index(slot), tiles.index(slot))
        else:
            start_copy(tiles.index(slot), b + step * 4096 + tile(64))
            async_copy.mbarrier_arrive(full.index(slot), increment_count=False)


@gluon.jit
def consume(a, steps, tiles, full, empty, FAULT: gl.constexpr, TMA: gl.constexpr):
    acc = zeros(a.shape[0])
    for step in range(steps):
        slot = step % 2
        if FAULT != "no wait for the data":
            mbarrier.wait(full.index(slot), step // 2 & 1)
        if not TMA and FAULT != "no proxy fence":
            hopper.fence_async_shared()
        running = hopper.warpgroup_mma(a, tiles.index(slot), acc, is_async=True)
        if FAULT == "early release":
            mbarrier.arrive(empty.index(slot))
        acc = hopper.warpgroup_mma_wait(1 if FAULT == "weak wait" else 0, deps=[running])
        if FAULT != "early release":
            mbarrier.arrive(empty.index(slot))
    return (acc,)


@gluon.jit
def ring(a_ptr, b, c_ptr, steps, FAULT: gl.constexpr, TMA: gl.constexpr):
    """Sums `a @ b[step]`, with a producer that fills two slots."""
    a = gl.allocate_shared_memory(gl.float16, [64, 64], SWIZZLED, gl.load(a_ptr + tile(64)))
    hopper.fence_async_shared()
    tiles = gl.allocate_shared_memory(gl.float16, [2, 64, 64], SWIZZLED)
    full, empty = mbarriers(2, 1 if TMA else 128), mbarriers(2, 1)
    (acc,) = gl.warp_specialize(
        [(consume, (a, steps, tiles, full, empty, FAULT, TMA)), (produce, (b, steps, tiles, full, empty, FAULT, TMA))],
        [4],
        [40],
    )
    store(c_ptr, acc)


def describe_swizzled(array, block):
    plain = describe(array, block)
    return TensorDescriptor(plain.base, plain.shape, plain.strides, plain.block_shape, SWIZZLED.value)


def run_ring(fault, use_tma, steps=7, **options):
    a, b, c = integers((64, 64)), integers((steps * 64, 64), seed=1), np.zeros((64, 64), np.float32)
    ring[(1,)](a, describe_swizzled(b, (64, 64)) if use_tma else b, c, steps, fault, use_tma, **options)
    return c, wide(a) @ wide(b).reshape(steps, 64, 64).sum(0)
