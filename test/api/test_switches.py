"""`enable`, `disable`, `enabled` and the switch per kernel."""

import dataclasses
import pickle
import re

import pytest
import triton
from support.small_kernels import BOTH, GFX942, MEMBAR, PIPELINE, POINTER, SM90, compile_fill, compiled_with, new_fill
from triton.compiler import make_backend

import warpweave


def in_force(**options):
    return make_backend(SM90).parse_options(options).warpweave


def test_enable_and_disable():
    assert compiled_with(compile_fill()) == "off"
    warpweave.enable(strict=True)
    assert compiled_with(compile_fill()) == BOTH
    warpweave.disable()
    assert compiled_with(compile_fill()) == "off"


@pytest.mark.parametrize(
    ("passes", "expected"),
    [
        (["membar"], MEMBAR),
        (("membar", "warp-pipeline", "membar"), BOTH),
        (iter(["warp-pipeline"]), PIPELINE),
        ("membar", MEMBAR),
        ("membar, warp-pipeline", BOTH),
        (["membar", "in-thread-swap"], MEMBAR),
        (["in-thread-swap"], "off"),
        ([], "off"),
    ],
)
def test_choice_of_passes(passes, expected):
    warpweave.enable(passes, strict=True)
    assert in_force() == expected


def test_not_strict_by_default():
    warpweave.enable(["membar"])
    assert in_force() == "membar;strict=0"


def test_blocks_nest_and_restore():
    warpweave.enable(["membar"], strict=True)
    with warpweave.enabled(strict=True):
        with pytest.raises(KeyError), warpweave.enabled(["warp-pipeline"], strict=True):
            assert in_force() == PIPELINE
            raise KeyError
        assert in_force() == BOTH
        warpweave.disable()
        assert in_force() == "off"
    assert in_force() == MEMBAR


def test_blocks_that_close_out_of_order_leave_nothing_on():
    """As the blocks of two threads may."""
    first, second = warpweave.enabled(["membar"], strict=True), warpweave.enabled(strict=True)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert in_force() == BOTH
    second.__exit__(None, None, None)
    assert in_force() == "off"


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (["warp_pipeline"], ValueError, "unknown warpweave pass 'warp_pipeline'; the passes are warp-pipeline, membar"),
        ("membar,x", ValueError, "unknown warpweave pass 'x'"),
        ([["membar"]], ValueError, "unknown warpweave pass ['membar']"),
        (3, TypeError, "True, False or a list of pass names, not 3"),
        ({"membar": False}, TypeError, "not {'membar': False}"),
    ],
)
def test_bad_passes_are_refused_and_change_nothing(value, error, message, stub_driver):
    warpweave.enable(["membar"], strict=True)
    for attempt in (
        lambda: warpweave.enable(value),
        lambda: warpweave.enabled(value).__enter__(),
        lambda: compile_fill(warpweave=value),
        lambda: compile_fill(GFX942, warpweave=value),
        lambda: new_fill()[(1,)](POINTER, 32, warpweave=value),
    ):
        with pytest.raises(error, match=re.escape(message)):
            attempt()
    assert in_force() == MEMBAR


def test_strict_must_be_a_bool():
    with pytest.raises(TypeError, match="strict takes True or False, not 'no'"):
        warpweave.enable(strict="no")


@pytest.mark.parametrize("process", [[], ["warp-pipeline"]])
@pytest.mark.parametrize(("option", "expected"), [(True, BOTH), (False, "off"), (["membar"], MEMBAR)])
def test_a_kernels_own_switch_wins(process, option, expected, stub_driver):
    warpweave.enable(process, strict=True)
    assert compiled_with(compile_fill(warpweave=option)) == expected
    assert compiled_with(new_fill()[(1,)](POINTER, 32, warpweave=option)) == expected
    configs = [triton.Config({"BLOCK": 32, "warpweave": option}, num_warps=warps) for warps in (1, 4)]
    tuned = triton.autotune(configs, key=[], do_bench=lambda call, quantiles: [1.0] * 3)(new_fill())
    assert compiled_with(tuned[(1,)](POINTER)) == expected


@pytest.mark.parametrize("process", ["exact", "fast"])
@pytest.mark.parametrize("option", [None, "exact", "fast"])
def test_a_kernels_own_numerics_win(process, option, stub_driver):
    warpweave.enable(["membar"], strict=True, numerics=process)
    expected = "membar;fast;strict=1" if (option or process) == "fast" else MEMBAR
    assert in_force(warpweave_numerics=option) == expected
    assert compiled_with(new_fill()[(1,)](POINTER, 32, warpweave_numerics=option)) == expected
    assert in_force(warpweave=False, warpweave_numerics=option) == "off"


def test_what_is_remembered_keeps_the_numerics_apart(stub_driver):
    timed = []
    configs = [triton.Config({"BLOCK": 32}, num_warps=warps) for warps in (1, 4)]
    tuned = triton.autotune(configs, key=[], do_bench=lambda call, quantiles: timed.append(1) or [1.0] * 3)(new_fill())
    hashes = []
    for numerics in ["exact", "fast"] * 2:
        with warpweave.enabled(strict=True, numerics=numerics):
            hashes.append(tuned[(1,)](POINTER).hash)
    assert hashes[:2] == hashes[2:] and hashes[0] != hashes[1]
    assert len(timed) == 2 * len(configs)


@pytest.mark.parametrize("value", ["quick", True, ["fast"]])
def test_bad_numerics_are_refused(value, stub_driver):
    for attempt in (
        lambda: warpweave.enable(numerics=value),
        lambda: compile_fill(warpweave_numerics=value),
        lambda: new_fill()[(1,)](POINTER, 32, warpweave_numerics=value),
    ):
        with pytest.raises(ValueError, match=re.escape(f"numerics takes 'exact' or 'fast', not {value!r}")):
            attempt()


def test_an_iterator_is_refused_at_a_launch(stub_driver):
    with pytest.raises(TypeError, match="list of pass names"):
        new_fill()[(1,)](POINTER, 32, warpweave=iter(["membar"]))


def test_other_unknown_options_are_still_refused(stub_driver):
    with pytest.raises(KeyError, match="warpwave"):
        new_fill()[(1,)](POINTER, 32, warpwave=True)


def test_options_keep_their_settings_when_copied():
    options = make_backend(SM90).parse_options({"warpweave": ["membar"], "num_warps": 8})
    warpweave.enable()
    assert pickle.loads(pickle.dumps(options)) == options
    assert dataclasses.replace(options, num_warps=4).warpweave == MEMBAR
    assert in_force(**vars(options)) == MEMBAR


def test_unknown_attribute():
    with pytest.raises(AttributeError, match="no attribute 'enabel'"):
        _ = warpweave.enabel
