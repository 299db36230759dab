"""Stages in `triton.jit` loops, written and automatic: their values, their barriers, and their fences."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from bench.amd import amd_kernels
from support.amd.harness import DOT_TARGETS, TRIPS, build, reasons
from support.amd.mutation import mutate
from support.harness import integers, launches, normal, wide

import warpweave
from warpweave._compiler.amd import amdgcn

WRITTEN, AUTOMATIC = {"STAGES": True}, {"auto_stage": True}


def run_gemm(arch, trips, tile=(128, 128, 64), **options):
    m, n, k = tile
    a, b, c = integers((m, trips * k)), integers((trips * k, n), seed=1), np.ones((m, n), np.float32)
    with launches(arch, seed=trips):
        compiled = amd_kernels.gemm[(1, 1)](
            a, b, c, n, trips * k, *tile, **{"num_warps": 8, "warpweave": True, **options}
        )
    np.testing.assert_array_equal(c, wide(a) @ wide(b))
    return compiled


def run_attention(arch, trips, keys=64, **options):
    q, k, v = (normal((rows, 64), "fp16", seed) / 2 for seed, rows in enumerate((256, trips * keys, trips * keys)))
    out = np.ones((256, 64), np.float32)
    with launches(arch, seed=trips):
        options = {"num_warps": 8, "warpweave": True, **options}
        compiled = amd_kernels.attention[(1, 1)](q, k, v, out, trips * keys, 256, keys, 64, **options)
    weights = np.exp2(wide(q) @ wide(k).T)
    np.testing.assert_allclose(out, weights @ wide(v) / (weights.sum(1, keepdims=True) + 1e-30), atol=2e-3)
    return compiled


@pytest.mark.parametrize("arch", DOT_TARGETS)
@pytest.mark.parametrize(
    ("run", "options"),
    [
        (run_gemm, WRITTEN),
        (run_gemm, {**WRITTEN, "num_stages": 3}),
        (run_gemm, AUTOMATIC),
        (run_attention, WRITTEN),
        (run_attention, AUTOMATIC),
    ],
    ids=["gemm written", "gemm written, deeper", "gemm automatic", "attention written", "attention automatic"],
)
def test_every_trip_count_is_right_and_every_fence_is_needed(arch, run, options, quickly):
    for trips in TRIPS:
        compiled = run(arch, trips, **options)
    assert re.match(r"\d stages", reasons(compiled, "warp-pipeline"))
    assert not reasons(compiled, "membar")
    caught, missed = mutate(lambda trips: run(arch, trips, **options))
    assert caught
    assert not missed


def loop_of(compiled):
    """The matrix instructions (M), LDS accesses (L), priorities and barriers (|) of the loop, without repeats."""
    marks = {r"v_(mfma|wmma)": "M", r"ds_(read|load|write|store)": "L", r"s_barrier(_wait|$)": "|"}
    loop = max(amdgcn.loops(compiled.asm["amdgcn"]), key=len)
    text = "".join(
        line[-1] if line.startswith("s_setprio") else next((m for p, m in marks.items() if re.match(p, line)), "")
        for line in loop
    )
    return re.sub(r"([ML])\1+", r"\1", text)


@pytest.mark.parametrize("arch", DOT_TARGETS)
def test_the_binary_has_the_stages_and_no_other_barrier(arch):
    compiled = run_gemm(arch, 4, (128, 128, 32), num_stages=3, **WRITTEN)
    assert "2 stages (load | dot)" in reasons(compiled, "warp-pipeline")
    assert re.fullmatch(r"(L1\|M0\|)+", loop_of(compiled))  # LLVM may unroll it


def test_automatic_stages_keep_the_matrix_work_apart():
    assert loop_of(run_attention("gfx950", 4, **AUTOMATIC)) == "L0|M1|L0|M1|"


def test_one_buffer_takes_four_stages(quickly):
    for stages in (1, 2):
        compiled = run_gemm("gfx942", 3, num_stages=stages, **WRITTEN)
        assert "4 stages (load | dot | load | dot)" in reasons(compiled, "warp-pipeline")
        assert compiled.metadata.shared == 2 * 128 * 64 * 2


def test_a_dot_too_short_to_cut_gets_stages_of_its_own_for_the_refill(quickly):
    for trips in (1, 4):
        compiled = run_gemm("gfx942", trips, (128, 128, 16), matrix_instr_nonkdim=16, **WRITTEN)
    assert "(load | dot | refill | refill)" in reasons(compiled, "warp-pipeline")


def test_automatic_staging_is_off_unless_asked_for(quickly):
    assert "cond_barrier" not in run_gemm("gfx942", 3).asm["ttgir"]
    assert "cond_barrier" not in run_gemm("gfx942", 3, auto_stage=False).asm["ttgir"]
    assert "cond_barrier" in run_gemm("gfx942", 3, auto_stage=True, warpweave=None).asm["ttgir"]
    with pytest.raises(TypeError, match="auto_stage takes True or False, not 'yes'"):
        run_gemm("gfx942", 3, auto_stage="yes")


def test_the_autotuner_tries_automatic_stages(quickly):
    configs = [triton.Config({"auto_stage": on}, num_warps=8, num_stages=2) for on in (False, True)]
    tuned = triton.autotune(configs, key=["K"])(amd_kernels.gemm)
    a, c = integers((128, 128)), np.zeros((128, 128), np.float32)
    for device, staged in ("gfx942", {False, True}), ("sm_90", {False}):
        tuned.cache.clear()
        with launches(device, run=False) as calls:
            tuned[(1, 1)](a, a, c, 128, 128, BM=128, BN=128, BK=64)
        assert {"cond_barrier" in call.compiled.asm["ttgir"] for call in calls} == staged


@pytest.mark.parametrize(
    ("tile", "options", "reason"),
    [
        ((128, 128, 64), {**AUTOMATIC, "num_warps": 4}, "stages need num_warps=8"),
        ((128, 128, 64), {**WRITTEN, "num_warps": 4}, "stages need num_warps=8"),
        ((256, 128, 64), AUTOMATIC, "has a ping-pong schedule already"),
        ((128, 128, 64), {**AUTOMATIC, "num_stages": 1}, "passes through LDS within one iteration"),
    ],
)
def test_a_loop_that_stays_as_it_was_says_why(tile, options, reason, quickly):
    compiled = run_gemm("gfx942", 3, tile, **options)
    (decision,) = (d for d in warpweave.report(compiled) if d.pass_name == "warp-pipeline")
    assert not decision.applied
    assert reason in decision.reason
    assert decision.file.endswith("amd_kernels.py")
    assert "ww." not in compiled.asm["ttgir"]


def test_stages_that_would_spill_are_declined():
    q = np.empty((256, 128), np.float16)
    arguments = (q, q, q, np.empty((256, 128), np.float32), 256, 256, 128, 128)
    stock = build("gfx950", amd_kernels.attention, *arguments, num_warps=8, warpweave=["warp-pipeline"])
    ours = build("gfx950", amd_kernels.attention, *arguments, num_warps=8, warpweave=["warp-pipeline"], **AUTOMATIC)
    assert re.fullmatch(r"in stages, \d+ registers would spill", reasons(ours, "warp-pipeline", applied=False))
    assert ours.kernel == stock.kernel


def test_a_tile_too_large_for_two_halves_is_cut_into_four(monkeypatch):
    monkeypatch.setenv("TRITON_HIP_USE_BLOCK_PINGPONG", "0")
    compiled = run_gemm("gfx942", 5, (256, 256, 64), **AUTOMATIC)
    assert "8 stages" in reasons(compiled, "warp-pipeline")
    assert amdgcn.cost(compiled.asm["amdgcn"]).spills == 0


@pytest.mark.since(8)  # Earlier ones do not pipeline descriptor loads on gfx1250.
@pytest.mark.parametrize("stages", [2, 3])
def test_automatic_stages_with_tdm_copies(stages, quickly):
    @triton.jit
    def kernel(a, b, c, K):
        left = tl.make_tensor_descriptor(a, [128, K], [512, 1], [128, 64])
        right = tl.make_tensor_descriptor(b, [K, 128], [128, 1], [64, 128])
        acc = tl.zeros((128, 128), tl.float32)
        for k in range(0, K, 64):
            acc = tl.dot(left.load([0, k]), right.load([k, 0]), acc)
        tl.make_tensor_descriptor(c, [128, 128], [128, 1], [128, 128]).store([0, 0], acc)

    a, b, c = integers((128, 512)), integers((512, 128), seed=1), np.ones((128, 128), np.float32)

    def run(trips):
        k = min(trips * 64, 496)
        with launches("gfx1250"):
            compiled = kernel[(1,)](a, b, c, k, num_warps=8, num_stages=stages, warpweave=True, **AUTOMATIC)
        np.testing.assert_array_equal(c, wide(a[:, :k]) @ wide(b[:k]))
        return compiled

    for trips in TRIPS:
        assert reasons(run(trips), "warp-pipeline")
    caught, missed = mutate(run)
    assert caught
    assert not missed


def test_a_dot_whose_operands_are_converted_is_cut_in_its_registers():
    a, b, c = integers((128, 320), "fp8"), integers((320, 128), "fp8", 1), np.ones((128, 128), np.float32)
    with launches("gfx942"):
        compiled = amd_kernels.gemm[(1, 1)](a, b, c, 128, 320, 128, 128, 64, num_warps=8, warpweave=True, **AUTOMATIC)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))
    assert "extract_slice" in compiled.asm["ttgir"]
    assert loop_of(compiled) == "L1|M0|L1|M0|"
