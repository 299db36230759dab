"""Asynchronous dots."""

import numpy as np
import triton
import triton.language as tl
from examples.tlx.gemm import gemm
from examples.tlx.gemm_pingpong import gemm_pingpong

from support.tlx.buffers import tile
from support.tlx.cases import Block, case, integers, same
from warpweave import tlx


@triton.jit
def _product(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, DTYPE: tl.constexpr, FORM: tl.constexpr):
    left, right = tl.load(tile(a, M, K)).to(DTYPE), tl.load(tile(b, K, N)).to(DTYPE)
    if FORM == "transposed":
        a_tile, b_tile = tlx.local_alloc((K, M), DTYPE, 1), tlx.local_alloc((N, K), DTYPE, 1)
        tlx.local_store(a_tile, left.T)
        tlx.local_store(b_tile, right.T)
        acc = tlx.async_dot(tlx.local_trans(a_tile), tlx.local_trans(b_tile))
    else:
        b_tile = tlx.local_alloc((K, N), DTYPE, 1)
        tlx.local_store(b_tile, right)
        if FORM == "registers":
            acc = tlx.async_dot(left, b_tile)
        else:
            a_tile = tlx.local_alloc((M, K), DTYPE, 1)
            tlx.local_store(a_tile, left)
            acc = tl.zeros((M, N), tl.float32)
            for part in tl.static_range(2):
                a_part = tlx.local_slice(a_tile, [0, part * K // 2], [M, K // 2])
                acc = tlx.async_dot(a_part, tlx.local_slice(b_tile, [part * K // 2, 0], [K // 2, N]), acc)
    tl.store(tile(c, M, N), tlx.async_dot_wait(0, acc))


@case(
    (64, 64, 64, "fp16", "transposed", 4),
    (128, 32, 64, "bf16", "sliced", 4),
    (64, 128, 128, "fp16", "sliced", 8),
    (128, 16, 16, "fp16", "registers", 8),
    (64, 64, 32, "fp32", "registers", 4),
    (64, 64, 64, "fp8e4nv", "registers", 4),
    (64, 32, 64, "int8", "transposed", 4),
)
def dots_of_each_type_and_form(run, m, n, k, dtype, form, warps):
    a, b, c = integers((m, k), "float32"), integers((k, n), "float32", seed=1), np.zeros((m, n), np.float32)
    run(_product, (1,), a, b, c, m, n, k, tl.dtype(dtype), form, num_warps=warps)
    same(c, a @ b)


@triton.jit
def _two_accumulators(a, b, c, steps):
    """Pointer loads two steps ahead, and accumulators whose first values the dots discard."""
    a_ring, b_ring = tlx.local_alloc((128, 32), tl.float16, 3), tlx.local_alloc((32, 64), tl.float16, 3)
    first, second = tl.full((128, 64), 7.0, tl.float32), tl.full((128, 64), 1.0, tl.float32)
    for k in range(-2, steps):
        if k >= 0:
            tlx.async_load_wait_group(1)
            first = tlx.async_dot(a_ring[k % 3], b_ring[k % 3], first, use_acc=k > 0)
            second = tlx.async_dot(a_ring[k % 3], b_ring[k % 3], second)
            first, second = tlx.async_dot_wait(0, (first, second))
        tlx.async_load(tile(a + (k + 2) * 4096, 128, 32), a_ring[(k + 2) % 3], mask=k + 2 < steps)
        tlx.async_load(tile(b + (k + 2) * 2048, 32, 64), b_ring[(k + 2) % 3], mask=k + 2 < steps)
        tlx.async_load_commit_group()
    tl.store(tile(c, 128, 64), first + 2 * second)


@case()
def pipelined_by_hand(run):
    a, b, c = integers((5, 128, 32)), integers((5, 32, 64), seed=1), np.zeros((128, 64), np.float32)
    run(_two_accumulators, (1,), a, b, c, 5, num_warps=8)
    same(c, 3 * (a.astype(np.float32) @ b.astype(np.float32)).sum(0) + 2)


@case((2, 8), (3, 328))
def the_gemm_example(run, slots, k):
    a, b, c = integers((200, k), most=2), integers((k, 136), seed=1, most=2), np.zeros((200, 136), np.float16)
    compiled = run(gemm, (2, 2), Block(a, (64, 64)), Block(b, (64, 128)), Block(c, (64, 128)), k, 128, 128, 64, slots)
    same(c, a.astype(np.float32) @ b.astype(np.float32))
    assert "convert_layout" not in compiled.asm["ttgir"]


@triton.jit
def _beside_plain_triton(a, b, c, steps):
    bias = tlx.local_alloc((64,), tl.float32, 1)
    tlx.local_store(bias, tl.arange(0, 64).to(tl.float32))
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(steps):
        acc = tl.dot(tl.load(tile(a + k * 4096, 64, 64)), b.load([k * 64, 0]), acc)
    tl.store(tile(c, 64, 64), acc + tlx.local_load(bias)[None, :])


@case()
def plain_loops_stay_pipelined(run):
    a, b, c = integers((4, 64, 64)), integers((4, 64, 64), seed=1), np.zeros((64, 64), np.float32)
    compiled = run(_beside_plain_triton, (1,), a, Block(b.reshape(256, 64), (64, 64)), c, 4)
    same(c, (a.astype(np.float32) @ b.astype(np.float32)).sum(0) + np.arange(64))
    assert "async_copy_global_to_local" in compiled.asm["ttgir"]


@triton.jit
def _through_branches(a, c, turns):
    square = tlx.local_alloc((64, 64), tl.float16, 1)
    tlx.local_store(square, tl.load(tile(a, 64, 64)))
    acc, turn = tl.load(tile(c, 64, 64)), 0
    while turn < turns:
        if turn % 2 == 0:
            acc = tlx.async_dot(square, square, acc)
        else:
            acc = tlx.async_dot(square, tlx.local_trans(square), acc)
        turn += 1
    tl.store(tile(c, 64, 64), tlx.async_dot_wait(0, acc))


@case()
def an_accumulator_stays_in_flight_through_branches(run):
    a, c = integers((64, 64), "float32"), np.ones((64, 64), np.float32)
    run(_through_branches, (1,), a.astype(np.float16), c, 3)
    same(c, 1 + 2 * a @ a + a @ a.T)


@case((False, 200), (True, 200), (True, 8))
def consumers_share_tiles_or_take_turns(run, take_turns, k):
    a, b, c = integers((300, k)), integers((k, 264), seed=1), np.zeros((300, 264), np.float16)
    rows = 128 if take_turns else 64
    blocks = Block(a, (rows, 64)), Block(b, (64, 128)), Block(c, (rows, 128))
    if take_turns:
        run(gemm_pingpong, (2,), *blocks, 300, 264, k, 128, 128, 64, 3)
    else:
        run(gemm, (3, 3), *blocks, k, 128, 128, 64, 3)
    same(c, a.astype(np.float32) @ b.astype(np.float32))
