"""Correct kernels without a dot: each must draw no report, and give NumPy's values."""

import math

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from numpy.testing import assert_allclose, assert_array_equal
from support.harness import describe, integers, launches, normal, spread, wide
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.language.extra import libdevice


@pytest.fixture(params=["sm_90", pytest.param("gfx942", marks=spread)])
def device(request):
    with launches(request.param, seed=1) as calls:
        yield request.param
    assert calls


@triton.jit
def tile(ROWS: tl.constexpr, COLS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]


def test_masked_add_on_a_three_dimensional_grid(device):
    @triton.jit
    def kernel(x, y, out, n):
        program = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
        at = program * 64 + tl.arange(0, 64)
        tl.store(out + at, tl.load(x + at, at < n - 5, other=7.0) + tl.load(y + at, at < n), at < n)

    x, y, out = normal(745), normal(750, seed=1), np.zeros(750, np.float32)
    kernel[(2, 3, 2)](x, y, out, 750)
    assert_array_equal(out, np.append(x, [np.float32(7)] * 5) + y)


def test_integer_arithmetic_follows_c(device):
    @triton.jit
    def kernel(x, y, out):
        at = tl.arange(0, 8)
        a, b = tl.load(x + at), tl.load(y + at)
        ua, ub = a.to(tl.uint32), b.to(tl.uint32)
        rows = (a // b, a % b, ua // ub, ua % ub, a >> 3, ua >> 3, a * 1_000_003, tl.umulhi(ua, ub), ua < ub)
        for row in tl.static_range(9):
            tl.store(out + row * 8 + at, rows[row].to(tl.int32))

    a, b = [7, -7, 7, -7, 2**31 - 1, -(2**31), 0, 12345], [2, 2, -2, -2, 3, 5, -1, 12346]
    out = np.zeros((9, 8), np.uint32)
    kernel[(1,)](np.int32(a), np.int32(b), out.view(np.int32))
    for x, y, got in zip(a, b, out.T.tolist(), strict=True):
        ux, uy, quotient = x % 2**32, y % 2**32, math.trunc(x / y)
        want = (quotient, x - quotient * y, ux // uy, ux % uy, x >> 3, ux >> 3, x * 1_000_003, ux * uy >> 32, ux < uy)
        assert got == [value % 2**32 for value in want]


def test_comparisons_and_extrema_with_nan(device):
    @triton.jit
    def kernel(x, y, out):
        at = tl.arange(0, 4)
        a, b = tl.load(x + at), tl.load(y + at)
        spread = tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)
        rows = (a == b, a != b, a < b, a <= b, a > b, a >= b, tl.maximum(a, b), spread, tl.clamp(b, 1.5, 1.75))
        for row in tl.static_range(9):
            tl.store(out + row * 4 + at, rows[row].to(tl.float32))

    a, b, out = np.float32([1, 2, np.nan, 3]), np.float32([2, 2, 1, 1]), np.zeros((9, 4), np.float32)
    kernel[(1,)](a, b, out)
    want = [a == b, a != b, a < b, a <= b, a > b, a >= b, np.fmax(a, b), np.maximum(a, b), b.clip(1.5, 1.75)]
    assert_array_equal(out, want)


@spread
def test_casts_round_and_saturate_as_the_hardware_does():
    @triton.jit
    def kernel(x, nearest, truncated, small, whole):
        at = tl.arange(0, 4)
        value = tl.load(x + at)
        tl.store(nearest + at, value.to(tl.bfloat16))
        tl.store(truncated + at, value.to(tl.float16, fp_downcast_rounding="rtz"))
        tl.store(small + at, value.to(tl.float8e4nv))
        tl.store(whole + at, value.to(tl.int32))

    outputs = [np.zeros(4, dtype) for dtype in (ml_dtypes.bfloat16, np.float16, ml_dtypes.float8_e4m3fn, np.int32)]
    with launches():
        kernel[(1,)](np.float32([1.9999, -1.9999, 1024, 2.0**40]), *outputs)
    assert [wide(output).tolist() for output in outputs] == [
        [2, -2, 1024, 2**40],
        [2 - 2**-10, -2 + 2**-10, 1024, 65504],
        [2, -2, 448, 448],
        [1, -1, 1024, 2**31 - 1],
    ]


def test_mathematics_and_the_device_library(device):
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 32)
        a = tl.load(x + at)
        rows = (tl.exp(a), tl.log(a), tl.rsqrt(a), tl.erf(a), tl.sin(a), libdevice.tanh(a), libdevice.pow(a, a))
        for row in tl.static_range(7):
            tl.store(out + row * 32 + at, rows[row])

    x, out = np.linspace(0.1, 3, 32, dtype=np.float32), np.zeros((7, 32), np.float32)
    kernel[(1,)](x, out)
    assert_allclose(out, [np.exp(x), np.log(x), x**-0.5, list(map(math.erf, x)), np.sin(x), np.tanh(x), x**x], 1e-5)


