"""Generated reductions whose rows shared memory keeps."""

import functools

import pytest
from support.generator import rows
from support.gpu.arrays import on_gpu


@pytest.mark.parametrize("first", range(0, 42, 14))
def test_generated_rows(gpu_worker, first):
    compare = functools.partial(rows.compare, running=on_gpu)
    assert sum("shared memory keeps" in gpu_worker.call(compare, seed) for seed in range(first, first + 14)) >= 4
