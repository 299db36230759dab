"""Triton's own phase-shifted schedules, checked and repaired by `membar`."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from examples.kernels.problem import Config
from support.amd.harness import TRIPS, reasons
from support.amd.mutation import mutate
from support.harness import MINOR, integers, launches, wide
from support.simulator.examples import run_example
from test_stages import run_attention, run_gemm
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

import warpweave

pytestmark = pytest.mark.usefixtures("quickly")


def test_two_clusters_race_before_3_9_and_keep_their_schedule_without_the_race():
    if MINOR < 9:
        with pytest.raises(warpweave.RaceError, match="a bare s_barrier"):
            run_gemm("gfx942", 4, (256, 128, 64), warpweave=False)
    for trips in TRIPS:
        compiled = run_gemm("gfx942", trips, (256, 128, 64))
    assert ("schedule kept" in reasons(compiled, "membar")) == (MINOR < 9)


@pytest.mark.parametrize(
    ("run", "arch", "options"),
    [
        (run_gemm, "gfx942", {"tile": (256, 256, 64)}),
        (run_gemm, "gfx950", {"tile": (256, 128, 64), "num_stages": 3}),
        (run_attention, "gfx942", {"keys": 32, "num_stages": 4}),
    ],
    ids=["four clusters", "asynchronous copies", "chained dots"],
)
def test_the_other_schedules_are_safe_as_they_are(run, arch, options, monkeypatch):
    monkeypatch.setenv("TRITON_HIP_USE_ASYNC_COPY", str(int(arch == "gfx950")))
    for trips in TRIPS:
        run(arch, trips, warpweave=False, **options)
        compiled = run(arch, trips, **options)
    assert "orders all its LDS accesses" in reasons(compiled, "membar", applied=False)


def test_scaled_dots_race_at_the_barrier_inside_the_dot_and_keep_their_schedule_too(monkeypatch):
    @triton.jit
    def kernel(a, b, a_scale, b_scale, c, K):
        at, half, groups = tl.arange(0, 256), tl.arange(0, 128), tl.arange(0, 8)
        acc = tl.zeros((256, 256), tl.float32)
        for step in range(K // 256):
            left = tl.load(a + at[:, None] * 1024 + step * 128 + half[None, :])
            right = tl.load(b + at[None, :] * 1024 + step * 128 + half[:, None])
            scales = at[:, None] * 64 + step * 8 + groups[None, :]
            acc = tl.dot_scaled(left, tl.load(a_scale + scales), "e2m1", right, tl.load(b_scale + scales), "e2m1", acc)
        tl.store(c + at[:, None] * 256 + at[None, :], acc)

    monkeypatch.setenv("TRITON_HIP_USE_ASYNC_COPY", "1")
    a, b = (np.random.default_rng(seed).integers(0, 256, (256, 1024), np.uint8) for seed in range(2))
    scale, c = np.full((256, 64), 127, np.uint8), np.ones((256, 256), np.float32)
    values = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
    left, right = (values[np.stack([x & 15, x >> 4], 2)].reshape(256, -1) for x in (a, b))

    def run(k, on):
        with launches("gfx950"):
            return kernel[(1,)](a, b, scale, scale, c, k, num_warps=8, matrix_instr_nonkdim=16, warpweave=on)

    with pytest.raises(warpweave.RaceError, match="a bare s_barrier"):
        run(1024, on=False)
    for k in (0, 256, 512, 1280):
        assert "schedule kept" in reasons(run(k, on=True), "membar")
        np.testing.assert_array_equal(c, left[:, :k] @ right[:, :k].T)


def test_chained_dots_with_copies_race_ahead_of_their_loop_and_in_it(monkeypatch):
    monkeypatch.setenv("TRITON_HIP_USE_ASYNC_COPY", "1")
    with pytest.raises(warpweave.RaceError, match="starts an asynchronous copy into it"):
        run_attention("gfx950", 6, num_stages=4, warpweave=False)
    for trips in TRIPS:
        compiled = run_attention("gfx950", trips, num_stages=4)
    assert re.match("a barrier keeps this copy .* schedule kept, with . earlier waits", reasons(compiled, "membar"))
    # Without those waits, the loop has a race of its own.
    caught, _ = mutate(lambda trips: run_attention("gfx950", trips, num_stages=4))
    assert any("async_wait" in mutant for mutant in caught)


@pytest.mark.skipif(MINOR < 7, reason="Gluon has stages of its own from 3.7")
def test_a_race_in_gluons_own_stages_goes_with_their_shift():
    @gluon.jit
    def kernel(x, out, n):
        writer: gl.constexpr = gl.BlockedLayout([1], [64], [8], [0])
        reader: gl.constexpr = gl.BlockedLayout([2], [64], [8], [0])
        buffer = gl.allocate_shared_memory(gl.int32, [1024], gl.SwizzledSharedLayout(1, 1, 1, [0]))
        total = gl.zeros([1024], gl.int32, reader)
        for i in range(n):
            with gl.amd.warp_pipeline_stage("write"):
                buffer.store(gl.load(x + i * 1024 + gl.arange(0, 1024, writer)))
            with gl.amd.warp_pipeline_stage("read"):
                total += buffer.load(reader)
        gl.store(out + gl.arange(0, 1024, reader), total)

    x, out = integers((5, 1024), "int32"), np.zeros(1024, np.int32)
    with launches("gfx950"):
        with pytest.raises(warpweave.SimulationError):
            kernel[(1,)](x, out, 5, num_warps=8, warpweave=False)
        compiled = kernel[(1,)](x, out, 5, num_warps=8, warpweave=True)
    np.testing.assert_array_equal(out, wide(x).sum(0))
    assert re.match("phase shift removed: this LDS .* less than two stages later", reasons(compiled, "membar"))


@pytest.mark.skipif(MINOR > 6, reason="later releases happen to have a barrier in this kernel's epilogue")
def test_a_persistent_loop_does_not_refill_a_slot_that_its_last_tile_still_reads(monkeypatch):
    monkeypatch.setenv("TRITON_HIP_USE_ASYNC_COPY", "1")
    settings = {"config": Config(128, 128, 64, stages=2), "sizes": {"k": 192}}
    with pytest.raises(warpweave.RaceError, match="starts an asynchronous copy into it"):
        run_example("gemm_persistent", "gfx950", warpweave=False, **settings)
    call, _ = run_example("gemm_persistent", "gfx950", warpweave=True, **settings)
    assert "keeps this copy from a slot" in reasons(call.compiled, "membar")