def test_softmax(device):
    @triton.jit
    def kernel(x, out, n):
        at = tl.arange(0, 1024)
        row = tl.load(x + tl.program_id(0) * n + at, at < n, other=-float("inf"))
        weights = tl.exp(row - tl.max(row))
        tl.store(out + tl.program_id(0) * n + at, weights / tl.sum(weights), at < n)

    x, out = normal((3, 781)), np.zeros((3, 781), np.float32)
    kernel[(3,)](x, out, 781, num_warps=8)
    assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), 1e-5)


@triton.jit
def merge_moments(mean_a, square_a, count_a, mean_b, square_b, count_b):
    step, count = mean_b - mean_a, count_a + count_b
    return mean_a + step * count_b / count, square_a + square_b + step * step * count_a * count_b / count, count


def test_layer_norm_by_a_reduction_of_three_values(device):
    @triton.jit
    def kernel(x, out):
        value = tl.load(x + tile(4, 512))
        mean, square, count = tl.reduce((value, value * 0, value * 0 + 1), 1, merge_moments)
        tl.store(out + tile(4, 512), (value - mean[:, None]) * tl.rsqrt(square / count)[:, None])

    x, out = normal((4, 512)), np.zeros((4, 512), np.float32)
    kernel[(1,)](x, out)
    assert_allclose(out, (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True), atol=1e-5)


def test_argmax_along_both_axes_in_a_loop(device):
    @triton.jit
    def kernel(x, out, steps):
        for step in range(steps):
            value = tl.load(x + step * 4096 + tile(64, 64))
            tl.store(out + step * 64 + tl.arange(0, 64), tl.argmax(value, 0) * 100 + tl.argmin(value, 1))

    x, out = integers((3, 64, 64), "fp32", most=9), np.zeros((3, 64), np.int32)
    kernel[(1,)](x, out, 3)
    assert_array_equal(out, x.argmax(1) * 100 + x.argmin(2))


@triton.jit
def compose(scale_a, shift_a, scale_b, shift_b):
    return scale_a * scale_b, shift_a * scale_b + shift_b


def test_scans_keep_their_order(device):
    @triton.jit
    def kernel(x, y, states, sums):
        at = tl.arange(0, 1024)
        _, state = tl.associative_scan((tl.load(x + at), tl.load(y + at)), 0, compose)
        tl.store(states + at, state)
        tl.store(sums + tile(32, 32), tl.cumsum(tl.load(y + tile(32, 32)), 0, reverse=True))

    x, y = integers(1024, "int32", most=1), integers(1024, "int32", seed=1)
    states, sums, want = np.zeros(1024, np.int32), np.zeros((32, 32), np.int32), [0]
    kernel[(1,)](x, y, states, sums)
    for scale, shift in zip(x, y, strict=True):
        want.append(want[-1] * scale + shift)
    assert_array_equal(states, want[1:])
    assert_array_equal(sums, y.reshape(32, 32)[::-1].cumsum(0)[::-1])


@spread
def test_sort_and_flip(device):
    @triton.jit
    def kernel(x, out):
        tl.store(out + tile(2, 64), tl.flip(tl.sort(tl.load(x + tile(2, 64))), 1))

    x, out = normal((2, 64)), np.zeros((2, 64), np.float32)
    kernel[(1,)](x, out)
    assert_array_equal(out, np.sort(x)[:, ::-1])


@pytest.mark.parametrize("dtype", ["int8", pytest.param("fp32", marks=spread)])
def test_transpose_through_scratch_memory_in_a_loop(device, dtype):
    @triton.jit
    def kernel(x, out, steps):
        for step in range(steps):
            tl.store(out + step * 8192 + tile(128, 64), tl.load(x + step * 8192 + tile(64, 128)).T)

    x = integers((3, 64, 128), dtype, most=100)
    out = np.zeros((3, 128, 64), x.dtype)
    kernel[(1,)](x, out, 3)
    assert_array_equal(out, x.swapaxes(1, 2))


@spread
def test_split_join_reshape_and_permute(device):
    @triton.jit
    def kernel(x, out):
        even, odd = tl.split(tl.load(x + tl.arange(0, 512)).reshape(8, 32, 2))
        tl.store(out + tl.arange(0, 512), tl.join(odd, -even).permute(1, 2, 0).reshape(512))

    x, out = normal((8, 32, 2)), np.zeros((32, 2, 8), np.float32)
    kernel[(1,)](x, out)
    assert_array_equal(out, np.stack([x[..., 1], -x[..., 0]], -1).transpose(1, 2, 0))


