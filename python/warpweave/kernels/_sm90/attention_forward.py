# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Attention's forward pass for sm_90: a producer, and two warp groups with 64 queries each."""

import triton
import triton.language as tl

from ... import tlx
from .._shared.ring import wait_empty, wait_full
from .tile_queue import allocate_queue, ask_for_next, deal_tiles, first_tile, next_tile

ROWS = tl.constexpr(64)
PARTS = tl.constexpr(2)
BLOCK = tl.constexpr(128)  # queries in a tile, and keys in an iteration

_SLOTS = tl.constexpr(4)
_QUERY_SLOTS = tl.constexpr(2)
_PINGPONG = tl.constexpr(14)  # This named barrier and the next.
_BOTH = tl.constexpr(256)
_GROUP_TILES = tl.constexpr(256)  # Their keys and values take 16 MB of L2.


@triton.jit
def _count_tiles(sizes):
    batches, heads, _, queries, _ = sizes
    return batches * heads * tl.cdiv(queries, BLOCK)


@triton.jit
def _locate(tile, sizes, S: tl.constexpr):
    """A tile's batch, head and first query, and the first key of its last block."""
    batches, heads, _, queries, keys = sizes
    blocks, last = tl.cdiv(queries, BLOCK), (keys - 1) // BLOCK
    head, block = tile // blocks, tile % blocks
    if S.causal:  # In each group of heads, the longest rows go first, so that short ones even out the end.
        width, later = tl.cdiv(_GROUP_TILES, blocks), _count_tiles(sizes) - 1 - tile
        first = later // (width * blocks) * width
        width = min(width, batches * heads - first)
        later -= first * blocks
        head, block = first + later % width, later // width
        last = min(last, block)
    return head // heads, head % heads, block * BLOCK, last * BLOCK


@triton.jit
def _load(desc, ring, count, batch, head, key, S: tl.constexpr):
    tiles, full, empty = ring
    slot = wait_empty(empty, count, _SLOTS)
    tlx.barrier_expect_bytes(full[slot], BLOCK * S.depth * tlx.size_of(tlx.dtype_of(desc)))
    tlx.async_descriptor_load(desc, tiles[slot], [batch, head, key, 0], full[slot])
    return count + 1


@triton.jit
def _produce(q, k, v, queries, ring, queue, sizes, S: tl.constexpr):
    """Keys and values share a ring, in the order of their use: a block's values follow the next block's keys."""
    tiles, full, empty = queries
    count = tl.cast(0, tl.uint32)
    tile, taken = first_tile(1), 0
    while tile < _count_tiles(sizes):
        ask_for_next(queue)
        batch, head, row, last = _locate(tile, sizes, S)
        shared_head = head // sizes[2]
        count = _load(k, ring, count, batch, shared_head, last, S)
        for part in tl.static_range(PARTS):
            slot = wait_empty(empty, taken * PARTS + part, _QUERY_SLOTS * PARTS)
            tlx.barrier_expect_bytes(full[slot], ROWS * S.depth * tlx.size_of(tlx.dtype_of(q)))
            tlx.async_descriptor_load(q, tiles[slot], [batch, head, row + part * ROWS, 0], full[slot])
        for key in range(last, 0, -BLOCK):
            count = _load(k, ring, count, batch, shared_head, key - BLOCK, S)
            count = _load(v, ring, count, batch, shared_head, key, S)
        count = _load(v, ring, count, batch, shared_head, 0, S)
        tile, taken = next_tile(queue, taken, 1), taken + 1


@triton.jit
def _pingpong_wait(PART: tl.constexpr, S: tl.constexpr):
    if S.pingpong:
        tlx.named_barrier_wait(_PINGPONG + PART, _BOTH)


@triton.jit
def _pingpong_arrive(PART: tl.constexpr, S: tl.constexpr):
    if S.pingpong:
        tlx.named_barrier_arrive(_PINGPONG + 1 - PART, _BOTH)


