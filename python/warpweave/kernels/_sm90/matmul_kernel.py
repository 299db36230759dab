# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""The GEMM for sm_90."""

import triton
import triton.language as tl

from ... import tlx
from .._shared.gemm import locate
from .._shared.ring import wait_empty, wait_full
from .tile_queue import allocate_queue, ask_for_next, deal_tiles, first_tile, next_tile


@triton.jit
def _count_tiles(M, N, S: tl.constexpr):
    return tl.cdiv(M, S.block_m * S.cluster) * tl.cdiv(N, S.block_n)


@triton.jit
def _corner(matrix, batch, row, column):
    """Only a batch of matrices has a third coordinate."""
    return (batch, row, column) if len(matrix.block_shape) == 3 else (row, column)


@triton.jit
def _load_half(b, tile, full, batch, column, k, HALF: tl.constexpr, S: tl.constexpr):
    width: tl.constexpr = S.block_n // 2
    if S.b_transposed:
        part = tlx.local_slice(tile, [HALF * width, 0], [width, S.block_k])
        tlx.async_descriptor_load(b, part, _corner(b, batch, column + HALF * width, k), full, multicast_targets=[0, 1])
    else:
        part = tlx.local_slice(tile, [0, HALF * width], [S.block_k, width])
        tlx.async_descriptor_load(b, part, _corner(b, batch, k, column + HALF * width), full, multicast_targets=[0, 1])


