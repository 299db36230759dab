"""Generated GEMMs by TMA, with uniform scales and in merged tiles. Only a GPU encodes a descriptor."""

import functools

import pytest
from support.generator import gemms
from support.gpu.arrays import on_gpu


@pytest.mark.parametrize("first", range(0, 42, 7))
def test_generated_gemms(gpu_worker, first):
    compare = functools.partial(gemms.compare, running=on_gpu)
    assert sum("a plan" in gpu_worker.call(compare, seed) for seed in range(first, first + 7)) >= 4
