"""Kernels with no dot are right with the passes on."""

import pytest
from examples import kernels as k
from examples.kernels import Config


@pytest.mark.parametrize("problem", [k.Add, k.Softmax, k.LayerNorm])
def test_no_dot(check, problem):
    check([problem(517, 3001, "fp16")], Config(block_n=1024, warps=8), rewritten=False)
