"""Each kind of fault is found, and its report says where."""

import inspect
import re

import numpy as np
import pytest
import triton
import triton.language as tl
from numpy.testing import assert_array_equal
from support.harness import MINOR, integers, launches, on_ends, wide
from support.simulator import gluon_kernels
from support.simulator.gluon_kernels import PLAIN, SWIZZLED, mbarriers, start_copy, start_tma_store, store, tile, zeros
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

import warpweave
from warpweave import BoundsError, DeadlockError, RaceError, SimulationError
from warpweave._simulator.execution.cta import CTA


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return first + next(at for at, line in enumerate(lines) if text in line)


def test_the_wgmma_race_is_in_stock_triton_before_3_9():
    if MINOR >= 9:
        with launches():
            assert_array_equal(*gluon_kernels.run_refill(fault=True))
        return
    with launches(), pytest.raises(RaceError) as caught:
        gluon_kernels.run_refill(fault=True)
    report = str(caught.value)
    read, write = line_of(gluon_kernels.refill, "warpgroup_mma("), line_of(gluon_kernels.refill, "(step + 2)")
    assert report.startswith("refill, program (0, 0, 0): race on buffer 'tiles' allocated at ")
    reader = re.search(rf"warp (\d) starts a wgmma that reads it at \S*gluon_kernels.py:{read}, iteration 0", report)
    writer = re.search(
        rf"warp (\d) starts an asynchronous copy into it at \S*gluon_kernels.py:{write}, iteration 0", report
    )
    assert int(reader[1]) // 4 != int(writer[1]) // 4
    assert "running = hopper.warpgroup_mma(a," in report


def test_the_same_loop_is_clean_without_the_barrier_under_the_mma():
    with launches():
        assert_array_equal(*gluon_kernels.run_refill(fault=False))


@pytest.mark.parametrize("use_tma", [False, True])
def test_a_producer_and_a_consumer_are_clean_in_any_order(use_tma):
    for seed in range(5):
        with launches(seed=seed):
            assert_array_equal(*gluon_kernels.run_ring(None, use_tma))


@on_ends
@pytest.mark.parametrize(
    ("fault", "use_tma", "errors", "words"),
    [
        ("early release", False, RaceError, "starts a wgmma that reads it|wgmma that writes"),
        ("early release", True, RaceError, "starts a TMA copy into it"),
        ("weak wait", True, RaceError, "no wait has retired|starts a TMA copy into it"),
        ("no proxy fence", False, RaceError, "need a proxy fence"),
        (
            "no wait for the data",
            True,
            (RaceError, DeadlockError),
            "race on buffer 'tiles'|too early|(wrong|missed) phase",
        ),
        (
            "no wait for a free slot",
            False,
            (RaceError, DeadlockError),
            "race on buffer 'tiles'|wrong phase|missed phase",
        ),
        ("wrong parity", True, DeadlockError, r"warps 4-7 wait for parity 0 of mbarrier 0 .* lacks 1 of 1 arrivals"),
        ("too many bytes", True, DeadlockError, r"warps 0-3 wait for .* expects 16384 bytes at .* and has got 8192"),
        ("one trip short", False, DeadlockError, r"(?s)lacks 128 of 128 arrivals.*iteration 6.*4-7 wait for barrier 1"),
    ],
)
def test_a_broken_ring_is_reported_in_any_order(fault, use_tma, errors, words):
    for seed in range(4):
        with launches(seed=seed), pytest.raises(errors, match=words):
            gluon_kernels.run_ring(fault, use_tma)


@gluon.jit
def signal_twice(done, ack, ACKNOWLEDGE: gl.constexpr):
    mbarrier.arrive(done)
    if ACKNOWLEDGE:
        mbarrier.wait(ack, 0)
    mbarrier.arrive(done)


@gluon.jit
def await_twice(done, ack):
    mbarrier.wait(done, 0)
    mbarrier.arrive(ack)
    mbarrier.wait(done, 1)


