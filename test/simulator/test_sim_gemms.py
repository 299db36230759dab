"""GEMMs under the schedules whose launch has a guard: each gives stock's values, whether or not the guard holds."""

import numpy as np
import pytest
import triton
import triton.language as tl
from support.generator import gemms
from support.generator.gemms import Gemm, Problem
from support.harness import integers, launches, spread, wide, without_code_generation

import warpweave

TMA, MERGED = "recover-descriptors", "tma+uniform-scales+merge-128-rows+planned+producer-uneven"
EVEN, RAGGED = Problem(128, 128, 128), Problem(80, 144, 112)


@pytest.fixture(autouse=True)
def quickly():
    with without_code_generation():
        yield


def took(name, gemm, schedule, *problems, **options):
    return [name in each for each in gemms.compare_on(gemm, problems, schedule, **options)]


@spread
@pytest.mark.parametrize("first", range(0, 14, 2))
def test_generated(first):
    assert "a plan" in [*gemms.compare(first), *gemms.compare(first + 1)]


@spread
@pytest.mark.parametrize("edge", ["wrap", "where", "clamp", "mask"])
def test_ragged_edges_are_bounds(edge):
    assert took(TMA, Gemm(row_edge=edge, column_edge=edge), "tma-stores+producer", RAGGED) == [True]


@spread
@pytest.mark.parametrize("epilogue", ["row sum", "column sum", "shifted mask"])
def test_lanes_that_wrap_and_count_take_pointers(epilogue):
    assert took(TMA, Gemm(epilogue=epilogue), "tma", EVEN, RAGGED) == [True, False]


@spread
def test_what_tma_cannot_describe_takes_pointers():
    odd = RAGGED._replace(k=0), RAGGED._replace(padding=2), RAGGED._replace(lead=1)
    assert took(TMA, Gemm(), "tma+producer", *odd, RAGGED) == [False, False, False, True]


@spread
@pytest.mark.parametrize("numerics", ["exact", "fast"])
def test_a_scale_is_uniform_only_in_whole_groups(numerics):
    problems = RAGGED, RAGGED._replace(group=16), RAGGED._replace(group=96)
    found = took("uniform-scales", Gemm("fp8", scales="carried"), "uniform-scales", *problems, numerics=numerics)
    assert found == [True, False, False]


@spread
def test_experts_that_differ_or_are_absent():
    gemm = Gemm("fp8", experts="zeroed", is_gathered=True, scales="columns", is_dependent=True)
    (found,) = gemms.compare_on(gemm, [Problem(464, 144, 112)], MERGED)
    assert found >= {TMA, "uniform-scales", "merge-programs", "warp-pipeline"}


@spread
@pytest.mark.parametrize("order", ["groups", "columns"])
def test_a_persistent_loops_tiles_are_merged(order):
    gemm, schedule = Gemm(order=order, is_persistent=True), f"spread-tiles+{MERGED}"
    assert took("merge-programs", gemm, schedule, Problem(176, 144, 48), Problem(16, 16, 48)) == [True, True]


@triton.jit
def sweep(a, b, c, tiles, period, pitch, STEP: tl.constexpr):
    lanes = tl.arange(0, 64)
    square = lanes[:, None] * 64 + lanes[None, :]
    for tile in range(tl.program_id(0), tiles, STEP):
        total = tl.zeros((64, 64), tl.float32)
        for k in range(2):
            total = tl.dot(tl.load(a + tile * 4096 + square), tl.load(b + k * 4096 + square), total)
        rows = tile % period * 64 + lanes
        tl.store(c + rows[:, None] * pitch + lanes[None, :], total.to(tl.float16))


@spread
@pytest.mark.parametrize(
    ("programs", "step", "period", "in_place", "is_spread"),
    [
        (2, 2, 6, False, True),
        (6, 8, 6, False, True),
        (1, 2, 6, False, False),
        (2, 2, 2, False, False),
        (2, 2, 6, True, False),
    ],
)
def test_tiles_are_spread_only_if_each_runs_once_and_alone(programs, step, period, in_place, is_spread):
    results = []
    with launches() as calls, warpweave.enabled(strict=True):
        for options in {"warpweave": False, "num_stages": 1}, {"warpweave_schedule": "spread-tiles+producer"}:
            a, b = integers((384, 64), most=1), integers((128, 64), seed=1, most=1)
            results.append(a if in_place else np.zeros_like(a))
            sweep[(programs,)](a, b, results[-1], 6, period, 64, step, **options)
    np.testing.assert_array_equal(*results)
    assert ("spread-tiles" in calls[-1].compiled.metadata.warpweave_schedule) == is_spread


@triton.jit
def expert_gemm(a, b, c, table, size, K, TYPE: tl.constexpr):
    lanes = tl.arange(0, 64)
    expert = tl.load(table).to(tl.int64) if TYPE == "loaded" else (tl.program_id(0) + 2).to(TYPE)
    total = tl.zeros((64, 64), tl.int32)
    for k in range(0, K, 64):
        at = lanes[:, None] * K + (k + lanes)[None, :]
        total = tl.dot(tl.load(a + at), tl.load(b + expert * size + at).T, total, out_dtype=tl.int32)
    tl.store(c + lanes[:, None] * 64 + lanes[None, :], total)


@spread
@pytest.mark.parametrize(
    ("kind", "size", "start", "by_tma"),
    [("loaded", 1 << 30, 1 << 31, True), (tl.int64, 1 << 30, 1 << 31, True), (tl.int32, -(1 << 31), 0, False)],
    ids=["loaded", "wide", "wraps"],
)
def test_offsets_past_32_bits(kind, size, start, by_tma):
    """Only the pages that are touched take memory."""
    a, b, c = integers((64, 128), "int8"), np.zeros(start + 8192, np.int8), np.zeros((64, 64), np.int32)
    b[start:] = integers(8192, "int8", seed=1)
    with launches() as calls, warpweave.enabled(strict=True):
        expert_gemm[(1,)](a, b, c, np.array([2], np.int32), size, 128, kind, warpweave_schedule="tma")
    np.testing.assert_array_equal(c, wide(a) @ wide(b[start:].reshape(64, 128)).T)
    assert (calls[-1].compiled.metadata.warpweave_schedule == "tma") == by_tma


@spread
@pytest.mark.parametrize(
    "gemm",
    [
        Gemm(),
        Gemm(order="axes", b_has_k_last=False, experts="batch"),
        Gemm("fp8", is_persistent=True, scales="columns"),
        Gemm(columns=128, warps=8),
    ],
    ids=["groups", "axes", "persistent", "two warp groups"],
)
def test_pairs_multicast_only_what_both_load(gemm):
    """With three rows of tiles, a pair would straddle two columns."""
    problems = Problem(240, 144, 624), Problem(192, 128, 64)
    assert took("multicast", gemm, "apart+multicast+tma-stores+producer", *problems) == [True, False]
