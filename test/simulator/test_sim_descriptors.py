"""`ptxas` 12.8 miscompiled these kernels, which then gave wrong values on an H100 or would have."""

import numpy as np
import pytest
import triton
import triton.language as tl
from sim_generator import Generated
from sim_harness import MINOR, describe, integers, is_pipelined, launches, machine_code_faults, wide
from sim_recipes import Operand, Recipe

import warpweave
from warpweave import tlx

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


@pytest.mark.parametrize("schedule", ["producer", "triton"])
@pytest.mark.parametrize("name", RECIPES)
def test_every_descriptor_is_set(name, schedule):
    compiled = compile_(RECIPES[name], warpweave=True, warpweave_schedule=schedule)
    assert is_pipelined(compiled) == (schedule == "producer")
    assert machine_code_faults(compiled) == []


def test_they_are_set_without_membar():
    compiled = compile_(BRANCHES, warpweave="warp-pipeline", warpweave_schedule="triton")
    assert "membar" not in str(warpweave.report(compiled))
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
    assert ("%nsmid" in compiled.asm["ptx"]) == (MINOR < 8)


def test_the_check_finds_the_fault_in_stocks_binary():
    assert bool(machine_code_faults(compile_(BRANCHES, warpweave=False))) == (MINOR < 8)
