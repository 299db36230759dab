"""Kernels that went wrong for people compiling Triton for Hopper give the right result with the passes on."""

import contextlib

import numpy as np
import pytest
import triton
import triton.language as tl
from examples.race import repeated_product
from numpy.testing import assert_allclose, assert_array_equal
from support.harness import MINOR, attention, describe, integers, is_pipelined, launches, normal, on_ends, spread, wide
from support.simulator import gluon_kernels

import warpweave


@triton.jit
def tile(ROWS: tl.constexpr, COLS: tl.constexpr, stride):
    return tl.arange(0, ROWS)[:, None] * stride + tl.arange(0, COLS)[None, :]


def stock_race(words):
    """Triton 3.9 made a wait for a wgmma act as a barrier."""
    return pytest.raises(warpweave.RaceError, match=words) if MINOR < 9 else contextlib.nullcontext()


@pytest.mark.parametrize("barrier_under_mma", [False, True])
def test_a_buffer_refilled_under_another_warp_group(barrier_under_mma):
    for seed in range(3):
        with launches(seed=seed):
            assert_array_equal(*gluon_kernels.run_refill(barrier_under_mma, warpweave=True))


def test_an_epilogue_whose_scratch_lies_over_an_operand():
    """The same race from plain `tl.dot`: the sums put a barrier between the wgmma and its wait."""
    a, b, x = integers((128, 64)), integers((64, 128), seed=1), integers((3, 1024), "fp32", seed=2)
    c = np.zeros((128, 128), np.float16)
    with launches():
        repeated_product[(1,)](a, b, x, c, 3, num_warps=8, warpweave=True)
        assert_array_equal(c, 3 * wide(a) @ wide(b) + x.sum() + x[0].sum())
        with stock_race(r"(?s)reused for the scratch memory.*starts a wgmma that reads it"):
            repeated_product[(1,)](a, b, x, c, 3, num_warps=8, warpweave=False)


@pytest.fixture(params=["forced", pytest.param("where it pays", marks=spread)])
def hinted(request, monkeypatch, empty_cache):
    """Simulates a launch with the passes on. Its hinted loop must be specialised, or the report must say why not."""
    monkeypatch.setenv("WARPWEAVE_FORCE", str(int(request.param == "forced")))

    def launch(kernel, grid, *args, **options):
        kernel.device_caches.clear()
        with launches(seed=2):
            compiled = kernel[grid](*args, warpweave=True, **options)
        reasons = [d.reason for d in warpweave.report(compiled) if d.pass_name == "warp-pipeline"]
        if not is_pipelined(compiled):
            assert any("warp_specialize=True" in reason for reason in reasons)
            assert any("warp_specialize=True" not in reason for reason in reasons)
        return compiled

    return launch


def test_a_hinted_loop_of_pointer_loads(hinted):
    @triton.jit
    def kernel(a, b, c, K):
        first, acc = tl.program_id(0) * 128, tl.zeros((128, 128), tl.float32)
        for k in tl.range(0, K, 64, warp_specialize=True):
            acc = tl.dot(tl.load(a + first * K + k + tile(128, 64, K)), tl.load(b + k * 128 + tile(64, 128, 128)), acc)
        tl.store(c + first * 128 + tile(128, 128, 128), acc)

    a, b, c = integers((256, 704)), integers((704, 128), seed=1), np.zeros((256, 128), np.float32)
    hinted(kernel, (2,), a, b, c, 704)
    assert_array_equal(c, wide(a) @ wide(b))


@triton.jit
def attend(q, k, v, visible, acc, top, total):
    scores = tl.where(visible, tl.dot(q, k.T) * q.shape[1] ** -0.5, -1e6)
    new_top = tl.maximum(top, tl.max(scores, 1))
    weights, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
    return tl.dot(weights.to(v.dtype), v, acc * decay[:, None]), new_top, total * decay + tl.sum(weights, 1)


def test_hinted_causal_attention_in_two_descriptor_loops(hinted):
    @triton.jit
    def kernel(queries, keys, values, out):
        first = tl.program_id(0) * 128
        q, acc = queries.load([first, 0]), tl.zeros((128, 64), tl.float32)
        top, total = tl.full((128,), -1e6, tl.float32), tl.zeros((128,), tl.float32)
        for at in tl.range(0, first, 64, warp_specialize=True):
            acc, top, total = attend(q, keys.load([at, 0]), values.load([at, 0]), True, acc, top, total)
        for at in tl.range(first, first + 128, 64, warp_specialize=True):
            visible = first + tl.arange(0, 128)[:, None] >= at + tl.arange(0, 64)[None, :]
            acc, top, total = attend(q, keys.load([at, 0]), values.load([at, 0]), visible, acc, top, total)
        out.store([first, 0], (acc / total[:, None]).to(tl.float16))

    (q, k, v), out = normal((3, 512, 64), "fp16"), np.zeros((512, 64), np.float16)
    hinted(kernel, (4,), *map(describe, (q, k, v, out), ((128, 64), (64, 64), (64, 64), (128, 64))))
    assert_allclose(wide(out), attention(q, k, v, 64**-0.5, causal=True)[0], atol=3e-3)


