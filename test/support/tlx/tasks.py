"""Tasks, and the barriers between them."""

import numpy as np
import triton
import triton.language as tl

from support.tlx.buffers import tile
from support.tlx.cases import Block, case, integers, numbered, same
from warpweave import tlx
from warpweave.tlx.warp_spec import get_bufidx_phase


@triton.jit
def _row_sums(x, y, rows):
    """A function that a task calls is traced for each replica."""
    replica: tl.constexpr = tlx.async_task_replica_id()
    tl.store(y + replica * 32 + rows, tl.sum(tl.load(tile(x, 32, 64)), 1) + replica)


@triton.jit
def _many_sizes(x, y, WITH_LARGE: tl.constexpr):
    rows = tl.arange(0, 32)
    with tlx.async_tasks():
        with tlx.async_task(num_warps=1, replicate=3):
            _row_sums(x, y, rows)
        with tlx.async_task("default"):
            _row_sums(x, y + 96, rows)
        if WITH_LARGE:
            with tlx.async_task(num_warps=8):
                _row_sums(x, y + 128, rows)
    with tlx.async_tasks():
        with tlx.async_task("default"):
            pass
        with tlx.async_task(num_warps=2):
            tl.store(y + 160 + rows, tl.load(y + 64 + rows) + tl.load(y + 96 + rows))


@case((True,), (False,))
def tasks_have_their_own_warp_counts(run, with_large):
    x, y = integers((32, 64), "float32"), np.zeros((6, 32), np.float32)
    compiled = run(_many_sizes, (1,), x, y, with_large)
    sums = x.sum(1)
    same(y, [sums, sums + 1, sums + 2, sums, sums * with_large, 2 * sums + 2])
    assert compiled.metadata.num_warps == (16 if with_large else 8)


@triton.jit
def _ring(x, y, turns, SLOTS: tl.constexpr, PER_THREAD: tl.constexpr):
    """Two consumers of different sizes read each slot."""
    ring = tlx.local_alloc((16, 64), tl.float32, SLOTS)
    if PER_THREAD:
        ready, empty = tlx.alloc_warp_barrier(SLOTS, num_warps=2), tlx.alloc_warp_barrier(SLOTS, 4, num_arrivals=3)
    else:
        ready, empty = tlx.alloc_barriers(SLOTS), tlx.alloc_barriers(SLOTS, arrive_count=2)
    with tlx.async_tasks():
        with tlx.async_task("default"):
            _consume(ring, ready, empty, y, turns, SLOTS)
        with tlx.async_task(num_warps=8, registers=64):
            _consume(ring, ready, empty, y + 1024, turns, SLOTS)
        with tlx.async_task(num_warps=2, num_regs=56):
            for turn in range(turns):
                slot, phase = get_bufidx_phase(turn, SLOTS)
                tlx.barrier_wait(empty[slot], phase ^ 1)
                tlx.local_store(ring[slot], tl.load(tile(x + turn * 1024, 16, 64)))
                tlx.barrier_arrive(ready[slot])


@triton.jit
def _consume(ring, ready, empty, y, turns, SLOTS: tl.constexpr):
    total = tl.zeros((16, 64), tl.float32)
    for turn in range(turns):
        slot, phase = get_bufidx_phase(turn, SLOTS)
        tlx.barrier_wait(ready[slot], phase)
        total = 2 * total + tlx.local_load(ring[slot])
        tlx.barrier_arrive(empty[slot])
    tl.store(tile(y, 16, 64), total)


@case((1, False), (3, False), (2, True))
def a_ring_feeds_two_consumers(run, slots, per_thread):
    x, y = integers((7, 16, 64), "float32"), np.zeros((2, 16, 64), np.float32)
    run(_ring, (1,), x, y, 7, slots, per_thread)
    same(y, [np.tensordot(2.0 ** np.arange(7)[::-1], x, 1)] * 2)


@triton.jit
def _take_turns(y, turns):
    value = tlx.local_alloc((128,), tl.int32, 1)
    tlx.local_store(value, tl.arange(0, 128))
    with tlx.async_tasks(), tlx.async_task("default", replicate=2):
        me: tl.constexpr = tlx.async_task_replica_id()
        if me == 1:
            tlx.named_barrier_arrive(9, 256)
        for turn in range(turns):
            tlx.named_barrier_wait(9 + me, 256)
            tlx.local_store(value, tlx.local_load(value) * 2 + me)
            if me == 0 or turn + 1 < turns:
                tlx.named_barrier_arrive(10 - me, 256)
    tl.store(y + tl.arange(0, 128), tlx.local_load(value))


@case()
def named_barriers_order_turns(run):
    y = np.zeros(128, np.int32)
    run(_take_turns, (1,), y, 3)
    same(y, np.arange(128) * 64 + 0b010101)


@triton.jit
def _alone(x, y, limit):
    if tl.program_id(0) >= limit:
        return
    with tlx.async_tasks(), tlx.async_task("default"):
        start = tlx.clock64()
        for turn in range(2):
            buffer, loaded = tlx.local_alloc((64,), tl.float32, 1), tlx.alloc_barriers(1)
            tlx.barrier_expect_bytes(loaded, 256)
            tlx.async_load(x + turn * 64, buffer, bulk=True, barrier=loaded)
            tlx.barrier_wait(loaded, 0)
            tl.store(y + tl.program_id(0) * 128 + turn * 64 + tl.arange(0, 64), tlx.local_load(buffer))
        tlx.fence("gpu")
        tl.store(y + 256, (tlx.clock64() > start) + tlx.thread_id(1) + tlx.cluster_size_1d())


@case()
def a_lone_task_renews_its_barrier(run):
    x, y = numbered((128,)), np.zeros(257, np.float32)
    assert run(_alone, (2,), x, y, 1).metadata.num_warps == 4
    same(y, [*x, *np.zeros(128), 2])


@triton.jit
def _tasks_in_a_loop(y, turns):
    value, total = tlx.local_alloc((64,), tl.int32, 1), tl.zeros((64,), tl.int32)
    for turn in range(turns):
        with tlx.async_tasks():
            with tlx.async_task("default"):
                tl.atomic_add(y + 64, 1)
            with tlx.async_task(num_warps=2, registers=40):
                tlx.local_store(value, tl.arange(0, 64) + turn)
        total += tlx.local_load(value)
    tl.store(y + tl.arange(0, 64), total)


@case()
def tasks_start_anew_in_each_turn(run):
    y = np.zeros(65, np.int32)
    run(_tasks_in_a_loop, (1,), y, 3)
    same(y, [*(3 * np.arange(64) + 3), 3])


@triton.jit
def _plain_triton_in_tasks(a, b, products, sums):
    with tlx.async_tasks():
        with tlx.async_task("default"):
            tl.store(tile(sums, 64, 64), tl.cumsum(b.load([0, 0]).to(tl.float32), 1))
        with tlx.async_task(num_warps=8):
            tl.store(tile(products, 128, 64), tl.dot(tl.load(tile(a, 128, 64)), b.load([0, 0]).T))


@case()
def tasks_hold_plain_triton(run):
    a, b = integers((128, 64)), integers((64, 64), seed=1)
    products, sums = np.zeros((128, 64), np.float32), np.zeros((64, 64), np.float32)
    run(_plain_triton_in_tasks, (1,), a, Block(b, (64, 64)), products, sums)
    same(products, a.astype(np.float32) @ b.T.astype(np.float32))
    same(sums, b.cumsum(1))