def test_gather_and_histogram(device):
    @triton.jit
    def kernel(x, picks, out, counts):
        at = tl.arange(0, 512)
        index = tl.load(picks + at)
        tl.store(out + at, tl.gather(tl.load(x + at), index, 0))
        tl.store(counts + tl.arange(0, 64), tl.histogram(index % 64, 64))

    x, picks = normal(512), np.random.default_rng(0).integers(0, 512, 512, np.int32)
    out, counts = np.zeros(512, np.float32), np.zeros(64, np.int32)
    kernel[(1,)](x, picks, out, counts)
    assert_array_equal(out, x[picks])
    assert_array_equal(counts, np.bincount(picks % 64, minlength=64))


def test_atomics_on_repeated_addresses(device):
    @triton.jit
    def kernel(x, sums, most, counter, tickets):
        at = tl.program_id(0) * 128 + tl.arange(0, 128)
        value = tl.load(x + at)
        tl.atomic_add(sums + at % 5, value, mask=at < 300)
        tl.atomic_max(most + at % 3, value)
        tl.store(tickets + tl.program_id(0), tl.atomic_add(counter, 1))

    x, sums, most = integers(384, "fp32", most=50), np.zeros(5, np.float32), np.full(3, -99, np.float32)
    tickets = np.zeros(3, np.int32)
    kernel[(3,)](x, sums, most, np.zeros(1, np.int32), tickets)
    assert_array_equal(sums, x[:300].reshape(-1, 5).sum(0))
    assert_array_equal(most, x.reshape(-1, 3).max(0))
    assert sorted(tickets) == [0, 1, 2]


def test_programs_that_wait_for_later_programs(device):
    @triton.jit
    def kernel(turn, log):
        mine = tl.num_programs(0) - 1 - tl.program_id(0)
        while tl.atomic_cas(turn, mine, mine) != mine:
            pass
        tl.store(log, tl.load(log) * 10 + tl.program_id(0))
        tl.debug_barrier()
        tl.atomic_xchg(turn, mine + 1)

    log = np.zeros(1, np.int32)
    kernel[(5,)](np.zeros(1, np.int32), log)
    assert log[0] == 43210


@spread
@pytest.mark.skipif(not hasattr(tl, "atomic_poll"), reason="new in Triton 3.9")
def test_polling_for_a_later_program_and_timing_out(device):
    @triton.jit
    def kernel(flags, out):
        me = tl.program_id(0)
        if me < 2:
            tl.atomic_poll(flags + me + 1, 1)
        tl.store(out + me, tl.load(out + me + 1) + 1 + 10 * tl.atomic_poll(flags + 3, 1, timeout_ns=100))
        tl.atomic_xchg(flags + me, 1)

    out = np.zeros(4, np.int32)
    kernel[(3,)](np.zeros(4, np.int32), out)
    assert out.tolist() == [3, 2, 1, 0]


@pytest.mark.skipif(not hasattr(gl, "inline_asm"), reason="new in Triton 3.9")
def test_atomics_in_shared_memory_and_gluons_inline_assembly():
    @gluon.jit
    def kernel(x, out, size):
        layout: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
        at, bins = gl.arange(0, 256, layout), gl.arange(0, 8, layout)
        counts = gl.allocate_shared_memory(gl.int32, [8], gl.SwizzledSharedLayout(1, 1, 1, [0]), bins * 0)
        limit = gl.inline_asm("sub.s32 $0, $1, 6;", "=r,r", (size,), gl.int32)
        counts.atomic_scatter_add(at, gl.load(x + at), 0, at < limit)
        gl.store(out + bins, counts.load(layout))

    x, out = integers(256, "int32", most=3) + 3, np.zeros(8, np.int32)
    with launches():
        kernel[(1,)](x, out, 206)
    assert_array_equal(out, np.bincount(x[:200], np.arange(200), 8))


def test_while_loop_branches_and_early_return(device):
    @triton.jit
    def kernel(out):
        n = tl.program_id(0)
        if n == 0:
            return
        steps = 0
        while n != 1:
            if n % 2 == 0:
                n = n // 2
            else:
                n = 3 * n + 1
            steps += 1
        tl.store(out + tl.program_id(0), steps)

    out = np.full(8, -1, np.int32)
    kernel[(8,)](out)
    assert out.tolist() == [-1, 0, 1, 7, 2, 5, 8, 16]


@triton.jit(noinline=True)
def sum_row(x, row):
    return tl.sum(tl.load(x + row * 512 + tl.arange(0, 512)))


