"""With the passes on, `tl.range(flatten=True)` gives the values that the nest has without it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import triton
import triton.language as tl
from support.generator import comparison, nests
from support.generator.recipes import Operand, Recipe
from support.harness import MINOR, integers, launches, wide, without_code_generation
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import warpweave
from warpweave._compiler import common


@pytest.fixture(autouse=True)
def _quickly() -> Iterator[None]:
    with without_code_generation():
        yield


@triton.jit
def band(a, b, out, tiles, start, stop):
    side = tl.arange(0, 64)
    for tile in tl.range(tiles, flatten=True):
        rows, total = tile * 64 + side[:, None], tl.zeros((64, 64), tl.float32)
        for at in range(start, stop):
            left = tl.load(a + rows * 256 + at * 64 + side[None, :])
            total = tl.dot(left, tl.load(b + (at * 64 + side[:, None]) * 64 + side[None, :]), total)
        tl.store(out + rows * 64 + side[None, :], total)


@triton.jit
def invariant_inner_loop(out):
    for row in tl.range(3, flatten=True):
        total = 1
        for column in range(5):
            total += column
        tl.store(out + row, total)


@triton.jit
def one_value_carried_twice(out):
    first, second = 1, 2
    for _ in tl.range(2, flatten=True):
        for step in range(3):
            first += step
        first += second
        second = first
    tl.store(out, first)


def reasons(compiled: Any) -> str:
    return " ".join(d.reason for d in warpweave.report(compiled) if d.pass_name == "guard-flatten")


@pytest.mark.parametrize("device", ["sm_90", "sm_100", "gfx942"])
def test_a_dot_loop_that_ends_before_it_starts_does_not_run(device: str) -> None:
    a, b = integers((128, 256)), integers((256, 64))
    for start, stop in (3, 2), (2, 4):
        out = np.ones((128, 64), np.float32)
        with launches(device):
            compiled = band[(1,)](a, b, out, 2, start, stop, warpweave=True)
        np.testing.assert_array_equal(out, wide(a)[:, start * 64 : stop * 64] @ wide(b)[start * 64 : stop * 64])
    assert nests.depth_of_loops(compiled) == 1


@pytest.mark.parametrize("capability", [80, 120])
def test_targets_that_no_other_pass_knows_are_guarded_too(capability: int) -> None:
    source = ASTSource(invariant_inner_loop, {"out": "*i32"})
    compiled = triton.compile(source, GPUTarget("cuda", capability, 32), {"warpweave": True})
    assert "does not depend on the outer one" in reasons(compiled)


def test_generated_nests() -> None:
    verdicts = [nests.compare(seed) for seed in range(MINOR * 200, MINOR * 200 + 12)]
    assert verdicts.count("flattened") >= 3


@pytest.mark.skipif(MINOR > 8, reason="this Triton's fusion takes the nest")
def test_the_hint_is_dropped_if_triton_fails_on_it(monkeypatch: pytest.MonkeyPatch) -> None:
    run_pass = common.run_pass
    monkeypatch.setattr(common, "run_pass", lambda *args: run_pass(*args) if args[2] else (args[0], [], {}))
    out = np.zeros(1, np.int32)
    with launches():
        compiled = one_value_carried_twice[(1,)](out, warpweave=True)
    assert out == 15
    assert "Triton's passes fail" in reasons(compiled)


@pytest.mark.spread
@pytest.mark.parametrize("b", [Operand("host descriptor"), Operand()])
def test_queries_that_a_flattened_loop_loads_are_fenced(b):
    recipe = Recipe(b=b, body="attention", query="loaded", nesting="flattened", extra="tile sum", stages=2)
    with without_code_generation():
        outcome = comparison.compare(recipe, schedule="triton")
    assert outcome.verdict.startswith("not pipelined"), outcome.detail
