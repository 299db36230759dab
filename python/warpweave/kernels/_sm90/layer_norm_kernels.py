# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Layer norm for sm_90. A cluster takes a run of rows, and each of its CTAs the same columns of every row."""

import triton
import triton.language as tl

from ... import tlx
from .._shared.ring import wait_full


@triton.jit
def _columns(N, width, S: tl.constexpr):
    """This CTA's first column, and how many it has."""
    first = tl.program_id(0) % S.cluster * width
    return first, min(width, N - first)


@triton.jit
def _first_row(cluster, run, extra, S: tl.constexpr):
    clusters = (tl.num_programs(0) // S.cluster).to(tl.int64)
    return cluster * run + extra - extra * (clusters - cluster) // clusters * (clusters - cluster) // clusters


@triton.jit
def _rows(M, run, extra, S: tl.constexpr):
    """This cluster's first row, and how many it has: a run, and a share of `extra` that falls from first to last."""
    cluster = (tl.program_id(0) // S.cluster).to(tl.int64)
    if extra is None:
        return cluster * run, min(M - cluster * run, run).to(tl.int32)
    else:
        first = _first_row(cluster, run, extra, S)
        return first, (_first_row(cluster + 1, run, extra, S) - first).to(tl.int32)


@triton.jit
def _make_ring(pointer, S: tl.constexpr):
    tiles = tlx.local_alloc((S.block,), tlx.dtype_of(pointer), S.slots)
    if S.ragged:  # The copies leave the end of each buffer alone.
        for slot in tl.static_range(S.slots):
            tlx.local_store(tiles[slot], tl.zeros((S.block,), tlx.dtype_of(pointer)))
    return tiles, tlx.alloc_barriers(S.slots)


@triton.jit
def _fetch(ring, source, at, rows, length, S: tl.constexpr):
    tiles, full = ring
    pointer, stride = source
    if at < rows:
        size = tl.cdiv(length * tlx.size_of(tlx.dtype_of(pointer)), 16) * 16
        slot = at % S.slots
        tlx.barrier_expect_bytes(full[slot], size)
        tlx.async_load(pointer + at * stride, tiles[slot], bulk=True, bulk_size=size, barrier=full[slot])


@triton.jit
def _read(ring, at, length, S: tl.constexpr):
    values = tlx.local_load(ring[0][wait_full(ring[1], at, S.slots)]).to(tl.float32)
    return _clip(values, length, S)


@triton.jit
def _clip(values, length, S: tl.constexpr):
    return tl.where(tl.arange(0, S.block) < length, values, 0.0) if S.ragged else values


@triton.jit
def _inside(length, S: tl.constexpr):
    return tl.arange(0, S.block) < length if S.ragged else tl.full((S.block,), True, tl.int1)


@triton.jit
def _make_exchange(S: tl.constexpr):
    """Two sets of mailboxes: a CTA gets at most one row ahead of its peers."""
    return tlx.local_alloc((S.cluster, 2), tl.float32, 2), tlx.alloc_barriers(2)


@triton.jit
def _gather(exchange, at, first, second, S: tl.constexpr):
    """Each CTA's two numbers, through distributed shared memory."""
    boxes, arrived = exchange
    tlx.barrier_expect_bytes(arrived[at % 2], S.cluster * 8)
    own, pair = boxes[at % 2][tlx.cluster_cta_rank()], tl.where(tl.arange(0, 2) == 0, first, second)
    for rank in tl.static_range(S.cluster):
        tlx.async_remote_shmem_store(own, pair, rank, arrived[at % 2])
    return tl.split(tlx.local_load(boxes[wait_full(arrived, at, 2)]))


@triton.jit
def _add_pairs(a, b, c, d):
    return a + c, b + d


@triton.jit(do_not_specialize=["M", "run", "extra"])
def layer_norm_forward(x, weight, bias, y, mean, rstd, x_stride, M, N, width, run, extra, eps, S: tl.constexpr):
    column, length = _columns(N, width, S)
    row, rows = _rows(M, run, extra, S)
    ring, source = _make_ring(x, S), (x + row * x_stride + column, x_stride.to(tl.int64))
    if S.cluster > 1:
        exchange = _make_exchange(S)
    for at in tl.static_range(S.slots):
        _fetch(ring, source, at, rows, length, S)
    columns, inside = column + tl.arange(0, S.block), _inside(length, S)
    gain = 1.0 if weight is None else tl.load(weight + columns, inside, 0.0)
    offset = 0.0 if bias is None else tl.load(bias + columns, inside, 0.0)

    for at in range(rows):
        values = _read(ring, at, length, S)
        centre = tl.sum(values) / length
        _fetch(ring, source, at + S.slots, rows, length, S)
        squares = tl.sum(_clip((values - centre) * (values - centre), length, S))
        if S.cluster > 1:
            # Squares about each CTA's own mean combine without cancellation.
            centres, parts = _gather(exchange, at, centre, squares, S)
            lengths = tl.minimum(width, N - tl.arange(0, S.cluster) * width)
            centre = tl.sum(centres * lengths) / N
            squares = tl.sum(parts + lengths * (centres - centre) * (centres - centre))
        factor = tl.rsqrt(squares / N + eps)
        tl.store(y + (row + at) * N + columns, (values - centre) * factor * gain + offset, inside)
        tl.store(mean + row + at, centre, column == 0)
        tl.store(rstd + row + at, factor, column == 0)


@triton.jit
def _read_terms(x, dy, gains, centre, factor):
    """The normalised row, and the incoming gradient without and with the weight."""
    normal, incoming = (tlx.local_load(x) - centre) * factor, tlx.local_load(dy).to(tl.float32)
    return normal, incoming, incoming if gains is None else incoming * tlx.local_load(gains[0])


@triton.jit(do_not_specialize=["M", "run", "extra"])
def layer_norm_backward(
    x, dy, weight, mean, rstd, dx, sums, x_stride, dy_stride, M, N, width, run, extra, S: tl.constexpr
):
    """`sums` gets two rows from each cluster: its share of the weight's gradient, and of the bias's.

    Those two take half of the registers, so a row is read from shared memory again once its sums are known.
    """
    column, length = _columns(N, width, S)
    row, rows = _rows(M, run, extra, S)
    x_ring, x_source = _make_ring(x, S), (x + row * x_stride + column, x_stride.to(tl.int64))
    dy_ring, dy_source = _make_ring(dy, S), (dy + row * dy_stride + column, dy_stride.to(tl.int64))
    if S.cluster > 1:
        exchange = _make_exchange(S)
    for at in tl.static_range(S.slots - 1):
        _fetch(x_ring, x_source, at, rows, length, S)
        _fetch(dy_ring, dy_source, at, rows, length, S)
    lanes, inside = tl.arange(0, S.block), _inside(length, S)
    gains = None if weight is None else tlx.local_alloc((S.block,), tlx.dtype_of(weight), 1)
    if gains is not None:
        tlx.local_store(gains[0], tl.load(weight + column + lanes, inside, 0.0))
    d_weight, d_bias = tl.zeros((S.block,), tl.float32), tl.zeros((S.block,), tl.float32)
    centre, factor = tl.load(mean + row), tl.load(rstd + row)

    for at in range(rows):
        # A branch at the end of the loop would have LLVM sink the sums below it, and keep their terms alive.
        _fetch(x_ring, x_source, at + S.slots - 1, rows, length, S)
        _fetch(dy_ring, dy_source, at + S.slots - 1, rows, length, S)
        following = row + min(at + 1, rows - 1)
        next_centre, next_factor = tl.load(mean + following), tl.load(rstd + following)
        tiles = x_ring[0][wait_full(x_ring[1], at, S.slots)], dy_ring[0][wait_full(dy_ring[1], at, S.slots)]
        normal, _, scaled = _read_terms(*tiles, gains, centre, factor)
        total, along = tl.reduce((scaled, scaled * normal), 0, _add_pairs)
        if S.cluster > 1:
            total, along = tl.reduce(_gather(exchange, at, total, along, S), 0, _add_pairs)
        tl.debug_barrier()  # Or `ptxas` reads the whole row ahead of the sums, and spills it.
        normal, incoming, scaled = _read_terms(*tiles, gains, centre, factor)
        d_weight += incoming * normal
        d_bias += incoming
        tl.store(dx + ((row + at) * N + column) + lanes, (scaled - total / N - normal * (along / N)) * factor, inside)
        centre, factor = next_centre, next_factor

    sums += (tl.program_id(0) // S.cluster).to(tl.int64) * 2 * N + column + lanes
    tl.store(sums, d_weight, inside)
    tl.store(sums + N, d_bias, inside)