@pytest.mark.parametrize(("dtype", "width"), [("fp16", 128), pytest.param("bf16", 64, marks=on_ends)])
def test_a_hinted_loop_over_descriptors_made_on_the_host(hinted, dtype, width):
    @triton.jit
    def kernel(a, b, c, K, WIDTH: tl.constexpr):
        row, col, acc = tl.program_id(0) * 128, tl.program_id(1) * WIDTH, tl.zeros((128, WIDTH), tl.float32)
        for k in tl.range(0, K, 64, warp_specialize=True):
            acc = tl.dot(a.load([row, k]), b.load([k, col]), acc)
        c.store([row, col], acc.to(c.dtype))

    a, b, c = integers((200, 600), dtype), integers((600, 168), dtype, seed=1), integers((200, 168), dtype)
    descriptors = map(describe, (a, b, c), ((128, 64), (64, width), (128, width)))
    hinted(kernel, (2, triton.cdiv(168, width)), *descriptors, 600, width, num_warps=4, num_stages=2)
    assert_array_equal(wide(c), wide((wide(a) @ wide(b)).astype(c.dtype)))


@triton.jit
def variable_length_attention(queries, keys, values, out, log_sums, bounds, tiles, HEADS: tl.constexpr):
    """Each sequence is a whole number of blocks apart. `bounds` has its start and end for each block of rows."""
    for index in tl.range(tl.program_id(0), tiles * HEADS, tl.num_programs(0), flatten=True, num_stages=3):
        block, head = index // HEADS, index % HEADS
        start, end = tl.load(bounds + 2 * block), tl.load(bounds + 2 * block + 1)
        q, acc = queries.load([block * 128, head, 0]).reshape(128, 128), tl.zeros((128, 128), tl.float32)
        top, total = tl.full((128,), -1e6, tl.float32), tl.zeros((128,), tl.float32)
        for at in tl.range(start, end, 128, warp_specialize=True):
            k, v = keys.load([at, head, 0]).reshape(128, 128), values.load([at, head, 0]).reshape(128, 128)
            acc, top, total = attend(q, k, v, at + tl.arange(0, 128)[None, :] < end, acc, top, total)
        out.store([block * 128, head, 0], (acc / total[:, None]).to(tl.bfloat16).reshape(128, 1, 128))
        tl.store(log_sums + (block * 128 + tl.arange(0, 128)) * HEADS + head, top + tl.log(total))


@pytest.mark.parametrize("warps", [pytest.param(4, marks=on_ends), 8])
def test_rank_3_descriptors_in_persistent_attention(hinted, warps):
    (q, k, v), out = normal((3, 512, 2, 128), "bf16"), normal((512, 2, 128), "bf16", seed=1)
    log_sums, bounds = np.zeros((512, 2), np.float32), np.int32([[0, 100], *[[128, 450]] * 3])
    descriptors = (describe(array, (128, 1, 128)) for array in (q, k, v, out))
    hinted(variable_length_attention, (3,), *descriptors, log_sums, bounds, 4, 2, num_warps=warps, num_stages=2)
    for start, end in ((0, 100), (128, 450)):
        want, want_log_sums = attention(*(x[start:end].swapaxes(0, 1) for x in (q, k, v)), 128**-0.5)
        assert_allclose(wide(out[start:end]).swapaxes(0, 1), want, atol=1e-2)
        assert_allclose(log_sums[start:end].T, want_log_sums, rtol=1e-5)


@pytest.mark.parametrize(("dtype", "size"), [("fp32", 256), pytest.param("fp16", 1024, marks=on_ends)])
def test_one_operand_by_pointer_and_one_by_descriptor_in_three_loops(hinted, dtype, size):
    @triton.jit
    def kernel(a, b, c, size):
        right = tl.make_tensor_descriptor(b, [size, size], [size, 1], [64, 128])
        for row in range(0, size, 128):
            for col in range(0, size, 128):
                acc = tl.zeros((128, 128), tl.float32)
                for k in tl.range(0, size, 64, warp_specialize=True):
                    left = tl.load(a + row * size + k + tile(128, 64, size))
                    acc += tl.dot(left.to(tl.float16), right.load([k, col]).to(tl.float16))
                tl.store(c + row * size + col + tile(128, 128, size), acc.to(tl.float16))

    (a, b), c = integers((2, size, size), dtype), np.zeros((size, size), np.float16)
    hinted(kernel, (1,), a, b, c, size, num_stages=2)
    assert_array_equal(c, wide(a) @ wide(b))