@on_ends
def test_a_missed_phase_is_found_even_in_an_order_that_does_not_hang():
    @gluon.jit
    def kernel(ACKNOWLEDGE: gl.constexpr):
        ring = mbarriers(2, 1)
        done, ack = ring.index(0), ring.index(1)
        gl.warp_specialize([(await_twice, (done, ack)), (signal_twice, (done, ack, ACKNOWLEDGE))], [4], [40])

    reports = set()
    for seed in range(30):
        with launches(seed=seed):
            kernel[(1,)](True)
            with pytest.raises(DeadlockError) as caught:
                kernel[(1,)](False)
        reports.add(re.search(r": (missed phase|deadlock)", str(caught.value))[1])
    assert reports == {"missed phase", "deadlock"}, "the seeds should reach both orders"


@gluon.jit
def named_barrier(TEXT: gl.constexpr):
    gl.inline_asm_elementwise(TEXT, "=r", [], gl.int32, is_pure=False, pack=1)


@gluon.jit
def hand_over(buffer, x, TEXT: gl.constexpr):
    buffer.store(gl.load(x + tile(16)))
    named_barrier(TEXT)


@gluon.jit
def take_over(buffer, out, TEXT: gl.constexpr):
    named_barrier(TEXT)
    gl.store(out + tile(16), buffer.load(tile(16).type.layout))


@on_ends
@pytest.mark.parametrize(
    ("giver", "taker", "error", "words"),
    [
        ("bar.arrive 9, 256;", "bar.sync 9, 256;", None, ""),
        ("bar.sync 9, 256;", "bar.arrive 9, 256;", SimulationError, "race on buffer|unwritten"),
        (
            "bar.arrive 8, 256;",
            "bar.sync 9, 256;",
            DeadlockError,
            "barrier 9, which needs 8 warps and has only warps 4-7",
        ),
        ("bar.arrive 9, 256;", "brkpt;", SimulationError, "does not know the inline assembly `brkpt`"),
    ],
)
def test_named_barriers(giver, taker, error, words):
    @gluon.jit
    def kernel(x, out, GIVER: gl.constexpr, TAKER: gl.constexpr):
        buffer = gl.allocate_shared_memory(gl.float16, [16, 64], PLAIN)
        gl.warp_specialize([(hand_over, (buffer, x, GIVER)), (take_over, (buffer, out, TAKER))], [4], [40])

    x, out = integers((16, 64)), np.zeros((16, 64), np.float16)
    if error:
        with launches(), pytest.raises(error, match=words):
            kernel[(1,)](x, out, giver, taker)
    else:
        with launches():
            kernel[(1,)](x, out, giver, taker)
        assert_array_equal(out, x)


@on_ends
def test_a_copy_must_be_waited_for():
    @gluon.jit
    def kernel(x, out, PENDING: gl.constexpr):
        buffer = gl.allocate_shared_memory(gl.float16, [64, 64], PLAIN)
        start_copy(buffer, x + tile(64))
        async_copy.commit_group()
        async_copy.wait_group(PENDING)
        gl.store(out + tile(64), buffer.load(tile(64).type.layout))

    x, out = integers((64, 64)), np.zeros((64, 64), np.float16)
    with launches():
        kernel[(1,)](x, out, 0)
        assert_array_equal(out, x)
        with pytest.raises(RaceError, match="takes a wait for the copy"):
            kernel[(1,)](x, out, 1)


def test_a_tma_store_must_be_waited_for_before_its_buffer_is_reused():
    @gluon.jit
    def kernel(x, out, PENDING: gl.constexpr):
        buffer = gl.allocate_shared_memory(gl.float16, [64, 64], SWIZZLED)
        for step in range(3):
            buffer.store(gl.load(x + step * 4096 + tile(64)))
            hopper.fence_async_shared()
            start_tma_store(out, [step * 64, 0], buffer)
            tma.store_wait(PENDING)

    x, out = integers((192, 64)), np.zeros((192, 64), np.float16)
    with launches():
        kernel[(1,)](x, gluon_kernels.describe_swizzled(out, (64, 64)), 0)
        assert_array_equal(out, x)
        with pytest.raises(RaceError, match=r"(?s)TMA store from it .* iteration 0.*writes it .* iteration 1"):
            kernel[(1,)](x, gluon_kernels.describe_swizzled(out, (64, 64)), 1)


