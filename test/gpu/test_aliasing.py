"""A kernel that reads what it writes stays right, whether or not its loop is rewritten."""

import pytest
from examples import kernels as k
from examples.kernels import Config

WARPS = pytest.mark.parametrize("warps", [4, 8])
STAGES = pytest.mark.parametrize("stages", [2, 4])


@WARPS
def test_accumulating_into_the_output(check, warps):
    problems = [k.AccumulatingGemm(1040, 2064, depth) for depth in (0, 64, 400)]
    check(problems, Config(128, 128, 64, warps))


@WARPS
@STAGES
def test_output_is_the_input(check, warps, stages):
    problems = [k.InPlaceLayers(m, n, layers) for m, n, layers in ((20000, 128, 4), (272, 112, 3), (16, 32, 2))]
    check(problems, Config(128, 128, 32, warps, stages), rewritten=False)


def test_output_is_the_input_of_a_single_loop(check):
    check([k.InPlaceLayers(20000, 256, 1)], Config(128, 256, 64, warps=8), rewritten=False)


@WARPS
@STAGES
def test_next_tile_reads_the_last_tile(check, warps, stages):
    # With one tile to a layer, the very first load of a tile needs the store just before it.
    problems = [k.ChainedLayers(m, n, 4) for m, n in ((20000, 128), (2064, 400), (272, 64))]
    check(problems, Config(128, 128, 64, warps, stages), rewritten=False)


@WARPS
@pytest.mark.parametrize("stages", [1, 3])
def test_next_trip_reads_the_last_trip(check, warps, stages):
    problems = [k.RecurrentLayers(m, 128, layers) for m, layers in ((20000, 5), (272, 2))]
    check(problems, Config(128, warps=warps, stages=stages), rewritten=False)
