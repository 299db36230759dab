"""Every example kernel is clean with the passes off and on, and gives the same bits."""

import pytest
from examples.kernels import VARIANTS
from numpy.testing import assert_array_equal
from support.harness import is_pipelined, spread, wide, without_code_generation
from support.simulator.examples import run_example

EVERYWHERE = ("gemm_nn", "gemm_persistent_descriptor", "attention_descriptor_causal")
MAY_BE_DECLINED = (
    "gemm_skinny",
    "gemm_unaligned",
    "layers_recurrent",
    "attention_back",
    "softmax",
    "layer_norm",
    "add",
)


@pytest.mark.parametrize("name", [pytest.param(name, marks=() if name in EVERYWHERE else spread) for name in VARIANTS])
def test_off_and_on(name, forced):
    with without_code_generation():
        _, want = run_example(name, warpweave=False)
        call, got = run_example(name, seed=2, warpweave=True)
    assert is_pipelined(call.compiled) or name.startswith(MAY_BE_DECLINED)
    for key, array in want.items():
        assert wide(array).any()
        assert_array_equal(wide(got[key]), wide(array))
