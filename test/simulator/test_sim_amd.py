"""AMD's ping-pong schedules and asynchronous copies."""

import numpy as np
import pytest
import triton
import triton.language as tl
from numpy.testing import assert_array_equal
from support.harness import MINOR, integers, launches, spread, wide
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd.cdna4 import async_copy
from triton.experimental.gluon.language.amd.gfx1250 import tdm

from warpweave import RaceError


@triton.jit
def matmul(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, STEP: tl.constexpr):
    rows, cols = tl.arange(0, M), tl.arange(0, N)
    acc = tl.zeros((M, N), tl.float32)
    for step in range(K // STEP):
        k = step * STEP + tl.arange(0, STEP)
        acc = tl.dot(tl.load(a + rows[:, None] * K + k[None, :]), tl.load(b + k[:, None] * N + cols[None, :]), acc)
    tl.store(c + rows[:, None] * N + cols[None, :], acc)


def multiply(device, dtype, m, n, stages):
    """Returns the TTGIR."""
    a, b, c = integers((m, 448), dtype), integers((448, n), dtype, seed=1), np.zeros((m, n), np.float32)
    with launches(device):
        compiled = matmul[(1,)](a, b, c, m, n, 448, 64, num_warps=8, num_stages=stages)
    assert_array_equal(c, wide(a) @ wide(b))
    return compiled.asm["ttgir"]


def test_the_ping_pong_race_is_in_stock_triton_before_3_9():
    if MINOR >= 9:
        assert "cond_barrier" in multiply("gfx942", "fp32", 128, 128, stages=2)
        return
    with pytest.raises(RaceError, match=r"(?s)warp [4-7] reads it.*warp [0-3] writes it.*a bare s_barrier"):
        multiply("gfx942", "fp32", 128, 128, stages=2)


@spread
def test_ping_pong_with_four_clusters_is_clean():
    assert "cond_barrier" in multiply("gfx942", "fp16", 256, 256, stages=2)


def test_ping_pong_with_asynchronous_copies_is_clean(monkeypatch):
    monkeypatch.setenv("TRITON_HIP_USE_ASYNC_COPY", "1")
    ttgir = multiply("gfx950", "fp16", 256, 128, stages=3)
    assert "cond_barrier" in ttgir
    assert "_to_local" in ttgir


def test_a_wait_count_leaves_the_newest_copies_in_flight():
    @gluon.jit
    def kernel(x, out, SLOT: gl.constexpr):
        layout: gl.constexpr = gl.BlockedLayout([4], [64], [4], [0])
        at = gl.arange(0, 2048, layout)
        ring = gl.allocate_shared_memory(gl.float32, [2, 2048], gl.SwizzledSharedLayout(1, 1, 1, [0]))
        for slot in gl.static_range(2):
            async_copy.buffer_load_to_shared(ring.index(slot), x, slot * 2048 + at)
            async_copy.commit_group()
        async_copy.wait_group(1)
        gl.store(out + at, ring.index(SLOT).load(layout))
        async_copy.wait_group(0)

    x, out = integers((2, 2048), "fp32"), np.zeros(2048, np.float32)
    with launches("gfx950"):
        kernel[(1,)](x, out, 0)
        assert_array_equal(out, x[0])
        with pytest.raises(RaceError, match="takes a wait for the copy"):
            kernel[(1,)](x, out, 1)


@pytest.mark.since(7)  # for gfx1250's copies
def test_a_tdm_copy_is_over_at_its_wait_and_fills_what_is_out_of_bounds():
    @gluon.jit
    def kernel(x, out, PENDING: gl.constexpr):
        layout: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])
        tile = gl.allocate_shared_memory(gl.float32, [32, 32], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
        tdm.async_load(tdm.make_tensor_descriptor(x, [40, 32], [32, 1], [32, 32], tile.layout), [16, 0], tile)
        tdm.async_wait(PENDING)
        rows, columns = gl.arange(0, 32, gl.SliceLayout(1, layout)), gl.arange(0, 32, gl.SliceLayout(0, layout))
        gl.store(out + rows[:, None] * 32 + columns[None, :], tile.load(layout))
        tdm.async_wait(0)

    x, out = integers((40, 32), "fp32"), np.ones((32, 32), np.float32)
    with launches("gfx1250"):
        kernel[(1,)](x, out, 0)
        assert_array_equal(out, np.pad(x[16:], ((0, 8), (0, 0))))
        with pytest.raises(RaceError, match="takes a wait for the TDM copy"):
            kernel[(1,)](x, out, 1)
