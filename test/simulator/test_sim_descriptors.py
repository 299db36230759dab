"""Old releases of `ptxas` miscompile these kernels' wgmmas."""

import numpy as np
import pytest
import triton
import triton.language as tl
from support.generator.loops import Generated
from support.generator.recipes import Operand, Recipe
from support.harness import MINOR, describe, integers, is_pipelined, launches, machine_code_faults, spread, wide
from triton import knobs
from triton.runtime.errors import PTXASError

import warpweave
from warpweave import tlx
from warpweave._compiler.nvidia import lookahead, ptxas

IS_12_8 = ptxas.in_use(90).version < (12, 9)
SMALL = {"query": "loaded", "n": 32, "step_bytes": 128, "warps": 4, "grid": (2,)}
TWO_LOOPS = {"b": Operand("carried"), "nesting": "two loops", "epilogue": "accumulate", **SMALL}
BRANCHES = Recipe(
    a=Operand(k_major=False, other=1),
    b=Operand("carried", k_major=False, negated=True),
    body="two accumulators",
    bounds="loaded",
    hint="num_stages=2",
    nesting="tiles",
    guard="either dot",
    aliasing="sets next count",
    epilogue="narrow",
    dtype="bf16",
    m=64,
    stages=2,
    **SMALL,
)
RECIPES = {
    "a dot in each branch": BRANCHES,
    "two loops": Recipe(
        a=Operand("host descriptor", k_major=False, negated=True),
        body="backward",
        indices="64-bit",
        ragged=16,
        **TWO_LOOPS,
    ),
    "attention in two loops": Recipe(body="attention", extra="inner loop", dtype="bf16", m=64, stages=5, **TWO_LOOPS),
}


def compile_(recipe, **options):
    case = Generated(recipe)
    with warpweave.enabled(strict=True), launches(run=False):
        return case.launch(case.arrays(), describe, **options)


@spread
@pytest.mark.parametrize("schedule", ["producer", "triton"])
@pytest.mark.parametrize("name", RECIPES)
def test_every_descriptor_is_set(name, schedule):
    compiled = compile_(RECIPES[name], warpweave=True, warpweave_schedule=schedule)
    assert is_pipelined(compiled) == (schedule == "producer")
    assert machine_code_faults(compiled) == []


def test_narrow_dots_in_straight_line_code():
    """Here the register that `ptxas` 12.8 takes by mistake has been written, with another value."""
    stock, ours = (compile_(Recipe(extra="narrow dots", m=64, warps=4), warpweave=on) for on in (False, True))
    assert machine_code_faults(stock) or MINOR > 6
    assert machine_code_faults(ours) == []


def test_they_are_set_without_membar():
    compiled = compile_(BRANCHES, warpweave="warp-pipeline", warpweave_schedule="triton")
    assert "membar" not in {decision.pass_name for decision in warpweave.report(compiled)}
    assert machine_code_faults(compiled) == []


@pytest.mark.parametrize("turns", [(0, 2), (2, 0), (2, 3)])
def test_a_slice_that_two_loops_share(turns):
    @triton.jit
    def kernel(a, b, out, first, second):
        rows, depth = tl.arange(0, 64), tl.arange(0, 128)
        square = rows[:, None] * 64 + rows[None, :]
        whole, tiles = tlx.local_alloc((64, 128), tl.float16, 1)[0], tlx.local_alloc((64, 64), tl.float16, 2)
        tlx.local_store(whole, tl.load(a + rows[:, None] * 128 + depth[None, :]))
        tlx.local_store(tiles[0], tl.load(b + square))
        tlx.local_store(tiles[1], tl.load(b + 4096 + square))
        tlx.fence_async_shared()
        half, acc = tlx.local_slice(whole, [0, 64], [64, 64]), tl.zeros((64, 64), tl.float32)
        for _ in range(first):
            acc = tlx.async_dot_wait(0, tlx.async_dot(half, tiles[0], acc))
        for _ in range(second):
            acc = tlx.async_dot_wait(0, tlx.async_dot(half, tiles[1], acc))
        tl.store(out + square, acc)

    a, b, out = integers((64, 128)), integers((2, 64, 64), seed=1), np.zeros((64, 64), np.float32)
    with launches():
        compiled = kernel[(1,)](a, b, out, *turns)
    np.testing.assert_array_equal(out, wide(a[:, 64:]) @ np.tensordot(turns, wide(b), 1))
    assert machine_code_faults(compiled) == []
    assert ("%nsmid" in compiled.asm["ptx"]) == IS_12_8


