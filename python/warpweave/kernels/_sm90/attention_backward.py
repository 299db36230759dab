# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Attention's backward pass for sm_90. A CTA keeps a block of keys, and the queries of their heads stream past it.

Scores are transposed, keys by queries, so that they feed the next dots from registers.
"""

import triton
import triton.language as tl

from ... import tlx
from .._shared.ring import wait_empty, wait_full
from .attention_forward import BLOCK

ROWS = tl.constexpr(64)  # queries in an iteration

_SLOTS = tl.constexpr(2)
_DQ_SLOTS = tl.constexpr(1)


@triton.jit
def _first_query(S: tl.constexpr):
    return tl.program_id(0) * BLOCK if S.causal else 0


@triton.jit
def _produce(q, k, v, do, lse, delta, resident, stream, heads, group, queries, S: tl.constexpr):
    k_tile, v_tile, loaded = resident
    q_tiles, do_tiles, lse_rows, delta_rows, q_full, do_full, empty = stream
    batch, shared_head, key = tl.program_id(2), tl.program_id(1), tl.program_id(0) * BLOCK
    row_bytes: tl.constexpr = S.depth * tlx.size_of(tlx.dtype_of(q))
    tlx.barrier_expect_bytes(loaded[0], 2 * BLOCK * row_bytes)
    tlx.async_descriptor_load(k, k_tile[0], [batch, shared_head, key, 0], loaded[0])
    tlx.async_descriptor_load(v, v_tile[0], [batch, shared_head, key, 0], loaded[0])
    count = tl.cast(0, tl.uint32)
    for head in range(shared_head * group, (shared_head + 1) * group):
        first = (batch * heads + head).to(tl.int64) * (tl.cdiv(queries, BLOCK) * BLOCK)
        for row in range(_first_query(S), queries, ROWS):
            slot = wait_empty(empty, count, _SLOTS)
            tlx.barrier_expect_bytes(q_full[slot], ROWS * (row_bytes + 4))
            tlx.async_descriptor_load(q, q_tiles[slot], [batch, head, row, 0], q_full[slot])
            tlx.async_load(lse + first + row, lse_rows[slot], bulk=True, barrier=q_full[slot])
            tlx.barrier_expect_bytes(do_full[slot], ROWS * (row_bytes + 4))
            tlx.async_descriptor_load(do, do_tiles[slot], [batch, head, row, 0], do_full[slot])
            tlx.async_load(delta + first + row, delta_rows[slot], bulk=True, barrier=do_full[slot])
            count += 1


@triton.jit
def _add_up_queries(dq, outgoing, heads, group, queries, S: tl.constexpr):
    """Adds this block's share of the queries' gradient to those of the other CTAs."""
    tiles, full, empty = outgoing
    count = tl.cast(0, tl.uint32)
    for head in range(tl.program_id(1) * group, (tl.program_id(1) + 1) * group):
        first = (tl.program_id(2) * heads + head) * tl.cdiv(queries, ROWS)
        for row in range(_first_query(S), queries, ROWS):
            slot = wait_full(full, count, _DQ_SLOTS)
            tlx.async_descriptor_store(dq, tiles[slot], [first + row // ROWS, 0, 0], store_reduce="add")
            tlx.async_descriptor_store_wait(0)
            tlx.barrier_arrive(empty[slot])
            count += 1


@triton.jit
def _mainloop(
    state, resident, stream, outgoing, ds_tile, start, end, keys, scale, MASKED: tl.constexpr, S: tl.constexpr
):
    dk, dv, count = state
    k_tile, v_tile, _ = resident
    q_tiles, do_tiles, lse_rows, delta_rows, q_full, do_full, empty = stream
    dq_tiles, dq_full, dq_empty = outgoing
    dtype: tl.constexpr = tlx.dtype_of(k_tile)
    for row in range(start, end, ROWS):
        slot = wait_full(q_full, count, _SLOTS)
        scores = tlx.async_dot(k_tile[0], tlx.local_trans(q_tiles[slot]))
        wait_full(do_full, count, _SLOTS)
        d_weights = tlx.async_dot(v_tile[0], tlx.local_trans(do_tiles[slot]))
        lse = tlx.local_load(lse_rows[slot])
        weights = tl.exp2(tlx.async_dot_wait(1, scores) * scale - lse[None, :])
        if MASKED:
            key = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            first = tl.where(key < keys, key - row if S.causal else 0, ROWS)
            weights = tl.where(tl.arange(0, ROWS)[None, :] >= first[:, None], weights, 0.0)
        delta = tlx.local_load(delta_rows[slot])
        d_weights = tlx.async_dot_wait(0, d_weights)
        dv = tlx.async_dot(weights.to(dtype), do_tiles[slot], dv)
        d_scores = (weights * (d_weights - delta[None, :])).to(dtype)
        tlx.local_store(ds_tile[0], d_scores)
        dq = tlx.async_dot(tlx.local_trans(k_tile[0]), ds_tile[0])
        dk = tlx.async_dot(d_scores, q_tiles[slot], dk)
        dq = tlx.async_dot_wait(1, dq)
        out = wait_empty(dq_empty, count, _DQ_SLOTS)
        tlx.local_store(dq_tiles[out], dq)
        tlx.barrier_arrive(dq_full[out])
        dk, dv = tlx.async_dot_wait(0, (dk, dv))
        tlx.barrier_arrive(empty[slot])
        count += 1
    return dk, dv, count


@triton.jit(do_not_specialize=["heads", "group", "queries", "keys"])
def attention_backward(
    q, k, v, do, lse, delta, dq, dk, dv, heads, group, queries, keys, scale, factor, S: tl.constexpr
):
    """`dq` holds a transposed fp32 tile for each `ROWS` queries. `scale` is for base 2, and `factor` for base e."""
    dtype: tl.constexpr = tlx.dtype_of(q)
    resident = (
        tlx.local_alloc((BLOCK, S.depth), dtype, 1),
        tlx.local_alloc((BLOCK, S.depth), dtype, 1),
        tlx.alloc_barriers(1),
    )
    stream = (
        tlx.local_alloc((ROWS, S.depth), dtype, _SLOTS),
        tlx.local_alloc((ROWS, S.depth), dtype, _SLOTS),
        tlx.local_alloc((ROWS,), tl.float32, _SLOTS),
        tlx.local_alloc((ROWS,), tl.float32, _SLOTS),
        tlx.alloc_barriers(_SLOTS),
        tlx.alloc_barriers(_SLOTS),
        tlx.alloc_barriers(_SLOTS),
    )
    outgoing = (
        tlx.local_alloc((S.depth, ROWS), tl.float32, _DQ_SLOTS),
        tlx.alloc_barriers(_DQ_SLOTS),
        tlx.alloc_barriers(_DQ_SLOTS),
    )
    ds_tile = tlx.local_alloc((BLOCK, ROWS), dtype, 1)

    with tlx.async_tasks():
        with tlx.async_task("default"):
            k_tile, v_tile, loaded = resident
            key = tl.program_id(0) * BLOCK
            # Only the diagonal, and a block that runs past the last key, have scores to hide.
            masked = min(key + BLOCK, queries) if S.causal else 0
            if S.ragged and key + BLOCK > keys:
                masked = queries
            zero = tl.zeros((BLOCK, S.depth), tl.float32)
            state = (zero, zero, tl.cast(0, tl.uint32))
            tlx.barrier_wait(loaded[0], 0)
            for _ in range(group):
                if S.causal or S.ragged:
                    state = _mainloop(
                        state, resident, stream, outgoing, ds_tile, _first_query(S), masked, keys, scale, True, S
                    )
                state = _mainloop(state, resident, stream, outgoing, ds_tile, masked, queries, keys, scale, False, S)
            place = (tl.program_id(2), tl.program_id(1), key, 0)
            tlx.local_store(v_tile[0], state[1].to(dtype))
            tlx.async_descriptor_store(dv, v_tile[0], place)
            tlx.local_store(k_tile[0], (state[0] * factor).to(dtype))
            tlx.async_descriptor_store(dk, k_tile[0], place)
            tlx.async_descriptor_store_wait(0)
        with tlx.async_task(num_warps=1, registers=24):
            _produce(q, k, v, do, lse, delta, resident, stream, heads, group, queries, S)
        with tlx.async_task(num_warps=1, registers=24):
            _add_up_queries(dq, outgoing, heads, group, queries, S)


@triton.jit
def _tile(pointer, strides, DEPTH: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    pointer += tl.program_id(2).to(tl.int64) * strides[0] + tl.program_id(1).to(tl.int64) * strides[1]
    return pointer + rows[:, None] * strides[2] + tl.arange(0, DEPTH)[None, :], rows


@triton.jit
def _head():
    return (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)).to(tl.int64)


@triton.jit(do_not_specialize=["queries"])
def prepare_backward(o, do, delta, dq, o_strides, do_strides, queries, DEPTH: tl.constexpr):
    """Makes `delta`, the sum of `o * do` in each row, and clears `dq`."""
    o, rows = _tile(o, o_strides, DEPTH)
    do, _ = _tile(do, do_strides, DEPTH)
    inside = rows[:, None] < queries
    products = tl.load(o, inside, 0.0).to(tl.float32) * tl.load(do, inside, 0.0).to(tl.float32)
    tl.store(delta + _head() * (tl.cdiv(queries, BLOCK) * BLOCK) + rows, tl.sum(products, 1))
    tl.store(dq + (_head() * tl.num_programs(0) + tl.program_id(0)) * (ROWS * DEPTH) + tl.arange(0, ROWS * DEPTH), 0.0)


@triton.jit(do_not_specialize=["queries"])
def finish_backward(sums, dq, strides, queries, factor, DEPTH: tl.constexpr):
    sums += (_head() * tl.num_programs(0) + tl.program_id(0)) * (ROWS * DEPTH)
    tile = tl.load(sums + tl.arange(0, ROWS)[:, None] + tl.arange(0, DEPTH)[None, :] * ROWS)
    dq, rows = _tile(dq, strides, DEPTH)
    tl.store(dq, (tile * factor).to(dq.dtype.element_ty), rows[:, None] < queries)
