"""Gluon kernels for sm_100 that are right as they stand, and that a `FAULT` breaks in one known way."""

import numpy as np
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier

from support.harness import integers, wide
from support.simulator.gluon_kernels import SWIZZLED, mbarriers, tile

ROW_PER_THREAD = gl.constexpr(gl.BlockedLayout([1, 64], [32, 1], [4, 1], [0, 1]))
SUMS = gl.constexpr(blackwell.TensorMemoryLayout((128, 64), 1))


@gluon.jit
def _operands(a_ptr, b_ptr):
    a = gl.allocate_shared_memory(gl.float16, [128, 64], SWIZZLED, gl.load(a_ptr + tile(128)))
    b = gl.allocate_shared_memory(gl.float16, [64, 64], SWIZZLED, gl.load(b_ptr + tile(64)))
    fence_async_shared()
    return a, b, blackwell.allocate_tensor_memory(gl.float32, [128, 64], SUMS)


@gluon.jit
def _write(c_ptr, values):
    rows, columns = (
        gl.arange(0, 128, gl.SliceLayout(1, ROW_PER_THREAD)),
        gl.arange(0, 64, gl.SliceLayout(0, ROW_PER_THREAD)),
    )
    gl.store(c_ptr + rows[:, None] * 64 + columns[None, :], values)


@gluon.jit
def product(a_ptr, b_ptr, c_ptr, turns, FAULT: gl.constexpr):
    """Writes `turns * a @ b`."""
    a, b, acc = _operands(a_ptr, b_ptr)
    done = mbarriers(1, 1).index(0)
    for turn in range(turns):
        blackwell.tcgen05_mma(a, b, acc, use_acc=(turn > 0) | (FAULT == "no first value"))
    if FAULT == "refill":
        b.store(gl.load(b_ptr + tile(64)))
    if FAULT != "no commit":
        blackwell.tcgen05_commit(done)
    if FAULT == "a dot after the commit":
        blackwell.tcgen05_mma(a, b, acc)
    if FAULT != "no wait":
        mbarrier.wait(done, 0)
    _write(c_ptr, acc.load(ROW_PER_THREAD))
    mbarrier.invalidate(done)
    b._keep_alive()
    a._keep_alive()


@gluon.jit
def _multiply(a, b, acc, summed, drained, turns):
    for turn in range(turns):
        mbarrier.wait(drained, turn & 1 ^ 1)
        blackwell.tcgen05_mma(a, b, acc, use_acc=False)
        blackwell.tcgen05_commit(summed)


@gluon.jit
def _drain(c_ptr, acc, summed, drained, turns):
    total = gl.zeros([128, 64], gl.float32, ROW_PER_THREAD)
    for turn in range(turns):
        mbarrier.wait(summed, turn & 1)
        total += acc.load(ROW_PER_THREAD)
        mbarrier.arrive(drained)
    _write(c_ptr, total)


@gluon.jit
def one_accumulator(a_ptr, b_ptr, c_ptr, turns, FAULT: gl.constexpr):
    """The same, by two groups of four warps that hand one accumulator back and forth."""
    a, b, acc = _operands(a_ptr, b_ptr)
    summed, drained = mbarriers(1, 1).index(0), mbarriers(1, 1).index(0)
    gl.warp_specialize(
        [(_drain, (c_ptr, acc, summed, drained, turns)), (_multiply, (a, b, acc, summed, drained, turns))], [4], [48]
    )


def run(kernel, fault="", turns=4, **options):
    a, b, c = integers((128, 64), seed=1), integers((64, 64), seed=2), np.zeros((128, 64), np.float32)
    compiled = kernel[(1,)](a, b, c, turns, fault, **options)
    np.testing.assert_array_equal(c, turns * wide(a) @ wide(b))
    return compiled
