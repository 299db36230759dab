# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""sm_90's matrix product, with an epilogue that the caller supplies.

The roles are those of `kernels.matmul`. A partition rounds its results, leaves them in shared memory and goes on to the
next tile. Its helper warp runs the epilogue from there, so that takes neither the tensor cores' time nor the
accumulators' registers, and each thread has neighbouring elements. There is no room for more helpers: with over 12
warps, `ptxas` refuses a wgmma of 256 columns.
"""

import triton
import triton.language as tl

from .. import tlx
from ..kernels._matmul_kernel import accumulate, allocate_operands, halves, load, locate
from ..kernels._matmul_launch import Schedule
from ..kernels._operands import constants
from ..tlx._trace import operation
from .gemm_schedule import DESCRIPTOR_BYTES, DESCRIPTORS

# The rows of a piece that a helper takes at a time, and a partition. A thread has 16 bytes or more of any result. If
# all four tasks change the layout of a strip of 8-byte elements, they still need no more shared memory than one stage.
_HELPER_ROWS = tl.constexpr(16)
_PARTITION_ROWS = tl.constexpr(32)


@operation
def schedule(trace, **fields):
    """A kernel that is generated as text spells its `Schedule` with this. The stages are the option `num_stages`."""
    stages = trace.options.num_stages
    return tl.constexpr(constants(Schedule(stages=stages, producer=True, epilogue=True, partitions=2, **fields)))


@triton.constexpr_function
def _block(rank, rows, columns, transposed):
    return (1,) * (rank - 2) + ((columns, rows) if transposed else (rows, columns))


@operation
def _descriptors_in(trace, workspace):
    """This CTA's room for descriptors. Inductor's static launcher cannot give a kernel Triton's own scratch memory."""
    semantic = trace.semantic
    padding = semantic.and_(semantic.minus(semantic.cast(workspace, tl.int64)), DESCRIPTOR_BYTES - 1)
    offset = semantic.add(padding, semantic.mul(semantic.program_id(0), DESCRIPTORS * DESCRIPTOR_BYTES, False), False)
    return tlx.tensor_descriptor_ptr.of(semantic.add(workspace, offset, False).handle)


@triton.jit
def _per_batch(sizes, S: tl.constexpr):
    return tl.cdiv(sizes[1], S.block_m * S.cluster) * tl.cdiv(sizes[2], S.block_n)


@triton.jit
def _tiles(sizes, S: tl.constexpr):
    """The range of this cluster's tiles."""
    return tl.program_id(0) // S.cluster, sizes[0] * _per_batch(sizes, S), tl.num_programs(0) // S.cluster


@triton.jit
def _place(tile, sizes, PART: tl.constexpr, S: tl.constexpr):
    """The batch, the first row and the first column of a partition's share of a tile."""
    row, column = locate(tile % _per_batch(sizes, S), sizes[1], sizes[2], S)
    return tile // _per_batch(sizes, S), row + PART * (S.block_m // S.partitions), column


@triton.jit
def _strip(place, index, sizes, ROWS: tl.constexpr, INDEX: tl.constexpr, S: tl.constexpr):
    """The batch, the rows, the columns and the mask of one of the strips of ROWS rows that the pieces divide into."""
    batch, row, column = place
    strips: tl.constexpr = S.block_m // S.partitions // ROWS
    rows = row + index % strips * ROWS + tl.arange(0, ROWS)[:, None]
    # Otherwise Triton lays out a load of one value for each row by columns, and then has to transpose it.
    rows = tl.max_contiguous(tl.multiple_of(rows, (1, 1)), (1, 1))
    columns = column + index // strips * S.piece + tl.arange(0, S.piece)[None, :]
    return batch.to(INDEX), rows.to(INDEX), columns.to(INDEX), (rows < sizes[1]) & (columns < sizes[2])


@triton.jit
def _fetch(strips, addend, place, sizes, PART: tl.constexpr, INDEX: tl.constexpr, S: tl.constexpr):
    pointer, row_stride, column_stride = addend
    count: tl.constexpr = strips.shape[0] // S.partitions
    for index in range(count):
        _, rows, columns, mask = _strip(place, index, sizes, strips.shape[1], INDEX, S)
        values = tl.load(pointer + rows * row_stride + columns * column_stride, mask, 0.0)
        tlx.local_store(strips[PART * count + index], values)


@triton.jit
def _finish(strips, epilogue, place, sizes, PART: tl.constexpr, INDEX: tl.constexpr, S: tl.constexpr):
    count: tl.constexpr = strips.shape[0] // S.partitions
    for index in range(count):
        values = tlx.local_load(strips[PART * count + index]).to(tl.float32)
        epilogue[0](values, *_strip(place, index, sizes, strips.shape[1], INDEX, S), *epilogue[1])


@triton.jit
def _produce(a, b, operands, sizes, S: tl.constexpr):
    count = tl.cast(0, tl.uint32)
    first, last, step = _tiles(sizes, S)
    for tile in range(first, last, step):
        batch, row, column = _place(tile, sizes, 0, S)
        for k in range(0, sizes[3], S.block_k):
            load(a, b, operands, count, row, column, k, S, batch)
            count += 1