def test_a_function_that_is_not_inlined_has_its_own_scratch(device):
    @triton.jit
    def kernel(x, out):
        tl.store(out, sum_row(x, 0) * tl.max(tl.load(x + tl.arange(0, 512))) + sum_row(x, 1))

    x, out = integers((2, 512), "fp32"), np.zeros(1, np.float32)
    kernel[(1,)](x, out)
    assert out[0] == x[0].sum() * x[0].max() + x[1].sum()


@spread
def test_philox_gives_its_published_vector(device):
    @triton.jit
    def kernel(out, seed):
        words = tl.randint4x(seed, tl.zeros((1,), tl.int32))
        for at in tl.static_range(4):
            tl.store(out + at + tl.arange(0, 1), words[at])

    out = np.zeros(4, np.uint32)
    kernel[(1,)](out, 0)
    assert out.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@spread
def test_tuples_booleans_and_a_table_of_addresses(device):
    @triton.jit
    def kernel(table, pair, keep, out, unused):
        at = tl.arange(0, 16)
        first = tl.load(table).to(tl.pointer_type(tl.float32))
        tl.store(out + at, tl.where(tl.load(keep + at), tl.load(first + at), tl.load(pair[0] + at) * pair[1]))

    x, y, keep, out = normal(16), normal(16, seed=1), normal(16, seed=2) > 0, np.zeros(16, np.float32)
    kernel[(1,)](np.int64([x.ctypes.data]), (y, 2.0), keep, out, x)
    assert_array_equal(out, np.where(keep, x, 2 * y))


def test_an_integer_keeps_all_its_bits_as_a_pointer():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 4)
        pointers = tl.where(at < 3, tl.load(x + at).to(tl.pointer_type(tl.int64)), out + at)
        tl.store(out + at, pointers.to(tl.int64))

    x, out = np.int64([-5, 1 << 48 | 7, 0x7ABC << 48, 0]), np.zeros(4, np.int64)
    with launches():
        kernel[(1,)](x, out)
    assert_array_equal(out, [*x[:3], out.ctypes.data + 24])


@triton.jit
def fold(x):
    if x < 0:
        return -2 * x
    return x + 1


@spread
def test_map_elementwise_with_a_branch():
    @triton.jit
    def kernel(x):
        tl.store(x + tl.arange(0, 4), tl.map_elementwise(fold, tl.load(x + tl.arange(0, 4))))

    x = np.int32([-3, 0, 5, -1])
    with launches():
        kernel[(1,)](x)
    assert x.tolist() == [6, 1, 6, 2]


def test_descriptors_pad_loads_and_clip_stores(device):
    @triton.jit
    def kernel(source, target):
        corner = (tl.program_id(0), tl.program_id(1) * 32, 0)
        target.store(corner, source.load(corner) + 1)

    x, out = integers((2, 40, 24)), np.zeros((2, 50, 32), np.float16)
    kernel[(2, 2)](describe(x, (1, 32, 32)), describe(out, (1, 32, 32)))
    assert_array_equal(out, np.pad(x, ((0, 0), (0, 10), (0, 8))) + 1)


def test_a_descriptor_made_in_the_kernel_adds_to_memory(device):
    @triton.jit
    def kernel(x, out, rows):
        source = tl.make_tensor_descriptor(x, [rows, 256], [256, 1], [16, 256])
        target = tl.make_tensor_descriptor(out, [16, 256], [256, 1], [16, 256])
        for row in tl.range(0, rows, 16, num_stages=3):
            target.atomic_add([0, 0], source.load([row, 0]))

    x, out = integers((80, 256), "fp32"), np.zeros((16, 256), np.float32)
    kernel[(1,)](x, out, 80)
    assert_array_equal(out, x.reshape(5, 16, 256).sum(0))


@pytest.mark.parametrize("steps", [0, 2, 5])
def test_pipelined_indirect_loads(device, steps):
    @triton.jit(do_not_specialize=["steps"])
    def kernel(x, rows, out, steps):
        total = tl.zeros((4, 256), tl.float32)
        for step in tl.range(steps, num_stages=4):
            row = tl.load(rows + step * 4 + tl.arange(0, 4))
            total += tl.load(x + row[:, None] * 256 + tl.arange(0, 256)[None, :])
        tl.store(out + tile(4, 256), total)

    x, rows = integers((9, 256), "fp32"), np.random.default_rng(0).integers(0, 9, (steps, 4), np.int32)
    out = np.ones((4, 256), np.float32)
    kernel[(1,)](x, rows, out, steps)
    assert_array_equal(out, x[rows].sum(0))
