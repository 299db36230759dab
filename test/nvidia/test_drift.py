"""A Triton that is not what the passes expect makes them fail, rather than guess."""

import pytest
from examples.kernels import compile_variant

from warpweave import _C
from warpweave._compat import versions
from warpweave._compiler.nvidia import hopper

MODULE = '"builtin.module"() ({{ {} }}) {{"ttg.num-warps" = 4 : i32}} : () -> ()'
LAYOUT = "#ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerBlock = [4], order = [0]}>"


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ('%0 = "tt.get_program_id"() <{dimension = 1 : i32}> : () -> i32', "tt.get_program_id has no attribute 'axis'"),
        ('"ttng.warp_group_dot_wait"() : () -> ()', "no attribute 'pendings'"),
        (f'%0 = "ub.poison"() : () -> tensor<128xi32, {LAYOUT}>', "layout of ub.poison has no attribute 'warpsPerCTA'"),
    ],
)
def test_a_missing_attribute_is_an_error(op, words):
    with pytest.raises(_C.Error, match=words):
        _C.run(MODULE.format(op), "membar", versions.triton_minor())


@pytest.mark.parametrize(
    ("at", "words"), [(0, "never added the pass add_renamed"), (3, "has no pass add_renamed to skip")]
)
def test_a_stock_pass_that_is_not_there_is_an_error(at, words, monkeypatch, empty_cache):
    names = list(hopper._STOCK_SCHEDULING)
    names[at] = "add_renamed"
    monkeypatch.setattr(hopper, "_STOCK_SCHEDULING", names)
    with pytest.raises(RuntimeError, match=words):
        compile_variant("gemm_descriptor", warpweave=True, warpweave_schedule="producer")
