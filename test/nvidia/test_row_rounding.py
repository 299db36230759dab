"""Only the machine code shows which products are fused: the simulator never fuses."""

import numpy as np
import pytest
import triton
import triton.language as tl
from support import row_numerics
from support.harness import is_pipelined, launches


@pytest.mark.spread
def test_each_square_is_fused_with_its_own_sum():
    ptx = row_numerics.check_squares(0)
    assert "fma.rn.f32" in ptx and "mul.f32" not in ptx


@pytest.mark.spread
def test_squares_that_stock_may_unroll_are_left_alone():
    assert not row_numerics.check_squares(6)


@pytest.mark.spread
@pytest.mark.parametrize(
    ("blocks", "welford", "is_safe"),
    [(0, True, True), (32, True, True), (63, True, False), (0, False, True)],
)
def test_what_could_round_differently_takes_fast_numerics(blocks, welford, is_safe):
    """A count that unrolling makes a constant, and a quotient from ahead of the loop that subtracts it."""
    for numerics in "exact", "fast":
        keeps = any("shared memory keeps" in each for each in row_numerics.check_centring(blocks, welford, numerics))
        assert keeps == (is_safe or numerics == "fast")


def test_a_quotient_that_stock_fuses_is_not_rounded():
    """On each release's `ptxas`: if one saw through the rounding, the two binaries would always agree."""
    (reason,) = row_numerics.check_centring(63, False, "exact")
    assert "could fuse a sum with another product" in reason


@triton.jit
def mean_of_products(x, out):
    tile, mean = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for step in range(40):
        block = tl.load(x + step * 4096 + tile)
        mean += (tl.dot(block, block) - mean) / (step + 1)
    tl.store(out + tile, mean)


@pytest.mark.spread
@pytest.mark.parametrize("numerics", ["exact", "fast"])
def test_a_dot_loop_that_divides_by_its_counter(numerics):
    x, options = np.zeros(40 * 4096, np.float16), {"warpweave_schedule": "producer", "warpweave_numerics": numerics}
    with launches(run=False):
        compiled = mean_of_products[(1,)](x, np.zeros(4096, np.float32), warpweave=True, **options)
    assert is_pipelined(compiled) == (numerics == "fast")