@triton.jit
def load(a, b, operands, count, row, column, k, S: tl.constexpr, batch=0):
    a_tiles, b_tiles, full, empty = operands
    slot = wait_empty(empty, count, S.stages)
    tlx.barrier_expect_bytes(full[slot], (S.block_m + S.block_n) * S.block_k * tlx.size_of(tlx.dtype_of(a)))
    for part in tl.static_range(S.partitions):
        top = row + part * (S.block_m // S.partitions)
        if S.a_transposed:
            tlx.async_descriptor_load(a, a_tiles[slot * S.partitions + part], _corner(a, batch, k, top), full[slot])
        else:
            tlx.async_descriptor_load(a, a_tiles[slot * S.partitions + part], _corner(a, batch, top, k), full[slot])
    # The CTAs of a cluster have the same columns. Each loads half of them, for both.
    if S.cluster > 1:
        if tlx.cluster_cta_rank() == 0:
            _load_half(b, b_tiles[slot], full[slot], batch, column, k, 0, S)
        else:
            _load_half(b, b_tiles[slot], full[slot], batch, column, k, 1, S)
    elif S.b_transposed:
        tlx.async_descriptor_load(b, b_tiles[slot], _corner(b, batch, column, k), full[slot])
    else:
        tlx.async_descriptor_load(b, b_tiles[slot], _corner(b, batch, k, column), full[slot])


@triton.jit
def _produce(a, b, operands, queue, M, N, K, S: tl.constexpr):
    count, tile, taken = tl.cast(0, tl.uint32), first_tile(S.cluster), tl.cast(0, tl.uint32)
    while tile < _count_tiles(M, N, S):
        ask_for_next(queue)
        row, column = locate(tile, M, N, S)
        for k in range(0, K, S.block_k):
            load(a, b, operands, count, row, column, k, S)
            count += 1
        tile, taken = next_tile(queue, taken, S.cluster), taken + 1


@triton.jit
def start_dot(operands, count, acc, PART: tl.constexpr, S: tl.constexpr):
    a_tiles, b_tiles, full, _ = operands
    slot = wait_full(full, count, S.stages)
    left, right = a_tiles[slot * S.partitions + PART], b_tiles[slot]
    return tlx.async_dot(
        tlx.local_trans(left) if S.a_transposed else left, tlx.local_trans(right) if S.b_transposed else right, acc
    )


@triton.jit
def release(operands, count, S: tl.constexpr):
    empty = operands[3][count % S.stages]
    if S.cluster > 1:  # Both producers write to this slot.
        for rank in tl.static_range(S.cluster):
            tlx.barrier_arrive(empty, remote_cta_rank=rank)
    else:
        tlx.barrier_arrive(empty)


@triton.jit
def halves(values):
    """The left and the right half of the columns. No thread exchanges an element for this."""
    return tl.split(tl.permute(tl.reshape(values, (values.shape[0], 2, values.shape[1] // 2)), (0, 2, 1)))


@triton.jit
def _write(c, results, count, values, row, column, PART: tl.constexpr, S: tl.constexpr):
    """Sends a partition's results out in subtiles, which leaves shared memory to the operands."""
    subtiles, full, empty = results
    if values.shape[1] > S.subtile:
        left, right = halves(values)
        count = _write(c, results, count, left, row, column, PART, S)
        count = _write(c, results, count, right, row, column + left.shape[1], PART, S)
    else:
        slot = PART * S.subtiles + count % S.subtiles
        if S.epilogue:
            tlx.barrier_wait(empty[slot], count // S.subtiles & 1 ^ 1)
            tlx.local_store(subtiles[slot], values)
            tlx.barrier_arrive(full[slot])
        else:
            tlx.async_descriptor_store_wait(S.subtiles - 1)
            tlx.local_store(subtiles[slot], values)
            tlx.async_descriptor_store(c, subtiles[slot], [row, column])
        count += 1
    return count


@triton.jit
def _accumulate(operands, count, K, source, PART: tl.constexpr, S: tl.constexpr):
    """Starts the dots of a partition's rows of one tile. With no producer, it loads from `source` itself."""
    loads: tl.constexpr = not S.producer and PART == 0
    if loads:
        a, b, row, column = source
        for ahead in range(min(S.stages, tl.cdiv(K, S.block_k))):
            load(a, b, operands, count + ahead, row, column, ahead * S.block_k, S)
    acc = tl.zeros((S.block_m // S.partitions, S.block_n), tl.float32)
    # A dot stays in flight under the next iteration's wait, so each iteration frees the slot of the one before.
    k = 0
    tl.assume(K > 0)
    for k in range(0, K, S.block_k):
        acc = tlx.async_dot_wait(1, start_dot(operands, count, acc, PART, S))
        if k > 0:
            release(operands, count - 1, S)
            if loads and k + (S.stages - 1) * S.block_k < K:
                load(a, b, operands, count + S.stages - 1, row, column, k + (S.stages - 1) * S.block_k, S)
        count += 1
    return acc, count


@triton.jit
def _multiply(a, b, c, operands, results, queue, M, N, K, PART: tl.constexpr, S: tl.constexpr):
    count, written = tl.cast(0, tl.uint32), tl.cast(0, tl.uint32)
    tile, taken = first_tile(S.cluster), tl.cast(0, tl.uint32)
    while tile < _count_tiles(M, N, S):
        if not S.producer and PART == 0:
            ask_for_next(queue)
        row, column = locate(tile, M, N, S)
        acc, count = _accumulate(operands, count, K, (a, b, row, column), PART, S)
        tile, taken = next_tile(queue, taken, S.cluster), taken + 1  # under the last dot
        acc = tlx.async_dot_wait(0, acc)
        release(operands, count - 1, S)
        written = _write(c, results, written, acc.to(tlx.dtype_of(c)), row + PART * acc.shape[0], column, PART, S)
    if not S.epilogue:
        tlx.async_descriptor_store_wait(0)


@triton.jit
def _store(c, results, queue, M, N, PART: tl.constexpr, S: tl.constexpr):
    subtiles, full, empty = results
    count, tile, taken = tl.cast(0, tl.uint32), first_tile(S.cluster), tl.cast(0, tl.uint32)
    while tile < _count_tiles(M, N, S):
        row, column = locate(tile, M, N, S)
        for offset in range(0, S.block_n, S.subtile):
            slot = PART * S.subtiles + count % S.subtiles
            tlx.barrier_wait(full[slot], count // S.subtiles & 1)
            tlx.async_descriptor_store(c, subtiles[slot], [row + PART * (S.block_m // S.partitions), column + offset])
            tlx.async_descriptor_store_wait(0)
            tlx.barrier_arrive(empty[slot])
            count += 1
        tile, taken = next_tile(queue, taken, S.cluster), taken + 1


@triton.jit
def allocate_operands(dtype: tl.constexpr, S: tl.constexpr):
    """The rings of both operands, and the barriers that say when a slot is full and when it is empty."""
    rows: tl.constexpr = S.block_m // S.partitions
    a_shape: tl.constexpr = (S.block_k, rows) if S.a_transposed else (rows, S.block_k)
    b_shape: tl.constexpr = (S.block_n, S.block_k) if S.b_transposed else (S.block_k, S.block_n)
    return (
        tlx.local_alloc(a_shape, dtype, S.stages * S.partitions),
        tlx.local_alloc(b_shape, dtype, S.stages),
        tlx.alloc_barriers(S.stages),
        tlx.alloc_barriers(S.stages, arrive_count=S.partitions * S.cluster),
    )


@triton.jit(do_not_specialize=["M", "N", "K"])
def matmul_kernel(a, b, c, counter, M, N, K, S: tl.constexpr):
    """`c = a @ b` for K > 0. A transposed operand's descriptor has the other order of dimensions."""
    dtype: tl.constexpr = tlx.dtype_of(a)
    rows: tl.constexpr = S.block_m // S.partitions
    operands = allocate_operands(dtype, S)
    subtiles: tl.constexpr = S.subtiles * S.partitions
    results = (
        tlx.local_alloc((rows, S.subtile), dtype, subtiles),
        tlx.alloc_barriers(subtiles),
        tlx.alloc_barriers(subtiles),
    )
    queue = allocate_queue(_count_tiles(M, N, S), S.partitions * (1 + S.epilogue) + S.producer, S.cluster)

    with tlx.async_tasks():
        with tlx.async_task("default"):
            _multiply(a, b, c, operands, results, queue, M, N, K, 0, S)
        if S.partitions > 1:
            with tlx.async_task(num_warps=4, registers=S.registers, replicate=S.partitions - 1):
                _multiply(a, b, c, operands, results, queue, M, N, K, 1 + tlx.async_task_replica_id(), S)
        if S.producer:
            with tlx.async_task(num_warps=1, registers=40):
                _produce(a, b, operands, queue, M, N, K, S)
        if S.epilogue:
            with tlx.async_task(num_warps=1, registers=40, replicate=S.partitions):
                _store(c, results, queue, M, N, tlx.async_task_replica_id(), S)
        with tlx.async_task(num_warps=1, registers=40):
            deal_tiles(queue, counter, S.cluster)
