# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Attention's forward pass for gfx1250. Each wave has its own queries, and all share rings of keys and values.

The blocks of keys go from last to first, so those that need a mask come first. Iteration t multiplies the queries by
block t of the keys, and the weights of iteration t - 1 by their values. The copies start in the order K0, K1, V0, K2,
V1, ...
"""

import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd.gfx1250 import tdm, wmma

from ..._stage import warp_pipeline_stage
from .tiles import accumulator_layout, lds_layout, operand_layout

# Below every score, and finite, so that a row which has seen no key yet gets weights of 0 rather than NaN.
_LOWEST = gl.constexpr(-3.0e38)


@gluon.jit
def _copy(source, key, rows, tile):
    pointer, stride, _ = source
    shape = (rows, tile.shape[1])
    start = pointer + key.to(gl.int64) * stride
    tdm.async_load(tdm.make_tensor_descriptor(start, shape, (stride, 1), tile.shape, tile.layout), [0, 0], tile)


@gluon.jit
def _fetch(source, key, rows, slot):
    """Starts the copy of a block other than the last. Past the first it copies that again, so that the counts hold."""
    _copy(source, gl.maximum(key, 0), rows, source[2].index(slot))


@gluon.jit
def _wait(S: gl.constexpr):
    """For the oldest copy in flight."""
    tdm.async_wait(2 * (S.stages - 1))


@gluon.jit
def _after(slot, S: gl.constexpr):
    """The next slot. `warp-pipeline` can follow such a counter from one loop into another."""
    return slot ^ 1 if S.stages == 2 else gl.where(slot == S.stages - 1, 0, slot + 1)


@gluon.jit
def _read_keys(k, slot, LAYOUT: gl.constexpr):
    return k[2].index(slot).permute([1, 0]).load(operand_layout(1, LAYOUT))


@gluon.jit
def _score(q, k_tile, LAYOUT: gl.constexpr):
    return wmma(q, k_tile, gl.zeros([q.shape[0], k_tile.shape[1]], gl.float32, LAYOUT))


@gluon.jit
def _hide(scores, visible):
    """Keeps the first `visible` scores of each row."""
    columns = gl.arange(0, scores.shape[1], gl.SliceLayout(0, scores.type.layout))[None, :]
    # Only this bit of a column comes from the lane. The rest is then a constant, and takes no register.
    of_lane = columns & 8
    return gl.where((columns & ~8) < visible[:, None] - of_lane, scores, float("-inf"))


@gluon.jit
def _larger(a, b):
    """The form that passes a NaN on needs no instructions to quieten its inputs."""
    return gl.maximum(a, b, tl.PropagateNan.ALL)


@gluon.jit
def _begin_softmax(scores, peak, scale):
    new_peak = _larger(peak, gl.reduce(scores, 1, _larger) * scale)
    return gl.exp2(scores * scale - new_peak[:, None]), gl.exp2(peak - new_peak), new_peak


@gluon.jit
def _sum_rows(x):
    """Sums even and odd columns apart, which are neighbours in registers, so that one instruction adds to both."""
    parts = x.reshape([x.shape[0], x.shape[1] // 16, 2, 4, 2])  # The first 2 is the lane's.
    sums = gl.sum(gl.sum(gl.sum(gl.sum(parts, 3), 1), 2), 1)
    return gl.convert_layout(sums, gl.SliceLayout(1, x.type.layout), assert_trivial=True)


@gluon.jit
def _end_softmax(weights, decay, total, acc, DTYPE: gl.constexpr):
    narrow = gl.convert_layout(weights.to(DTYPE), operand_layout(0, acc.type.layout), assert_trivial=True)
    return narrow, total * decay + _sum_rows(weights), acc * decay[:, None]


@gluon.jit
def _mainloop(state, q, k, v, visible, scale, last, first, stop, MASKED: gl.constexpr, S: gl.constexpr):
    """Iterations `first` to `stop`. Half of the waves multiply while the others do vector and memory work."""
    k_tile, weights, decay, peak, total, acc, previous = state
    layout: gl.constexpr = acc.type.layout
    for iteration in range(first, stop):
        key, slot = last - iteration * S.block_n, _after(previous, S)
        with warp_pipeline_stage("scores", priority=0):
            scores = _score(q, k_tile, layout)
        with warp_pipeline_stage("rescale", priority=1):
            narrow, total, acc = _end_softmax(weights, decay, total, acc, q.dtype)
            v_tile = v[2].index(previous).load(operand_layout(1, layout))
            _fetch(k, key - S.stages * S.block_n, S.block_n, slot)
        _wait(S)  # For the next keys. The late waves wait a stage later, just before the early ones read them.
        with warp_pipeline_stage("values", priority=0):
            acc = wmma(narrow, v_tile, acc)
        with warp_pipeline_stage("weights", priority=1):
            if MASKED:
                scores = _hide(scores, visible - key)
            weights, decay, peak = _begin_softmax(scores, peak, scale)
            k_tile = _read_keys(k, _after(slot, S), layout)
            _fetch(v, key - (S.stages - 1) * S.block_n, S.block_n, previous)
            previous = slot
        _wait(S)  # For this iteration's values.
    return k_tile, weights, decay, peak, total, acc, previous


@gluon.jit
def _head(pointer, batch_stride, head_stride, head):
    """Strides are multiples of 8, and written so that Triton knows it."""
    return pointer + (gl.program_id(2).to(gl.int64) * (batch_stride // 8) + head.to(gl.int64) * (head_stride // 8)) * 8


@gluon.jit
def _rows(pointer, stride, row, queries, LAYOUT: gl.constexpr, S: gl.constexpr):
    """The pointers of a block of queries or results, and their mask."""
    rows = row + gl.arange(0, S.block_m, gl.SliceLayout(1, LAYOUT))[:, None]
    columns = gl.arange(0, S.depth, gl.SliceLayout(0, LAYOUT))[None, :]
    return pointer + rows.to(gl.int64) * (stride // 8) * 8 + columns, rows < queries


_SIZES = [f"{tensor}_{axis}" for tensor in "qkvo" for axis in ("batch", "head", "row")] + ["group", "queries", "keys"]


@gluon.jit(do_not_specialize=_SIZES)
def attention_forward(
    q, k, v, o,
    q_batch, q_head, q_row, k_batch, k_head, k_row, v_batch, v_head, v_row, o_batch, o_head, o_row,
    group, queries, keys, scale, S: gl.constexpr,
):  # fmt: skip
    """The grid is blocks of queries × heads × batch. `scale` is positive and for base 2."""
    layout: gl.constexpr = accumulator_layout(S.warps, 1)
    by_row: gl.constexpr = gl.SliceLayout(1, layout)
    dtype: gl.constexpr = q.dtype.element_ty
    ring: gl.constexpr = (S.stages, S.block_n, S.depth)
    k_tiles = gl.allocate_shared_memory(dtype, ring, lds_layout(S.block_n, S.depth, False))
    v_tiles = gl.allocate_shared_memory(dtype, ring, lds_layout(S.block_n, S.depth, True))
    head = gl.program_id(1)
    k = (_head(k, k_batch, k_head, head // group), k_row, k_tiles)
    v = (_head(v, v_batch, v_head, head // group), v_row, v_tiles)

    row = (gl.num_programs(0) - 1 - gl.program_id(0)) * S.block_m  # A triangle's long rows start first.
    visible = gl.full([S.block_m], keys, gl.int32, by_row)
    if S.causal:
        keys = gl.minimum(keys, gl.minimum(row + S.block_m, queries))
        visible = gl.minimum(row + 1 + gl.arange(0, S.block_m, by_row), keys)
    iterations = gl.cdiv(keys, S.block_n)
    last = (iterations - 1) * S.block_n

    _copy(k, last, keys - last, k_tiles.index(0))
    _fetch(k, last - S.block_n, keys, 1)
    _copy(v, last, keys - last, v_tiles.index(0))
    for ahead in gl.static_range(2, S.stages):
        _fetch(k, last - ahead * S.block_n, keys, ahead)
        _fetch(v, last - (ahead - 1) * S.block_n, keys, ahead - 1)
    pointers, inside = _rows(_head(q, q_batch, q_head, head), q_row, row, queries, operand_layout(0, layout), S)
    q = gl.load(pointers, inside, 0.0)

    # Iteration 0 has no values yet.
    _wait(S)
    scores = _hide(_score(q, _read_keys(k, 0, layout), layout), visible - last)
    _fetch(k, last - S.stages * S.block_n, keys, 0)
    weights, decay, peak = _begin_softmax(scores, gl.full([S.block_m], _LOWEST, gl.float32, by_row), scale)
    _wait(S)
    k_tile = _read_keys(k, 1, layout)
    _fetch(v, last - (S.stages - 1) * S.block_n, keys, S.stages - 1)
    _wait(S)

    total, acc = gl.zeros([S.block_m], gl.float32, by_row), gl.zeros([S.block_m, S.depth], gl.float32, layout)
    state, masked = (k_tile, weights, decay, peak, total, acc, gl.to_tensor(0)), 1
    if S.causal:
        masked = gl.maximum(iterations - row // S.block_n, 1)
        state = _mainloop(state, q, k, v, visible, scale, last, 1, masked, True, S)
    state = _mainloop(state, q, k, v, visible, scale, last, masked, iterations, False, S)
    _, weights, decay, _, total, acc, slot = state

    narrow, total, acc = _end_softmax(weights, decay, total, acc, dtype)
    acc = wmma(narrow, v_tiles.index(slot).load(operand_layout(1, layout)), acc)
    pointers, inside = _rows(_head(o, o_batch, o_head, head), o_row, row, queries, layout, S)
    gl.store(pointers, (acc * (1 / total)[:, None]).to(o.dtype.element_ty), inside)
    tdm.async_wait(0)  # The spare copies must not outlive the workgroup's LDS.
