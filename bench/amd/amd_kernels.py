"""The AMD benchmark's kernels: two loops, each plain and with stages, and kernels that only rearrange bytes."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

import warpweave


@triton.jit
def gemm(a, b, c, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, STAGES: tl.constexpr = False):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    a += rows[:, None] * K + tl.arange(0, BK)[None, :]
    b += tl.arange(0, BK)[:, None] * N + cols[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(K // BK):
        if STAGES:
            with warpweave.warp_pipeline_stage("load"):
                left, right = tl.load(a), tl.load(b)
            with warpweave.warp_pipeline_stage("dot", priority=1):
                acc = tl.dot(left, right, acc)
        else:
            acc = tl.dot(tl.load(a), tl.load(b), acc)
        a += BK
        b += BK * N
    tl.store(c + rows[:, None] * N + cols[None, :], acc)


@triton.jit
def _softmax_step(scores, top, total, acc):
    new_top = tl.maximum(top, tl.max(scores, 1))
    weights, decay = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
    return weights, new_top, total * decay + tl.sum(weights, 1), acc * decay[:, None]


@triton.jit
def attention(q, k, v, out, length, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr, STAGES: tl.constexpr = False):
    """Base-2 softmax with no scale. Program (i, h) takes block i of the queries of head h."""
    rows = (tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)) * BM + tl.arange(0, BM)
    dims, keys = tl.arange(0, D), tl.program_id(1) * length + tl.arange(0, BN)
    queries = tl.load(q + rows[:, None] * D + dims[None, :])
    top, total = tl.full((BM,), -1e30, tl.float32), tl.full((BM,), 1e-30, tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for start in range(0, length, BN):
        k_tile = k + (start + keys)[None, :] * D + dims[:, None]
        v_tile = v + (start + keys)[:, None] * D + dims[None, :]
        if STAGES:
            with warpweave.warp_pipeline_stage("keys", priority=1):
                tile = tl.load(k_tile)
            with warpweave.warp_pipeline_stage("scores"):
                scores = tl.dot(queries, tile)
            with warpweave.warp_pipeline_stage("softmax", priority=1):
                weights, top, total, acc = _softmax_step(scores, top, total, acc)
                narrow, values = weights.to(queries.dtype), tl.load(v_tile)
            with warpweave.warp_pipeline_stage("values"):
                acc = tl.dot(narrow, values, acc)
        else:
            weights, top, total, acc = _softmax_step(tl.dot(queries, tl.load(k_tile)), top, total, acc)
            acc = tl.dot(weights.to(queries.dtype), tl.load(v_tile), acc)
    tl.store(out + rows[:, None] * D + dims[None, :], acc / total[:, None])


@gluon.jit
def move_bits(source, target, FLAT: gl.constexpr, VIA: gl.constexpr, ORDER: gl.constexpr):
    """Transposes each block as a tensor of shape 2 x ... x 2. With `VIA`, a `convert_layout` moves the data."""
    size: gl.constexpr = FLAT.shape[0]
    start = gl.program_id(0) * size
    x = gl.load(source + start + gl.arange(0, size, layout=FLAT))
    if VIA is not None:
        x = gl.convert_layout(x, VIA)
    y = x.reshape([2] * len(ORDER)).permute(gl.tuple(ORDER)).reshape(size)
    gl.store(target + start + gl.arange(0, size, layout=y.type.layout), y)


@triton.jit
def interleave(luma, blue, red, target, SIZE: tl.constexpr):
    """Three planes of bytes become words of luma, blue, luma, red."""
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    chroma = tl.interleave(tl.load(blue + at), tl.load(red + at))
    pixels = tl.interleave(tl.load(luma + tl.program_id(0) * 2 * SIZE + tl.arange(0, 2 * SIZE)), chroma)
    tl.store(target + tl.program_id(0) * 4 * SIZE + tl.arange(0, 4 * SIZE), pixels)


def bit_layout(bits, lanes):
    """The layout of one wave in which bit i of the register and lane index is bit `bits[i]` of the element's."""
    registers = len(bits) - (lanes.bit_length() - 1)
    bases = [[1 << bit] for bit in bits]
    return gl.DistributedLinearLayout(bases[:registers], bases[registers:], [], [], [1 << len(bits)])


def moving(bits, lanes, convert=True):
    """`move_bits`'s constants for the transposition whose output bit i is input bit `bits[i]`."""
    return {
        "FLAT": bit_layout(range(len(bits)), lanes),
        "VIA": bit_layout(bits, lanes) if convert else None,
        "ORDER": tuple(len(bits) - 1 - bit for bit in reversed(bits)),
    }
