"""Only the machine code shows which products are fused: the simulator never fuses."""

import pytest
from support import row_numerics


@pytest.mark.spread
def test_each_square_is_fused_with_its_own_sum():
    ptx = row_numerics.check_squares(0)
    assert "fma.rn.f32" in ptx and "mul.f32" not in ptx


@pytest.mark.spread
def test_squares_that_stock_may_unroll_are_left_alone():
    assert not row_numerics.check_squares(6)