def test_a_tma_store_must_be_waited_for_before_the_program_ends():
    @gluon.jit
    def kernel(x, out):
        buffer = gl.allocate_shared_memory(gl.float16, [64, 64], SWIZZLED, gl.load(x + tile(64)))
        hopper.fence_async_shared()
        start_tma_store(out, [0, 0], buffer)

    with launches(), pytest.raises(RaceError, match=r"'buffer' .* the program ends.* without a wait for the TMA store"):
        kernel[(1,)](integers((64, 64)), gluon_kernels.describe_swizzled(integers((64, 64)), (64, 64)))


def test_a_dead_buffer_is_reused_while_a_wgmma_still_reads_it():
    """Only real offsets show this: the source never writes the operand again."""

    @gluon.jit
    def kernel(x, out, WAIT_FIRST: gl.constexpr):
        operand = gl.allocate_shared_memory(gl.float16, [64, 64], SWIZZLED, gl.load(x + tile(64)))
        hopper.fence_async_shared()
        acc = hopper.warpgroup_mma(operand, operand, zeros(64), is_async=True)
        if WAIT_FIRST:
            acc = hopper.warpgroup_mma_wait(0, deps=[acc])
        other = gl.allocate_shared_memory(gl.float32, [64, 64], PLAIN, zeros(64) + 1)
        if not WAIT_FIRST:
            acc = hopper.warpgroup_mma_wait(0, deps=[acc])
        store(out, acc + other.load(acc.type.layout))

    x, out = integers((64, 64)), np.zeros((64, 64), np.float32)
    with launches():
        kernel[(1,)](x, out, True)
        assert_array_equal(out, wide(x) @ wide(x) + 1)
        with pytest.raises(RaceError, match=r"race on buffer 'operand' .* reused for buffer 'other'"):
            kernel[(1,)](x, out, False)


@on_ends
def test_unwritten_shared_memory_is_a_fault_only_where_it_is_used():
    @gluon.jit
    def kernel(x, out, rows):
        buffer = gl.allocate_shared_memory(gl.float16, [32, 64], PLAIN)
        buffer.slice(0, 16).store(gl.load(x + tile(16)))
        gl.store(out + tile(32), buffer.load(tile(32).type.layout) * 2, tile(32) < rows * 64)

    x, out = integers((16, 64)), np.zeros((32, 64), np.float16)
    with launches():
        kernel[(1,)](x, out, 16)
        assert_array_equal(out[:16], 2 * x)
        with pytest.raises(SimulationError, match=r"nothing has written element \[16, 0\] of buffer 'buffer'"):
            kernel[(1,)](x, out, 32)


@on_ends
def test_a_new_buffer_forgets_where_its_garbage_came_from():
    @gluon.jit
    def kernel(out, turns):
        stale = gl.allocate_shared_memory(gl.float16, [32, 64], PLAIN)
        for turn in range(turns):
            fresh = gl.allocate_shared_memory(gl.float16, [32, 64], PLAIN)
            if turn == 0:
                fresh.store(stale.load(tile(32).type.layout))
            else:
                gl.store(out + tile(32), fresh.load(tile(32).type.layout))

    with launches(), pytest.raises(SimulationError, match=r"nothing has written element \[0, 0\] of buffer 'fresh'"):
        kernel[(1,)](np.zeros((32, 64), np.float16), 2)


