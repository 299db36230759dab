"""Reductions whose bits are easy to change, as Inductor and Triton's tutorial write them."""

import itertools

import numpy as np
import triton
import triton.language as tl
from triton.language.extra import libdevice

import warpweave
from support.harness import launches, normal, wide

SHARED = "one exponential serves for two, as the other is of 0"
_ODD = np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, 3e38, -3e38, -100.0, 1.5


@triton.jit
def sum_exps(x, out, n, scale, SCALED: tl.constexpr):
    lanes = tl.arange(0, 1024)
    most, total = tl.full((1024,), -float("inf"), tl.float32), tl.zeros((1024,), tl.float32)
    for start in range(0, n, 1024):
        values = tl.load(x + start + lanes)
        if SCALED:
            values *= scale
        higher = tl.where((most > values) | (most != most), most, values)
        is_empty = higher == -float("inf")
        shrink = tl.where(is_empty, 1.0, libdevice.exp(most - higher))
        total, most = total * shrink + tl.where(is_empty, 1.0, libdevice.exp(values - higher)), higher
    tl.store(out + lanes, total)


@triton.jit
def centre(x, out, n, BLOCKS: tl.constexpr, WELFORD: tl.constexpr):
    """With `BLOCKS`, the trip count is a constant."""
    length = BLOCKS * 512 if BLOCKS else n
    lanes = tl.program_id(0) * length + tl.arange(0, 512)
    mean, count = tl.zeros((512,), tl.float32), tl.zeros((512,), tl.float32)
    for start in range(0, length, 512):
        count += 1
        values = tl.load(x + start + lanes)
        mean += (values - mean) / count if WELFORD else values
    middle = mean if WELFORD else tl.sum(mean) / length
    for start in range(0, length, 512):
        tl.store(out + start + lanes, tl.load(x + start + lanes) - middle)


@triton.jit
def sum_squares(x, out, n, BLOCKS: tl.constexpr):
    """Each sum has one product, until LLVM drops the 0 from the first."""
    length = BLOCKS * 512 if BLOCKS else n
    lanes, total = tl.arange(0, 512), tl.zeros((512,), tl.float32)
    for start in range(0, length, 512):
        values = tl.load(x + start + lanes)
        total += values * values
    for start in range(0, length, 512):
        tl.store(out + start + lanes, tl.load(x + start + lanes) + total)


def _reasons(compiled):
    return [each.reason for each in warpweave.report(compiled)]


def check_sum_of_exps(scaled, schedule="default", running=launches):
    """Each lane meets three odd values in another order, or ordinary ones. Returns the report's reasons."""
    odd = np.array([*itertools.product(_ODD, repeat=3), *[(1, 2, 3)] * 24], np.float32).T.copy()
    for x in odd, 8 * normal((9, 1024), "fp32"):
        want, got = np.zeros(1024, np.float32), np.zeros(1024, np.float32)
        with running(), warpweave.enabled(strict=True):
            sum_exps[(1,)](x, want, x.size, 0.7, scaled, warpweave=False)
            compiled = sum_exps[(1,)](x, got, x.size, 0.7, scaled, warpweave_schedule=schedule)
        np.testing.assert_array_equal(got, want)
    return _reasons(compiled)


def check_centring(blocks, welford, numerics, running=launches):
    """Stock's bits, or with `fast` its error. Returns the report's reasons."""
    x = 3 + normal((2, blocks or 63, 512), "fp32")
    want, got, sizes = np.zeros_like(x), np.zeros_like(x), (x[0].size, blocks, welford)
    with running(), warpweave.enabled(strict=True, numerics=numerics):
        centre[(2,)](x, want, *sizes, warpweave=False)
        compiled = centre[(2,)](x, got, *sizes, warpweave_schedule="keep-48-kib+batch-4-loads")
    right = wide(x) - wide(x).mean(1 if welford else (1, 2), keepdims=True)
    assert np.linalg.norm(got - right) <= 1.1 * np.linalg.norm(want - right) < 1e-5 * np.linalg.norm(right)
    assert numerics == "fast" or np.array_equal(got, want)
    return _reasons(compiled)


def check_squares(blocks, running=launches):
    """The row's kept part is one batch, and so no loop. Returns the PTX, if the row is kept."""
    x = normal((blocks or 6, 512), "fp32")
    want, got = np.zeros_like(x), np.zeros_like(x)
    with running(), warpweave.enabled(strict=True):
        sum_squares[(1,)](x, want, x.size, blocks, warpweave=False)
        compiled = sum_squares[(1,)](x, got, x.size, blocks, warpweave_schedule="apart+keep-8-kib+batch-4-loads")
    np.testing.assert_array_equal(got, want)
    return compiled.asm["ptx"] * any("shared memory keeps" in reason for reason in _reasons(compiled))
