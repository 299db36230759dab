# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
# ruff: noqa: RUF005 (Triton cannot unpack into a tuple)
"""sm_90's GEMM, with an epilogue that the caller supplies.

It has the producer and the partitions of `kernels.matmul`. A partition rounds a tile's results and keeps them while it
multiplies the next tile. Between those dots, when its warps would only wait, it passes them through shared memory to
the epilogue, a chunk of rows at a time. As each chunk leaves, the same chunk of the next tile's addend takes its place.

If the last wave of tiles would leave half of the clusters idle, two clusters share each of those tiles by rows. One
partition multiplies such a half, and has its SM's tensor cores to itself.
"""

import triton
import triton.language as tl

from .. import tlx
from ..kernels._shared.gemm import locate
from ..kernels._shared.operands import constants
from ..kernels._shared.ring import wait_full
from ..kernels._sm90.matmul import Schedule
from ..kernels._sm90.matmul_kernel import allocate_operands, halves, load, release, start_dot
from ..kernels._sm90.tile_queue import allocate_queue, ask_for_next, deal_tiles, first_tile, next_tile
from ..tlx._trace import operation
from .gemm_schedule import DESCRIPTOR_BYTES, DESCRIPTORS

# A GELU of this many rows ends before the other partition has run out of loaded tiles. Twice as many cost 5%.
_CHUNK_ROWS = tl.constexpr(16)
_CHUNKS = tl.constexpr(4)  # in a subtile
_DESCRIPTOR_BYTES = tl.constexpr(DESCRIPTOR_BYTES)


@operation
def schedule(trace, **fields):
    """A kernel that is generated as text spells its `Schedule` with this. The stages are the option `num_stages`."""
    stages = trace.options.num_stages
    return tl.constexpr(constants(Schedule(stages=stages, producer=True, epilogue=False, partitions=2, **fields)))


@triton.constexpr_function
def _block(rank, rows, columns, transposed):
    return (1,) * (rank - 2) + ((columns, rows) if transposed else (rows, columns))


@triton.jit
def _aligned(workspace):
    """Its first descriptor's room is the tile queue's counter."""
    return workspace + (-workspace.to(tl.int64) & (_DESCRIPTOR_BYTES - 1))


@operation
def _descriptors_in(trace, workspace):
    """This CTA's room for descriptors. Inductor's static launcher cannot give a kernel Triton's own scratch memory."""
    semantic = trace.semantic
    own = semantic.mul(semantic.program_id(0), DESCRIPTORS * DESCRIPTOR_BYTES, False)
    return tlx.tensor_descriptor_ptr.of(
        semantic.add(workspace, semantic.add(own, DESCRIPTOR_BYTES, False), False).handle
    )


@triton.jit
def _per_batch(sizes, S: tl.constexpr):
    return tl.cdiv(sizes[1], S.block_m * S.cluster) * tl.cdiv(sizes[2], S.block_n)


@triton.jit
def _jobs(sizes, S: tl.constexpr):
    """The count of the jobs that are whole tiles, and the count with the halves."""
    tiles, clusters = sizes[0] * _per_batch(sizes, S), tl.num_programs(0) // S.cluster
    left_over = tiles % clusters
    halved = left_over if 2 * left_over <= clusters else 0
    return tiles - halved, tiles + halved


@triton.jit
def _place(job, whole, sizes, PART: tl.constexpr, S: tl.constexpr):
    """The batch, the first row and the first column of a partition's share of a job."""
    half = max(job - whole, 0)
    tile = min(job, whole) + half // 2
    row, column = locate(tile % _per_batch(sizes, S), sizes[1], sizes[2], S)
    return tile // _per_batch(sizes, S), row + (PART + half % 2) * (S.block_m // S.partitions), column


@triton.jit
def _indices(place, top, left, sizes, ROWS: tl.constexpr, INDEX: tl.constexpr, S: tl.constexpr):
    """The batch, the rows, the columns and the mask of some rows of a subtile."""
    batch, row, column = place
    rows = row + top + tl.arange(0, ROWS)[:, None]
    # Otherwise Triton lays out a load of one value for each row by columns, and then has to transpose it.
    rows = tl.max_contiguous(tl.multiple_of(rows, (1, 1)), (1, 1))
    columns = column + left + tl.arange(0, S.subtile)[None, :]
    return batch.to(INDEX), rows.to(INDEX), columns.to(INDEX), (rows < sizes[1]) & (columns < sizes[2])