@on_ends
def test_a_slot_outside_its_ring_and_an_mbarrier_that_was_never_initialised():
    @gluon.jit
    def kernel(slot):
        ring = gl.allocate_shared_memory(gl.int64, [3, 1], mbarrier.MBarrierLayout())
        mbarrier.init(ring.index(0), 1)
        mbarrier.arrive(ring.index(slot))

    with launches():
        kernel[(1,)](0)
        with pytest.raises(SimulationError, match=r"mbarrier 2 in buffer 'ring' .* is not initialised"):
            kernel[(1,)](2)
        with pytest.raises(BoundsError, match="index 3 is outside the 3 slots of buffer 'ring'"):
            kernel[(1,)](3)


@triton.jit(do_not_specialize=["read_at", "write_at"])
def shifted_copy(source, target, read_at, write_at):
    at = tl.arange(0, 16)
    value = tl.load(source + read_at + at)
    tl.store(target + write_at + at, value)


@pytest.mark.parametrize(
    ("read_at", "write_at", "words", "code"),
    [
        (17, 0, r"element 32 is out of bounds of source, which spans elements 0 to 31 \(1 of", "tl.load"),
        (0, -2, r"element -2 is out of bounds of target.*\(2 of", "tl.store"),
        (32, 0, "element 32 is out of bounds of source", "tl.load"),  # all of it lies in `target`
        (0, 2**31 - 16, "out of bounds of target", "tl.store"),
    ],
)
def test_accesses_out_of_bounds(read_at, write_at, words, code):
    memory = np.arange(96, dtype=np.float32)
    with launches(), pytest.raises(BoundsError, match=words) as caught:
        shifted_copy[(1,)](memory[:32], memory[32:64], read_at, write_at)
    assert f"test_sim_faults.py:{line_of(shifted_copy, code)}" in str(caught.value)
    assert_array_equal(memory, np.arange(96))


def test_arguments_that_overlap_share_their_memory():
    memory = np.arange(32, dtype=np.float32)
    with launches():
        for _ in range(2):
            shifted_copy[(1,)](memory, memory[4:], 0, 0)
    assert memory.tolist() == [0, 1, 2, 3] * 2 + list(range(12)) + list(range(20, 32))


def test_a_runaway_kernel_is_stopped():
    @triton.jit
    def kernel(flag):
        while tl.load(flag, volatile=True) == 0:
            pass

    with launches(max_steps=1000), pytest.raises(SimulationError, match=r"(?s)after 1,000 steps.*max_steps.*iteration"):
        kernel[(3,)](np.zeros(1, np.int32))


def test_a_large_grid_that_polls_in_vain_is_stopped_after_the_steps_of_a_few_programs(monkeypatch):
    @triton.jit
    def kernel(lock):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass

    steps, count = [], CTA.count_steps
    monkeypatch.setattr(
        CTA, "count_steps", lambda cta, partition, more: (steps.append(more), count(cta, partition, more))
    )
    with launches(max_steps=5000), pytest.raises(SimulationError, match="after 5,000 steps"):
        kernel[(100,)](np.ones(1, np.int32))
    assert sum(steps) < 5 * 5000


def test_a_failed_assertion():
    @triton.jit
    def kernel(x):
        tl.device_assert(tl.load(x + tl.arange(0, 4)) > 0, 'x must be "positive", é')

    with launches():
        kernel[(1,)](np.int32([1, 2, 3, 4]), debug=True)
        with pytest.raises(SimulationError, match='assertion failed: x must be "positive", é'):
            kernel[(1,)](np.int32([1, 2, 0, 4]), debug=True)


def test_an_unknown_op_is_named(monkeypatch):
    @triton.jit
    def kernel(x):
        tl.store(x, tl.sin(tl.load(x)))

    monkeypatch.delitem(warpweave._simulator.execution.handlers.HANDLERS, "math.sin")
    with launches(), pytest.raises(SimulationError, match=r"does not know the op math.sin \(at \S*test_sim_faults.py"):
        kernel[(1,)](np.zeros(1, np.float32))
