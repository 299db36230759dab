"""Split loops, merged programs and `fast` numerics. Only a GPU shows fusion, its own `exp2` and its MMAs' rounding."""

import functools

import pytest
from support import numerics, recurrence
from support.generator import groups, masks
from support.gpu.arrays import on_gpu

MERGED = "merge-128-rows+planned+split-loops+producer"
WIDENED = "merge-64-rows+planned+split-loops+take-128-keys+producer"


@pytest.fixture
def call(gpu_worker):
    return lambda function, *args: gpu_worker.call(functools.partial(function, running=on_gpu), *args)


@pytest.mark.parametrize("schedule", ["split-loops", "split-loops+producer"])
@pytest.mark.parametrize("height", [16, 64])
def test_split_loops_keep_stocks_bits(call, schedule, height):
    assert "a main loop runs the iterations that need no mask" in call(
        numerics.check_bits, schedule, height, "unscaled values"
    )


@pytest.mark.parametrize("schedule", ["default", MERGED, WIDENED])
@pytest.mark.parametrize("form", ["plain", "base 2", "lse"])
def test_the_error_is_stocks(call, form, schedule):
    assert numerics.IN_MMA in call(numerics.check_error, "sm_90", form, "fp16", schedule)


@pytest.mark.parametrize("schedule", ["default", WIDENED])
@pytest.mark.parametrize("form", ["plain", "unguarded", "finite mask"])
def test_nan_and_infinity_come_as_under_stock(call, form, schedule):
    assert numerics.ONE_SCALE in call(numerics.check_odd_values, form, schedule)


@pytest.mark.parametrize("first", range(0, 24, 6))
def test_generated_masks(call, first):
    done = [call(masks.compare, seed, "sm_90", "split-loops") for seed in range(first, first + 6)]
    assert sum("a main loop" in each for each in done) >= 3


@pytest.mark.parametrize("schedule", ["merge-64-rows+split-loops", MERGED])
@pytest.mark.parametrize("first", range(0, 24, 6))
def test_generated_groups(call, first, schedule):
    assert sum("merge-programs" in call(groups.compare, seed, schedule) for seed in range(first, first + 6)) >= 4


def test_merged_programs_keep_stocks_bits(call):
    done = call(numerics.check_bits, MERGED, 64, "unscaled values")
    assert any("run as one" in each for each in done)


def test_an_fp8_cache_keeps_stocks_bits(call):
    done = call(numerics.check_bits, "split-loops+producer", 64, "unscaled values", "fp8")
    assert any("a producer fills" in each for each in done)


@pytest.mark.parametrize("first", [0, 16])
def test_generated_unequal_programs(call, first):
    done = [call(masks.compare, seed, "sm_90", "split-loops+producer-uneven") for seed in range(first, first + 16, 4)]
    assert any("a producer fills" in each for each in done)


@pytest.mark.parametrize("first", [0, 6])
def test_generated_pages(call, first):
    done = [call(groups.compare, seed, "prefetch-indices") for seed in range(first, first + 6)]
    assert any("prefetch-indices" in each for each in done)


@pytest.mark.parametrize("schedule", ["apart+triton-4-stages", "apart+producer"])
def test_loads_pass_a_recurrences_stores(call, schedule):
    assert "assume-apart" in call(recurrence.check, schedule)