def test_the_check_finds_the_fault_in_stocks_binary():
    assert bool(machine_code_faults(compile_(BRANCHES, warpweave=False))) == IS_12_8


@spread
def test_a_descriptor_that_llvm_leaves_undefined_is_no_error():
    """The flattened loop carries it from a path that is never taken."""
    shape = {"nesting": "flattened", "hint": "num_stages=2", "bounds": "64-bit", "guard": "store", "grid": (2, 2)}
    recipe = Recipe(a=Operand("host descriptor"), body="attention", query="loaded", dtype="fp8", warps=4, **shape)
    compiled = compile_(recipe, warpweave=True, warpweave_schedule="triton", num_stages=2)
    assert compiled.kernel and machine_code_faults(compiled) == []


only_12_8 = pytest.mark.skipif(not IS_12_8, reason="needs ptxas 12.8")


@only_12_8
def test_the_assembler_in_use_decides_and_not_triton(monkeypatch, empty_cache):
    monkeypatch.setenv("TRITON_PTXAS_PATH", knobs.nvidia.ptxas_blackwell.path)
    compiled = compile_(RECIPES["two loops"], warpweave=True, warpweave_schedule="producer")
    assert "few" not in compiled.asm["ptx"]  # the workaround's register
    assert machine_code_faults(compiled) == []


@only_12_8
def test_without_another_assembler_the_kernel_is_compiled_another_way(monkeypatch, empty_cache):
    monkeypatch.setattr(ptxas, "newer_than", lambda current: [])
    compiled = compile_(BRANCHES, warpweave=True, warpweave_schedule="triton")
    assert "compiled again with a workaround" in str(warpweave.report(compiled))
    assert machine_code_faults(compiled) == []


@only_12_8
def test_with_no_cure_it_raises_even_if_not_strict(monkeypatch, empty_cache):
    """There is a newer assembler, which shows the doubt to be a fault, but the driver cannot run its code."""
    newer = ptxas.Assembler(knobs.nvidia.ptxas_blackwell.path, (13, 1))
    monkeypatch.setattr(ptxas, "newer_than", lambda current: [newer])
    monkeypatch.setattr(lookahead, "cuda_major", lambda: 12)
    monkeypatch.setattr(lookahead.Workarounds, "against", lambda kinds: [])
    case = Generated(BRANCHES)
    with warpweave.enabled(strict=False), launches(run=False), pytest.raises(PTXASError, match="is miscompiled"):
        case.launch(case.arrays(), describe, warpweave=True, warpweave_schedule="triton")


@triton.jit
def widened(a, b, c, K):
    m, n, k = tl.arange(0, 64), tl.arange(0, 256), tl.arange(0, 64)
    acc = tl.zeros((64, 256), tl.float32)
    for at in range(0, K, 64):
        x = tl.load(a + m[:, None] * K + (at + k)[None, :]).to(tl.float16)
        acc = tl.dot(x, tl.load(b + (at + k)[:, None] * 256 + n[None, :]), acc)
    tl.store(c + m[:, None] * 256 + n[None, :], acc)


def test_no_wgmma_loses_its_left_operands_registers():
    a, b, c = integers((64, 320), "int8"), integers((320, 256), seed=1), np.zeros((64, 256), np.float32)
    with launches():
        stock = widened[(1,)](a, b, np.zeros_like(c), 320, warpweave=False)
        ours = widened[(1,)](a, b, c, 320, warpweave=["membar"])
    assert bool(machine_code_faults(stock)) == (MINOR < 9)
    assert machine_code_faults(ours) == []
    np.testing.assert_array_equal(c, wide(a) @ wide(b))
