"""`ptxas` 12.8 miscompiled these kernels, which then gave wrong values on an H100 or would have."""

import pytest
from sim_generator import Generated
from sim_harness import MINOR, describe, is_pipelined, launches
from sim_recipes import Operand, Recipe
from sim_sass import disassemble, unset_descriptors

import warpweave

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
    assert unset_descriptors(disassemble(compiled.kernel)) == []


def test_the_check_finds_the_fault_in_stocks_binary():
    assert bool(unset_descriptors(disassemble(compile_(BRANCHES, warpweave=False).kernel))) == (MINOR < 8)