@triton.jit
def _chunk(place, index, sizes, INDEX: tl.constexpr, S: tl.constexpr):
    return _indices(place, index % _CHUNKS * _CHUNK_ROWS, index // _CHUNKS * S.subtile, sizes, _CHUNK_ROWS, INDEX, S)


@triton.jit
def _produce(a, b, operands, queue, sizes, S: tl.constexpr):
    count, job, taken = tl.cast(0, tl.uint32), first_tile(S.cluster), tl.cast(0, tl.uint32)
    whole, jobs = _jobs(sizes, S)
    while job < jobs:
        ask_for_next(queue)
        batch, row, column = _place(job, whole, sizes, 0, S)
        for k in range(0, sizes[3], S.block_k):
            load(a, b, operands, count, row, column, k, S, batch)
            count += 1
        job, taken = next_tile(queue, taken, S.cluster), taken + 1


@triton.jit
def _subtiles(values, S: tl.constexpr):
    if values.shape[1] > S.subtile:
        left, right = halves(values)
        return _subtiles(left, S) + _subtiles(right, S)
    else:
        return (values,)


@triton.jit
def _pack(subtile):
    """Two elements to a register, which the compilers would not keep so round a loop."""
    low, high = tl.split(subtile.to(tl.uint16, bitcast=True).reshape(subtile.shape[0], subtile.shape[1] // 2, 2))
    return tl.inline_asm_elementwise("mov.b32 $0, {$1, $2};", "=r,h,h", [low, high], tl.uint32, True, 1)


@triton.jit
def _unpack(words, dtype: tl.constexpr):
    low, high = tl.inline_asm_elementwise("mov.b32 {$0, $1}, $2;", "=h,=h,r", [words], (tl.uint16, tl.uint16), True, 1)
    return tl.join(low, high).reshape(words.shape[0], words.shape[1] * 2).to(dtype, bitcast=True)


@triton.jit
def _round(acc, held, subtile, SCALES: tl.constexpr, S: tl.constexpr):
    """Swaps the addend's subtiles for the results'. It is added ahead of the rounding, as cuBLAS does."""
    parts, rounded = _subtiles(acc, S), ()
    for at in tl.static_range(S.subtiles - 1, -1, -1):
        values = parts[at]
        if SCALES[0] != 1:
            values *= SCALES[0]
        if SCALES[1] != 0:
            addend = tlx.local_load(subtile) if at == S.subtiles - 1 else _unpack(held[at], subtile.dtype)
            values += SCALES[1] * addend.to(tl.float32)
        if at == 0:
            tlx.local_store(subtile, values.to(subtile.dtype))
        else:
            rounded = (_pack(values.to(subtile.dtype)),) + rounded  # type: ignore[assignment]
    return rounded


@triton.jit
def _pass_chunk(
    index, held, results, addend, epilogue, places, sizes, PART: tl.constexpr, INDEX: tl.constexpr, S: tl.constexpr
):
    """`held` is a queue: results go from its front to the subtile in shared memory, and the addend joins its back."""
    before, now, has_results = places
    subtile, chunk = results[0][PART], results[1][PART * _CHUNKS + index % _CHUNKS]
    if addend is not None:
        _, rows, columns, mask = _chunk(now, index, sizes, INDEX, S)
        incoming = tl.load(addend[0] + rows * addend[1] + columns * addend[2], mask, 0.0)
    if has_results:
        epilogue[0](tlx.local_load(chunk).to(tl.float32), *_chunk(before, index, sizes, INDEX, S), *epilogue[1])
    if addend is not None:
        tlx.local_store(chunk, incoming)
    if (index % _CHUNKS == _CHUNKS - 1) & (index < _CHUNKS * (S.subtiles - 1)):
        joining = held[0] if addend is None else _pack(tlx.local_load(subtile))
        tlx.local_store(subtile, _unpack(held[0], subtile.dtype))
        held = held[1:] + (joining,)
    return held


@triton.jit
def _drain(held, subtile, epilogue, place, sizes, INDEX: tl.constexpr, S: tl.constexpr):
    """No dot hides the last tile's epilogue, so it takes whole subtiles, and waits for memory a quarter as often."""
    for left in range(0, S.block_n, S.subtile):
        values = tlx.local_load(subtile).to(tl.float32)
        epilogue[0](values, *_indices(place, 0, left, sizes, values.shape[0], INDEX, S), *epilogue[1])
        tlx.local_store(subtile, _unpack(held[0], subtile.dtype))
        held = held[1:] + held[:1]


@triton.jit
def _multiply(
    operands,
    results,
    queue,
    addend,
    epilogue,
    sizes,
    SCALES: tl.constexpr,
    PART: tl.constexpr,
    INDEX: tl.constexpr,
    S: tl.constexpr,
):
    height: tl.constexpr = S.block_m // S.partitions
    total: tl.constexpr = _CHUNKS * S.subtiles
    held = ()
    for _ in tl.static_range(S.subtiles - 1):
        held = held + (tl.zeros((height, S.subtile // 2), tl.uint32),)  # type: ignore[assignment]
    count, job, taken = tl.cast(0, tl.uint32), first_tile(S.cluster), tl.cast(0, tl.uint32)
    whole, jobs = _jobs(sizes, S)
    before = _place(job, whole, sizes, PART, S)
    iterations = tl.cdiv(sizes[3], S.block_k)
    pause = max(iterations // (total + 1), 1)
    while job < (jobs if PART == 0 else whole):
        now = _place(job, whole, sizes, PART, S)
        places = before, now, taken > 0
        acc, index = tl.zeros((height, S.block_n), tl.float32), 0
        due = 1 + PART * (pause // 2)  # so that one partition multiplies while the other waits for memory
        tl.assume(iterations > 0)
        for iteration in range(iterations):
            acc = tlx.async_dot_wait(1, start_dot(operands, count, acc, PART, S))
            if iteration > 0:
                release(operands, count - 1, S)
            count += 1
            if (iteration == due) & (index < total):
                held = _pass_chunk(index, held, results, addend, epilogue, places, sizes, PART, INDEX, S)
                index += 1
                due += pause
        job, taken = next_tile(queue, taken, S.cluster), taken + 1  # under the last dot
        acc = tlx.async_dot_wait(0, acc)
        release(operands, count - 1, S)
        for late in range(index, total):
            held = _pass_chunk(late, held, results, addend, epilogue, places, sizes, PART, INDEX, S)
        held = _round(acc, held, results[0][PART], SCALES, S)
        before = now
    if PART > 0:  # It has no share in a half, but the producer waits for both partitions.
        while job < jobs:
            for _iteration in range(iterations):
                wait_full(operands[2], count, S.stages)
                release(operands, count, S)
                count += 1
            job, taken = next_tile(queue, taken, S.cluster), taken + 1
    _drain(held, results[0][PART], epilogue, before, sizes, INDEX, S)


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
    workspace = _aligned(workspace)
    room = _descriptors_in(workspace)
    tlx.make_tensor_descriptor(room[0], *a, a_block)
    tlx.make_tensor_descriptor(room[1], *b, b_block)
    operands = allocate_operands(dtype, S)
    # Each partition has room for one subtile, and sees the same bytes as chunks.
    subtiles = tlx.local_alloc((height, S.subtile), dtype, S.partitions)
    results = subtiles, tlx.local_alloc((_CHUNK_ROWS, S.subtile), dtype, _CHUNKS * S.partitions, reuse=subtiles)
    queue = allocate_queue(_jobs(sizes, S)[1], S.partitions + 1, S.cluster)

    with tlx.async_tasks():
        with tlx.async_task("default"):
            _multiply(operands, results, queue, addend, epilogue, sizes, SCALES, 0, INDEX, S)
        with tlx.async_task(num_warps=4, registers=S.registers):
            _multiply(operands, results, queue, addend, epilogue, sizes, SCALES, 1, INDEX, S)
        with tlx.async_task(num_warps=1, registers=40):
            left = tlx.reinterpret_tensor_descriptor(room[0], a_block, dtype)
            right = tlx.reinterpret_tensor_descriptor(room[1], b_block, dtype)
            _produce(left, right, operands, queue, sizes, S)
        with tlx.async_task(num_warps=1, registers=40):
            deal_tiles(queue, workspace, S.cluster)