@triton.jit
def _leave(pieces, values, SLOT: tl.constexpr, SCALES: tl.constexpr, S: tl.constexpr):
    """The addend is in the pieces already. It is added ahead of the rounding, as cuBLAS does."""
    if values.shape[1] > S.piece:
        left, right = halves(values)
        _leave(pieces, left, SLOT, SCALES, S)
        _leave(pieces, right, SLOT + left.shape[1] // S.piece, SCALES, S)
    else:
        if SCALES[0] != 1:
            values *= SCALES[0]
        if SCALES[1] != 0:
            values += SCALES[1] * tlx.local_load(pieces[SLOT]).to(tl.float32)
        tlx.local_store(pieces[SLOT], values.to(pieces.dtype))


@triton.jit
def _multiply(
    operands, results, epilogue, sizes, SCALES: tl.constexpr, PART: tl.constexpr, INDEX: tl.constexpr, S: tl.constexpr
):
    pieces, strips, full, ready = results
    count, phase = tl.cast(0, tl.uint32), 0
    first, last, step = _tiles(sizes, S)
    tl.assume(first < last)
    for _tile in range(first, last, step):
        acc, count = accumulate(operands, count, sizes[3], PART, S)
        tlx.barrier_wait(ready[PART], phase)
        _leave(pieces, acc, PART * S.pieces, SCALES, S)
        tlx.barrier_arrive(full[PART])
        phase ^= 1
    # No product is left to hide the last epilogue, and the partition has four warps to its helper's one.
    _finish(strips, epilogue, _place(last - 1 - (last - 1 - first) % step, sizes, PART, S), sizes, PART, INDEX, S)


@triton.jit
def _help(results, addend, epilogue, sizes, PART: tl.constexpr, INDEX: tl.constexpr, S: tl.constexpr):
    strips, full, ready = results
    phase = 0
    first, last, step = _tiles(sizes, S)
    for tile in range(first, last, step):
        place = _place(tile, sizes, PART, S)
        if addend is not None:
            _fetch(strips, addend, place, sizes, PART, INDEX, S)
        tlx.barrier_arrive(ready[PART])  # The tile before is out, and this one's addend is in.
        tlx.barrier_wait(full[PART], phase)
        if tile + step < last:
            _finish(strips, epilogue, place, sizes, PART, INDEX, S)
        phase ^= 1


@triton.jit
def gemm(a, b, addend, epilogue, sizes, workspace, SCALES: tl.constexpr, INDEX: tl.constexpr, S: tl.constexpr):
    """Runs the epilogue on `SCALES[0] * a @ b + SCALES[1] * addend`, rounded to the operands' type.

    `a`, `b`: a pointer, and its descriptor's shape and strides. Those have no batch if all batches share the matrix.
    `addend`: a pointer and the strides of its rows and columns, or None if `SCALES[1]` is 0.
    `epilogue`: a function and a tuple, for `function(values, batch, rows, columns, mask, *tuple)`. The values are
        fp32, and the indices of type INDEX.
    `sizes`: the batches, M, N and K, in 32 bits, none of them 0. Each cluster of the grid must have a tile.
    """
    dtype: tl.constexpr = tlx.dtype_of(a[0])
    height: tl.constexpr = S.block_m // S.partitions
    a_block: tl.constexpr = _block(len(a[1]), height, S.block_k, S.a_transposed)
    b_block: tl.constexpr = _block(len(b[1]), S.block_k, S.block_n // S.cluster, S.b_transposed)
    room = _descriptors_in(workspace)
    tlx.make_tensor_descriptor(room[0], *a, a_block)
    tlx.make_tensor_descriptor(room[1], *b, b_block)
    operands = allocate_operands(dtype, S)
    # A tile of results is a column of pieces, and the same bytes as strips of either height.
    pieces = tlx.local_alloc((height, S.piece), dtype, S.pieces * S.partitions)
    tall = tlx.local_alloc((_PARTITION_ROWS, S.piece), dtype, S.pieces * S.block_m // _PARTITION_ROWS, reuse=pieces)
    low = tlx.local_alloc((_HELPER_ROWS, S.piece), dtype, S.pieces * S.block_m // _HELPER_ROWS, reuse=pieces)
    full, ready = tlx.alloc_barriers(S.partitions), tlx.alloc_barriers(S.partitions)

    with tlx.async_tasks():
        with tlx.async_task("default", replicate=S.partitions):
            _multiply(
                operands, (pieces, tall, full, ready), epilogue, sizes, SCALES, tlx.async_task_replica_id(), INDEX, S
            )
        with tlx.async_task(num_warps=1):
            left = tlx.reinterpret_tensor_descriptor(room[0], a_block, dtype)
            right = tlx.reinterpret_tensor_descriptor(room[1], b_block, dtype)
            _produce(left, right, operands, sizes, S)
        with tlx.async_task(num_warps=1, replicate=S.partitions):
            _help((low, full, ready), addend, epilogue, sizes, tlx.async_task_replica_id(), INDEX, S)