@triton.jit
def _sum_in_threads(weights):
    """Four sums for each row, one in each of the threads that hold it. They meet once, after the loop."""
    return tl.sum(tl.sum(tl.reshape(weights, (ROWS, BLOCK // 8, 4, 2)), 3), 1)


@triton.jit
def _attend(o, lse, queries, ring, queue, sizes, scale, PART: tl.constexpr, S: tl.constexpr):
    q_tiles, q_full, q_empty = queries
    tiles, full, empty = ring
    dtype: tl.constexpr = tlx.dtype_of(o)
    count = tl.cast(0, tl.uint32)
    if PART == 1:
        _pingpong_arrive(PART, S)
    tile, taken = first_tile(1), 0
    while tile < _count_tiles(sizes):
        batch, head, row, last = _locate(tile, sizes, S)
        row += PART * ROWS
        own = wait_full(q_full, taken * PARTS + PART, _QUERY_SLOTS * PARTS)

        # The keys go from last to first, so only this first block has any to hide.
        slot = wait_full(full, count, _SLOTS)
        scores = tlx.async_dot(q_tiles[own], tlx.local_trans(tiles[slot]))
        if taken > 0:  # The tile before left through its queries' buffer.
            tlx.async_descriptor_store_wait(0)
            tlx.barrier_arrive(q_empty[own ^ PARTS])
        scores = tlx.async_dot_wait(0, scores)
        tlx.barrier_arrive(empty[slot])
        count += 1
        if S.causal or S.ragged:
            visible = tl.full((ROWS,), sizes[4] - last, tl.int32)
            if S.causal:
                visible = tl.minimum(visible, row - last + 1 + tl.arange(0, ROWS))
            scores = tl.where(tl.arange(0, BLOCK)[None, :] < visible[:, None], scores, float("-inf"))
        peak = tl.max(scores, 1) * scale
        weights = tl.exp2(scores * scale - peak[:, None])
        total = _sum_in_threads(weights)
        narrow = weights.to(dtype)
        acc = tl.zeros((ROWS, S.depth), tl.float32)
        decay = tl.zeros((ROWS,), tl.float32)

        # A block's softmax runs under the dot of the block before with its values.
        for _ in range(0, last, BLOCK):
            slot = wait_full(full, count, _SLOTS)
            _pingpong_wait(PART, S)
            scores = tlx.async_dot(q_tiles[own], tlx.local_trans(tiles[slot]))
            acc *= decay[:, None]
            values = wait_full(full, count + 1, _SLOTS)
            acc = tlx.async_dot(narrow, tiles[values], acc)
            _pingpong_arrive(PART, S)
            scores = tlx.async_dot_wait(1, scores)
            tlx.barrier_arrive(empty[slot])
            new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
            weights = tl.exp2(scores * scale - new_peak[:, None])
            decay = tl.exp2(peak - new_peak)
            total = total * decay[:, None] + _sum_in_threads(weights)
            peak = new_peak
            acc = tlx.async_dot_wait(0, acc)
            tlx.barrier_arrive(empty[values])
            narrow = weights.to(dtype)
            count += 2

        # Were this multiply the same as the loop's, LLVM would move both to the loop's end, from under the next dot.
        decay = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [decay], tl.float32, False, 1)
        acc *= decay[:, None]
        values = wait_full(full, count, _SLOTS)
        acc = tlx.async_dot(narrow, tiles[values], acc)
        sums = tl.sum(total, 1)
        first = ((batch * sizes[1] + head).to(tl.int64) * tl.cdiv(sizes[3], BLOCK)) * BLOCK + row
        tl.store(lse + first + tl.arange(0, ROWS), peak + tl.log2(sums))
        tile, taken = next_tile(queue, taken, 1), taken + 1
        acc = tlx.async_dot_wait(0, acc)
        tlx.barrier_arrive(empty[values])
        count += 1
        tlx.local_store(q_tiles[own], (acc * (1 / sums)[:, None]).to(dtype))
        tlx.async_descriptor_store(o, q_tiles[own], [batch, head, row, 0])
    tlx.async_descriptor_store_wait(0)
    if PART == 0:  # Takes up the last arrival, so that the barriers end as they began.
        _pingpong_wait(PART, S)


@triton.jit(do_not_specialize=["batches", "heads", "group", "queries", "keys"])
def attention_forward(q, k, v, o, lse, counter, batches, heads, group, queries, keys, scale, S: tl.constexpr):
    """`scale` is positive and for base 2, like `lse`, whose rows are padded to whole blocks."""
    sizes = (batches, heads, group, queries, keys)
    dtype: tl.constexpr = tlx.dtype_of(q)
    slots: tl.constexpr = _QUERY_SLOTS * PARTS
    q_ring = (tlx.local_alloc((ROWS, S.depth), dtype, slots), tlx.alloc_barriers(slots), tlx.alloc_barriers(slots))
    ring = (
        tlx.local_alloc((BLOCK, S.depth), dtype, _SLOTS),
        tlx.alloc_barriers(_SLOTS),
        tlx.alloc_barriers(_SLOTS, arrive_count=PARTS),
    )
    queue = allocate_queue(_count_tiles(sizes), PARTS + 1, 1)
    with tlx.async_tasks():
        with tlx.async_task("default"):
            _attend(o, lse, q_ring, ring, queue, sizes, scale, 0, S)
        with tlx.async_task(num_warps=4, registers=232):
            _attend(o, lse, q_ring, ring, queue, sizes, scale, 1, S)
        with tlx.async_task(num_warps=1, registers=40):
            _produce(q, k, v, q_ring, ring, queue, sizes, S)
        with tlx.async_task(num_warps=1, registers=40):
            deal_tiles(queue, counter, 1)
