"""What `warp-pipeline` and `guess-strides` do to indices gives the values that NumPy computes."""

import itertools
import operator

import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import integers, is_pipelined, launches, wide, without_code_generation

import warpweave

TILE = 64
PREDICATES = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


@pytest.fixture(autouse=True)
def _quickly(forced):
    with without_code_generation(), warpweave.enabled(strict=True):
        yield


@triton.jit
def _product(a, b, rows, columns, K, a_row, a_step, b_column):
    steps = tl.arange(0, 64)
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + rows[:, None] * a_row + (k + steps)[None, :] * a_step)
        acc = tl.dot(left, tl.load(b + (k + steps)[:, None] + columns[None, :] * b_column), acc)
    return acc


@triton.jit
def _verdicts(x, y):
    below = (x < y).to(tl.int32) + 2 * (x <= y).to(tl.int32)
    return below + 4 * (x > y).to(tl.int32) + 8 * (x >= y) + 16 * (x == y) + 32 * (x != y)


@triton.jit
def compares(a, out, found, numbers, K, STRIDE: tl.constexpr):
    at = tl.arange(0, 64)
    square = at[:, None] * 64 + at[None, :]
    tl.store(out + square, _product(a, a, at, at, K, K, 1, K))
    x = (tl.load(numbers) * STRIDE + at)[:, None]
    bound = tl.load(numbers + 1)
    y = (tl.load(numbers + 2) * STRIDE + at)[None, :]
    tl.store(found + square, _verdicts(x, bound) + 64 * _verdicts(bound, y) + 4096 * _verdicts(x, y))


def _expected(x, y):
    return sum(predicate(x, y) << bit for bit, predicate in enumerate(PREDICATES))


@pytest.mark.parametrize("stride", [TILE, 1], ids=["narrowed", "may wrap"])
def test_comparisons_of_64_bit_indices(stride):
    a, at = integers((TILE, TILE)), np.arange(TILE)
    edges = [-(2**63), -(2**32) - 64, -64, 0, 2**24, 2**32, 2**63 - 64 + 40 * (stride == 1)]
    for start, other in itertools.product(edges, edges[::2]):
        for bound in {start, min(start + 17, 2**63 - 1), other}:
            found, numbers = np.zeros((TILE, TILE), np.int32), np.array([start // stride, bound, other // stride])
            with launches():
                compiled = compares[1,](a, np.zeros((TILE, TILE), np.float32), found, numbers, TILE, stride)
            x, y = (start + at)[:, None], (other + at)[None, :]
            assert np.array_equal(found, _expected(x, bound) + 64 * _expected(bound, y) + 4096 * _expected(x, y))
    assert is_pipelined(compiled)
    assert ("arith.minui %" in compiled.asm["ttgir"].partition("tt.store")[2]) == (stride == TILE)


@triton.jit(do_not_specialize=["a_step"])
def strided(a, b, c, N, K, a_row, a_step):
    rows, columns = tl.program_id(0) * 64 + tl.arange(0, 64), tl.program_id(1) * 64 + tl.arange(0, 64)
    tl.store(c + rows[:, None] * N + columns[None, :], _product(a, b, rows, columns, K, a_row, a_step, K))


@pytest.mark.parametrize("step", [1, 3, 0])
def test_a_guessed_stride_may_be_anything(step):
    rows, b, c = integers((TILE, 384)), integers((TILE, 128), seed=1), np.zeros((TILE, TILE), np.float32)
    with launches():
        compiled = strided[1, 1](rows, b, c, TILE, 128, 384, step)
    assert np.array_equal(c, wide(rows[:, np.arange(128) * step]) @ wide(b).T)
    assert [d.applied for d in warpweave.report(compiled) if d.pass_name == "guess-strides"] == [True]


@triton.jit
def counts_programs(a, b, c, N, K):
    rows, columns = tl.program_id(0) * 64 + tl.arange(0, 64), tl.program_id(1) * 64 + tl.arange(0, 64)
    c += (tl.program_id(2) * tl.num_programs(0) * 64 + rows[:, None]) * N + columns[None, :]
    tl.store(c, tl.load(c) + _product(a, b, rows, columns, K, K, 1, K))


@pytest.mark.parametrize("grid", [(1, 3, 1), (16, 2, 1), (19, 2, 2)])
def test_bands_run_each_program_once(grid):
    a, b = integers((TILE * grid[0], TILE)), integers((TILE * grid[1], TILE), seed=1)
    c = np.zeros((grid[2], len(a), len(b)), np.float32)
    with launches():
        compiled = counts_programs[grid](a, b, c, len(b), TILE)
    assert any("in grouped order" in decision.reason for decision in warpweave.report(compiled))
    assert np.array_equal(c, np.broadcast_to(wide(a) @ wide(b).T, c.shape))
