"""Generated reductions whose rows shared memory keeps."""

import functools

import pytest
from support import row_numerics
from support.generator import rows
from support.gpu.arrays import on_gpu


@pytest.mark.parametrize("first", range(0, 42, 14))
def test_generated_rows(gpu_worker, first):
    compare = functools.partial(rows.compare, running=on_gpu)
    assert sum("shared memory keeps" in gpu_worker.call(compare, seed) for seed in range(first, first + 14)) >= 4


@pytest.mark.parametrize(
    ("scaled", "schedule"), [(False, "default"), (False, "batch-2-loads"), (True, "batch-2-loads")]
)
def test_one_exponential_gives_the_sum_of_two(gpu_worker, scaled, schedule):
    assert (row_numerics.SHARED in gpu_worker.call(row_numerics.check_sum_of_exps, scaled, schedule, on_gpu)) != scaled


@pytest.mark.parametrize("numerics", ["exact", "fast"])
@pytest.mark.parametrize(("blocks", "welford"), [(0, True), (32, True), (63, True), (0, False), (63, False)])
def test_rounding_that_ptxas_decides(gpu_worker, blocks, welford, numerics):
    gpu_worker.call(row_numerics.check_centring, blocks, welford, numerics, on_gpu)


@pytest.mark.parametrize("blocks", [0, 6])
def test_a_sum_of_squares(gpu_worker, blocks):
    assert bool(gpu_worker.call(row_numerics.check_squares, blocks, on_gpu)) == (not blocks)
