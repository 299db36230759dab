"""Races in global memory, among the warps of one program."""

import numpy as np
import pytest
import triton
import triton.language as tl
from numpy.testing import assert_array_equal
from support.harness import integers, launches, on_ends
from support.simulator.gluon_kernels import PLAIN, mbarriers, start_copy, tile
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

from warpweave import RaceError


@triton.jit
def read_back(scratch, same, out, SHIFT: tl.constexpr, BARRIER: tl.constexpr):
    at = tl.arange(0, 512)
    tl.store(scratch + at, at)
    if BARRIER:
        tl.debug_barrier()
    tl.store(out + at, tl.load(same + (at + SHIFT) % 512))


@pytest.mark.parametrize(("shift", "barrier"), [(0, False), (128, True)])
def test_a_warp_may_read_back_its_own_stores_and_after_a_barrier_any(shift, barrier):
    scratch, out = np.zeros((2, 512), np.int32)
    with launches():
        read_back[(1,)](scratch, scratch, out, shift, barrier)
    assert_array_equal(out, np.roll(np.arange(512), -shift))


def test_reading_another_warps_store_needs_a_barrier():
    scratch, out = np.zeros((2, 512), np.int32)
    words = (
        r"(?s)element (\d+) of scratch, which is element \1 of same.*writes it.*tl.store\(scratch.*reads it.*tl.load"
    )
    for seed in range(4):
        with launches(seed=seed), pytest.raises(RaceError, match=words):
            read_back[(1,)](scratch, scratch, out, 128, False)


@triton.jit
def twice(x, out, FIRST: tl.constexpr, SECOND: tl.constexpr, SHIFT: tl.constexpr, BARRIER: tl.constexpr):
    at = tl.arange(0, 512)
    if FIRST == "load":
        tl.store(out + at, tl.load(x + at))
    elif FIRST == "store":
        tl.store(x + at, 1)
    else:
        tl.atomic_add(x + at, 1, sem="relaxed")
    if BARRIER:
        tl.debug_barrier()
    if SECOND == "atomic":
        tl.atomic_add(x + (at + SHIFT) % 512, 2, sem="relaxed")
    else:
        tl.store(x + (at + SHIFT) % 512, SECOND)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("store", 2, "writes it.*writes it"),
        ("load", 2, "reads it.*writes it"),
        ("store", "atomic", "writes it.*updates it atomically"),
        ("atomic", 2, "updates it atomically.*writes it"),
    ],
)
def test_a_write_must_follow_another_warps_access(first, second, words):
    with launches():
        twice[(1,)](*np.zeros((2, 512), np.int32), first, second, 128, True)
        with pytest.raises(RaceError, match=f"(?s)of x, in global memory.*{words}"):
            twice[(1,)](*np.zeros((2, 512), np.int32), first, second, 128, False)


@pytest.mark.parametrize(("first", "second", "value"), [("store", 1, 1), ("load", 0, 0), ("atomic", "atomic", 3)])
def test_equal_values_and_two_atomics_need_no_order(first, second, value):
    x, out = np.zeros((2, 512), np.int32)
    with launches():
        twice[(1,)](x, out, first, second, 128, False)
    assert_array_equal(x, value)


def test_warps_that_only_repeat_another_warps_elements_do_not_race():
    @triton.jit
    def kernel(x, steps):
        for _ in range(steps):
            at = x + tl.arange(0, 16)
            tl.store(at, tl.load(at) * 2)

    x = np.ones(16, np.int32)
    with launches():
        kernel[(1,)](x, 5)
    assert_array_equal(x, 32)


@on_ends
def test_a_copy_must_be_over_before_its_source_is_overwritten():
    @gluon.jit
    def kernel(x, WAIT_FIRST: gl.constexpr):
        buffer = gl.allocate_shared_memory(gl.float16, [64, 64], PLAIN)
        start_copy(buffer, x + tile(64))
        async_copy.commit_group()
        if WAIT_FIRST:
            async_copy.wait_group(0)
        gl.store(x + tile(64), 0)
        async_copy.wait_group(0)

    with launches():
        kernel[(1,)](integers((64, 64)), True)
        with pytest.raises(RaceError, match=r"(?s)asynchronous copy from it.*takes a wait for the copy"):
            kernel[(1,)](integers((64, 64)), False)


@gluon.jit
def overwrite(x, done, WAIT: gl.constexpr):
    if WAIT:
        mbarrier.wait(done, 0)
    gl.store(x + tile(16), 0)


@gluon.jit
def save(x, out, done):
    gl.store(out + tile(16), gl.load(x + tile(16)))
    gl.inline_asm_elementwise("bar.sync 9, 128;", "=r", [], gl.int32, is_pure=False, pack=1)
    mbarrier.arrive(done)


@on_ends
def test_partitions_race_in_any_order_unless_an_mbarrier_orders_them():
    @gluon.jit
    def kernel(x, out, WAIT: gl.constexpr):
        done = mbarriers(1, 1).index(0)
        gl.warp_specialize([(overwrite, (x, done, WAIT)), (save, (x, out, done))], [4], [40])

    for seed in range(6):
        x, out = integers((16, 64)), np.zeros((16, 64), np.float16)
        with launches(seed=seed):
            kernel[(1,)](x, out, True)
            assert_array_equal(out, integers((16, 64)))
            with pytest.raises(RaceError, match="of x, in global memory"):
                kernel[(1,)](x, out, False)
