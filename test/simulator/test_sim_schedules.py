"""The named schedules that the tuning mode tries give stock's values, on every target that offers them."""

import numpy as np
import pytest
import triton
import triton.language as tl
from support.generator.comparison import FAILED, compare
from support.generator.recipes import make_recipe
from support.harness import MINOR, integers, launches, spread, wide, without_code_generation

import warpweave

SIZE, DEPTH = 64, 160


@triton.jit
def gemm(a, b, out, K, stride: tl.int64, EXTRA: tl.constexpr):
    rows, terms = tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros((64, 64), tl.float32)
    at = out + rows[:, None] * 64 + rows[None, :]
    for k in range(0, K, 32):
        left = tl.load(a + rows[:, None] * K + (k + terms)[None, :] * stride)
        total = tl.dot(left, tl.load(b + (k + terms)[:, None] * 64 + rows[None, :]), total)
        if EXTRA == "stores":
            tl.store(at, total)
    if EXTRA == "waits":
        while tl.atomic_add(out + 64 * 64, 0.0) != 0.0:
            pass
    tl.store(at, total)


def run(target, schedule, extra="", **options):
    a, b, out = integers((SIZE, DEPTH)), integers((DEPTH, SIZE), seed=1), np.zeros((SIZE + 1, SIZE), np.float32)
    with launches(target):
        options |= {"num_stages": 1, "warpweave": True, "warpweave_schedule": schedule}
        compiled = gemm[(1,)](a, b, out, DEPTH, 1, extra, **options)
    np.testing.assert_array_equal(out[:SIZE], wide(a) @ wide(b))
    return compiled


def applied(compiled):
    return [decision.reason for decision in warpweave.report(compiled) if decision.applied]


@spread
@pytest.mark.parametrize("target", ["sm_80", "sm_89", "sm_90", "sm_100", "sm_120", "gfx942", "gfx950"])
def test_tritons_pipeliner_at_another_depth(target):
    default, deeper = run(target, "default"), run(target, "triton-3-stages")
    assert "triton-3-stages" in default.metadata.warpweave_candidates
    assert "Triton's pipeliner gets 3 stages" in applied(deeper)
    assert deeper.metadata.shared > default.metadata.shared or deeper.kernel != default.kernel


@spread
@pytest.mark.parametrize("target", ["sm_86", "sm_100", "gfx942"])
def test_strides_are_guessed_on_request(target):
    default, guessed = run(target, "default"), run(target, "guess-strides")
    assert "guess-strides" in default.metadata.warpweave_candidates
    assert ["cf.cond_br" in kernel.asm["ttgir"] for kernel in (default, guessed)] == [False, True]


@pytest.mark.parametrize(
    ("extra", "options", "reason"),
    [
        ("stores", {}, "would move loads across the loop's stores"),
        ("waits", {}, "programs may wait for each other"),
        ("", {"launch_cooperative_grid": True}, "programs may wait for each other"),
    ],
)
def test_a_depth_that_could_change_what_the_kernel_does_is_declined(extra, options, reason):
    default, declined = (run("sm_80", name, extra, **options) for name in ("default", "triton-3-stages"))
    assert declined.kernel == default.kernel
    assert any(reason in decision.reason for decision in warpweave.report(declined))


@spread
@pytest.mark.parametrize(
    ("target", "schedule"),
    [("sm_90", "triton-2-stages"), ("sm_80", "triton-4-stages"), ("sm_90", "producer-two-ctas")],
)
def test_generated_kernels(target, schedule, forced):
    with without_code_generation():
        seeds = range(MINOR * 100, MINOR * 100 + 4)
        outcomes = [compare(make_recipe(seed), seed, target=target, schedule=schedule) for seed in seeds]
    assert [outcome for outcome in outcomes if outcome.verdict == FAILED] == []
    assert any(outcome.verdict.startswith("pipelined") for outcome in outcomes)
