"""The named schedules that the tuning mode tries give stock's values, on every target that offers them."""

import collections

import numpy as np
import pytest
import triton
import triton.language as tl
from support import recurrence
from support.generator import masks
from support.generator.comparison import FAILED, compare
from support.generator.recipes import make_recipe
from support.harness import MINOR, integers, launches, spread, wide, without_code_generation

import warpweave
from warpweave._compat.versions import fences_async_copies
from warpweave._compiler.nvidia import sass
from warpweave._compiler.nvidia.cubin import Cubin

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
@pytest.mark.parametrize("target", ["sm_80", "sm_89", "sm_100", "sm_120", "gfx942", "gfx950"])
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


@spread
@pytest.mark.parametrize(
    ("target", "schedule"),
    [("sm_90", "split-loops+producer"), ("sm_80", "split-loops+triton-3-stages"), ("gfx942", "split-loops")],
)
def test_generated_masks(target, schedule, forced):
    with without_code_generation():
        done = [masks.compare(seed, target, schedule) for seed in range(MINOR * 100, MINOR * 100 + 4)]
    assert sum("a main loop" in each for each in done) >= 2


@spread
def test_generated_unequal_programs():
    with without_code_generation():
        done = [masks.compare(seed, "sm_90", "split-loops+producer-uneven") for seed in (0, 4, 8)]
    assert any("a producer fills" in each for each in done)


@spread
@pytest.mark.parametrize("schedule", ["apart+triton-4-stages", "apart+producer"])
def test_loads_pass_a_recurrences_stores(schedule):
    assert recurrence.check(schedule) >= {"assume-apart", "warp-pipeline"}


@triton.jit
def window(a, out, position, length, STEP: tl.constexpr = "scores - x"):
    rows, total = tl.arange(0, 16), tl.zeros((16, 16), tl.float32)
    tile = rows[:, None] * 16 + rows[None, :]
    x = tl.load(a + tile)
    for start in range(0, length, 16):
        distance = position + rows[:, None] - (start + rows)[None, :]
        mask = (distance >= 0) & (distance < 64)
        if tl.max(mask.to(tl.int32)) != 0:
            scores = tl.dot(x, tl.minimum(total, 1.0).to(tl.float16) + x)
            if STEP == "scores - x":
                total += tl.where(mask, scores * 0.3, 0.0) - x
            elif STEP == "scores - constant":
                total += tl.where(mask, scores * 0.3, 0.0) - 0.7
            elif STEP == "scaled later":
                total += tl.where(mask, scores, 2.0) * 0.3
            elif STEP == "bias":
                total += scores * 0.3 + tl.where(mask, 0.0, -9.0)
            elif STEP == "transposed":
                total += tl.where(mask, (scores * 0.3).T, 0.0)
            else:
                total = tl.where(mask, total + scores * 0.3, total)
    tl.store(out + tile, total)


def test_iterations_outside_a_window_do_not_run():
    a, (want, got) = integers((16, 16)), np.zeros((2, 16, 16), np.float32)
    with launches("sm_80", max_steps=2000):
        window[(1,)](a, want, 101, 161)
        window[(1,)](a, got, 101 + 16_000_000, 10**8 + 1, warpweave=True, warpweave_schedule="split-loops")
    assert want.any()
    np.testing.assert_array_equal(got, want)


@spread
@pytest.mark.parametrize("step", ["scores - x", "scores - constant", "scaled later", "bias", "transposed", "kept sum"])
def test_each_part_of_a_loop_fuses_as_stock_does(step):
    """Only the machine code shows that: the simulator never fuses."""
    a, out = integers((16, 16)), np.zeros((16, 16), np.float32)
    with launches("sm_90", run=False):
        stock = window[(1,)](a, out, 101, 161, step)
        ours = window[(1,)](a, out, 101, 161, step, warpweave=True, warpweave_schedule="split-loops")
    assert "a main loop runs the iterations that need no mask" in applied(ours)
    assert arithmetic_per_mma(ours) == arithmetic_per_mma(stock)


def arithmetic_per_mma(compiled):
    blocks = sass.blocks_of(Cubin(compiled.kernel, compiled.name)).values()
    counts = collections.Counter(instruction.name for block in blocks for instruction in block.instructions)
    return [counts[name] / counts["HMMA"] for name in ("FFMA", "FMUL", "FADD")]


@triton.jit
def branches_between_dots(q, k, v, out, length):
    rows, depth = tl.arange(0, 64), tl.arange(0, 32)
    queries, total = tl.load(q + rows[:, None] * 32 + depth[None, :]), tl.zeros((64, 32), tl.float32)
    for start in range(0, length, 32):
        at = start + depth
        scores = tl.dot(queries, tl.load(k + at[None, :] * 32 + depth[:, None]))
        if start % 64 == 0:
            scores = -scores
        total = tl.dot(scores.to(tl.float16), tl.load(v + at[:, None] * 32 + depth[None, :]), total)
    tl.store(out + rows[:, None] * 32 + depth[None, :], total)


@pytest.mark.skipif(not fences_async_copies(), reason="this Triton fences no copy")
def test_each_awaited_copy_is_fenced():
    q, k, v = (integers((rows, 32), seed=seed, most=1) for seed, rows in enumerate((64, 128, 128)))
    out = np.zeros((64, 32), np.float32)
    with launches():
        compiled = branches_between_dots[(1,)](q, k, v, out, 128, warpweave=True, warpweave_schedule="triton")
    np.testing.assert_array_equal(out, (wide(q) @ wide(k).T * np.repeat([-1, 1, -1, 1], 32)) @ wide(v))
    assert any("proxy fence added" in reason for reason in applied(compiled)) == (MINOR < 9)
