"""What launches of the example GEMM get, where TMA or a merger would lose."""

import pytest
from bench.hopper.precompile import launched
from examples.kernels import Config, Gemm

from warpweave._compiler.schedules import chosen_in

pytestmark = pytest.mark.spread


def parts(problem, *config):
    return chosen_in(launched(problem, Config(*config), "warpweave").metadata).split("+")


@pytest.mark.parametrize(("rows", "is_merged"), [(4096, True), (4099, False)])
def test_programs_merge_only_if_every_pair_shares_a_tile(rows, is_merged):
    found = parts(Gemm(rows, 4096, 4096), 128, 128, 64, 4, 3)
    assert ("merge-256-rows" in found, "tma" in found) == (is_merged, is_merged)


@pytest.mark.parametrize(("layout", "has_tma"), [("nt", True), ("nn", False)])
def test_an_operand_that_registers_transpose_keeps_its_pointers(layout, has_tma):
    assert ("tma" in parts(Gemm(4096, 4096, 4096, "tf32", layout), 128, 256, 32, 8, 3)) == has_tma


def test_a_launch_that_leaves_sms_idle_keeps_its_pointers():
    assert "tma" not in parts(Gemm(1024, 1024, 32768), 128, 128, 64, 8, 4)
