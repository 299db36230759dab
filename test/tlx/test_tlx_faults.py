"""The simulator finds an author's mistakes, at their lines."""

import numpy as np
import pytest
import triton
import triton.language as tl
from support.tlx.buffers import tile
from support.tlx.cases import Block, integers
from support.tlx.clusters import shared_tiles

from warpweave import BoundsError, DeadlockError, RaceError, SimulationError, tlx
from warpweave.tlx.warp_spec import get_bufidx_phase

pytestmark = pytest.mark.on_ends


@triton.jit
def _gemm(a, c, steps, FAULT: tl.constexpr):
    ring, ready, empty = tlx.local_alloc((64, 64), tl.float16, 2), tlx.alloc_barriers(2), tlx.alloc_barriers(2)
    with tlx.async_tasks():
        with tlx.async_task(num_warps=1):
            for k in range(steps):
                slot, phase = get_bufidx_phase(k, 2)
                tlx.barrier_wait(empty[slot], phase if FAULT == "producer's phase" else phase ^ 1)
                tlx.barrier_expect_bytes(ready[slot], 16384 if FAULT == "byte count" else 8192)
                tlx.async_descriptor_load(a, ring[k if FAULT == "slot" else slot], [k * 64, 0], ready[slot])
        with tlx.async_task("default"):
            acc = tl.zeros((64, 64), tl.float32)
            for k in range(steps):
                slot, phase = get_bufidx_phase(k, 2)
                tlx.barrier_wait(ready[slot], 0 if FAULT == "consumer's phase" else phase)
                acc = tlx.async_dot(ring[slot], ring[slot], acc)
                acc = tlx.async_dot_wait(1 if FAULT == "early release" else 0, acc)
                tlx.barrier_arrive(empty[slot])
            tl.store(tile(c, 64, 64), tlx.async_dot_wait(0, acc))


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("producer's phase", DeadlockError, r"warp \d waits for parity 0 of mbarrier 0.*\n.*barrier_wait\(empty"),
        ("byte count", DeadlockError, "expects [0-9]+ bytes at .* and has got [0-9]+"),
        ("consumer's phase", (RaceError, DeadlockError), r"can pass too early|missed phase|async_dot\("),
        ("early release", RaceError, r"(?s)async_dot\(ring.*async_descriptor_load"),
        ("slot", BoundsError, "index 2 is outside the 2 slots"),
    ],
)
def test_a_wrong_ring(fault, error, message, run):
    with pytest.raises(error, match=message):
        run(_gemm, (1,), Block(integers((320, 64)), (64, 64)), np.zeros((64, 64), np.float32), 5, fault)


@triton.jit
def _two_readers(x, COUNT: tl.constexpr):
    slot, read = tlx.local_alloc((128,), tl.float32, 1)[0], tlx.alloc_barriers(1, arrive_count=COUNT)[0]
    tlx.local_store(slot, tl.load(x + tl.arange(0, 128)))
    with tlx.async_tasks():
        with tlx.async_task("default"):
            tlx.barrier_wait(read, 0)
            tlx.local_store(slot, tl.zeros((128,), tl.float32))
        with tlx.async_task(num_warps=1, replicate=2):
            tl.store(x + 128 * (1 + tlx.async_task_replica_id()) + tl.arange(0, 128), tlx.local_load(slot))
            tlx.barrier_arrive(read)


@pytest.mark.parametrize(("count", "words"), [(1, "count of that is 1|takes 1 arrival"), (3, "lacks 1 of 3 arrivals")])
def test_a_wrong_arrival_count_is_named(count, words, run):
    for seed in range(6):
        with pytest.raises((RaceError, DeadlockError), match=words):
            run(_two_readers, (1,), np.zeros(384, np.float32), count, seeds=[seed])


def test_the_right_ring_passes_in_any_order(run):
    a, c = integers((5, 64, 64)).astype(np.float32), np.zeros((64, 64), np.float32)
    run(_gemm, (1,), Block(a.reshape(320, 64).astype(np.float16), (64, 64)), c, 5, "", seeds=range(4))
    np.testing.assert_array_equal(c, (a @ a).sum(0))


@pytest.mark.parametrize("seed", range(3))
def test_a_multicast_that_does_not_wait_for_the_peer(seed, run):
    source, y = Block(integers((7 * 32, 128)), (16, 128)), np.zeros((2, 32, 128), np.float32)
    with pytest.raises((RaceError, DeadlockError), match=r"(?s)(?=.*CTA 0)(?=.*CTA 1).*multicast_targets"):
        run(shared_tiles, (2,), source, y, 7, 2, False, ctas_per_cga=(2, 1, 1), seeds=[seed])


@triton.jit
def _exchange(x, y, FAULT: tl.constexpr):
    inbox, arrived, at = tlx.local_alloc((128,), tl.float32, 1), tlx.alloc_barriers(1), tl.arange(0, 128)
    rank = tlx.cluster_cta_rank()
    if FAULT == "lone barrier":
        if rank == 0:
            tlx.cluster_barrier()
        tlx.barrier_wait(arrived, 0)
    tlx.barrier_expect_bytes(arrived, 512)
    tlx.async_remote_shmem_store(inbox, tl.load(x + at), rank + 1 if FAULT == "rank" else rank ^ 1, arrived)
    if FAULT == "bulk size":
        tlx.async_store(y, inbox, 24 + rank * 0)
    if FAULT == "overrun":
        tlx.async_store(y, inbox, 1024 + rank * 0)
    if FAULT != "no wait" and FAULT != "early exit":
        tlx.barrier_wait(arrived, 0)
    if FAULT != "early exit":
        tl.store(y + at, tlx.local_load(inbox))


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("no wait", SimulationError, r"local_load\(inbox\)"),
        ("early exit", RaceError, r"(?s)CTA \d of the cluster can end.*async_remote_shmem_store"),
        ("rank", BoundsError, "no CTA has rank 2 in a cluster of 2"),
        ("lone barrier", DeadlockError, "for the cluster barrier, which lacks warps 0-3 of CTA 1"),
        ("bulk size", BoundsError, "24 bytes, is not a multiple of 16"),
        ("overrun", BoundsError, "1024 bytes run past the end"),
    ],
)
def test_a_wrong_exchange(fault, error, message, run):
    with pytest.raises(error, match=message):
        run(_exchange, (2,), np.ones(128, np.float32), np.zeros(256, np.float32), fault, ctas_per_cga=(2, 1, 1))


@triton.jit
def _signal_and_go(EXITS_EARLY: tl.constexpr):
    done = tlx.alloc_barriers(1)
    with tlx.async_tasks(no_ending_cluster_sync=EXITS_EARLY):
        with tlx.async_task("default"):
            tlx.barrier_arrive(done, remote_cta_rank=tlx.cluster_cta_rank() ^ 1)
        with tlx.async_task(num_warps=4):
            pass


def test_a_cta_outlives_arrivals_unless_told_not_to(run):
    run(_signal_and_go, (2,), False, ctas_per_cga=(2, 1, 1), seeds=range(3))
    with pytest.raises(RaceError, match=r"(?s)can end, and give up.*arrives on its mbarrier"):
        run(_signal_and_go, (2,), True, ctas_per_cga=(2, 1, 1))
