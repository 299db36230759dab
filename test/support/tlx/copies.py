"""Asynchronous copies, by pointer and by descriptor."""

import numpy as np
import triton
import triton.language as tl

import warpweave
from support.tlx.buffers import tile
from support.tlx.cases import Block, case, numbered, same
from warpweave import tlx


@triton.jit
def _pointer_copy(x, y, rows, columns, row_stride, column_stride, OTHER: tl.constexpr):
    buffer = tlx.local_alloc((64, 64), tl.float16, 1)
    down, across = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    pointers = x + down * row_stride + across * column_stride
    tlx.prefetch(pointers, mask=(down < rows) & (across < columns))
    other = OTHER  # no longer a constexpr
    token = tlx.async_load(pointers, buffer[0], mask=(down < rows) & (across < columns), other=other)
    tlx.async_load_commit_group([token])
    tlx.async_load_wait_group(0)
    tl.store(tile(y, 64, 64), tlx.local_load(buffer[0]))


@case((37, 48, "C", None), (48, 37, "F", 0.0), (37, 37, "C", None), (32, 48, "C", -1.5))
def pointer_copies_fill_what_is_masked(run, rows, columns, order, other):
    x, y = numbered((rows, columns), "float16"), np.ones((64, 64), np.float16)
    strides = (columns, 1) if order == "C" else (1, rows)
    compiled = run(_pointer_copy, (1,), x.ravel(order), y, rows, columns, *strides, other)
    same(y, np.pad(x, ((0, 64 - rows), (0, 64 - columns)), constant_values=other or 0))
    is_narrow = rows == columns
    assert ("async_copy_global_to_local" in compiled.asm["ttgir"]) == (not is_narrow and not other)
    assert any("synchronous" in decision.reason for decision in warpweave.report(compiled)) == (
        is_narrow or bool(other)
    )


@triton.jit
def _bulk_copy(x, y, count):
    buffer, loaded = tlx.local_alloc((4, 256), tl.float32, 2), tlx.alloc_barriers(1)
    part = tlx.local_slice(buffer[1], [2, 0], [2, 256])
    tlx.barrier_expect_bytes(loaded[0], 4 * count)
    tlx.async_load(x, part, bulk=True, bulk_size=4 * count, barrier=loaded[0], eviction_policy="evict_first")
    tlx.barrier_wait(loaded[0], 0)
    wanted = tile(0, 2, 256) < count
    tlx.local_store(part, tl.where(wanted, tlx.local_load(part), 0) * 2)
    tlx.async_store(y, part, 4 * count)
    tlx.async_descriptor_store_wait(0)


@case((512,), (300,), (0,))
def bulk_copies_take_run_time_sizes(run, count):
    x, y = numbered((512,)), np.zeros(512, np.float32)
    run(_bulk_copy, (1,), x, y, count)
    same(y, np.where(np.arange(512) < count, 2 * x, 0))


@triton.jit
def _block_copy(source, target, M: tl.constexpr, N: tl.constexpr, POLICY: tl.constexpr, REDUCE: tl.constexpr):
    dtype: tl.constexpr = tlx.dtype_of(source)
    buffer, loaded = tlx.local_alloc((M, N), dtype, 1), tlx.alloc_barriers(1)
    corner = [tl.program_id(0), tl.program_id(1) * M, 0]
    tlx.prefetch(source, tensormap=True)
    tlx.async_descriptor_prefetch_tensor(source, corner)
    tlx.barrier_expect_bytes(loaded, M * N * tlx.size_of(dtype))
    tlx.async_descriptor_load(source, buffer, corner, loaded, eviction_policy=POLICY)
    tlx.barrier_wait(loaded, 0)
    tlx.local_store(buffer, tlx.local_load(buffer) - (tile(0, M, N) % 5).to(dtype))
    tlx.async_descriptor_store(target, buffer, corner, eviction_policy=POLICY, store_reduce=REDUCE)
    tlx.async_descriptor_store_wait(0)


@case(
    (32, 128, "float16", "", ""),
    (16, 16, "float32", "", "add"),
    (512, 64, "float32", "evict_last", "add"),
    (4, 512, "int32", "evict_first", "max"),
    (8, 32, "int8", "evict_first", ""),
)
def descriptor_copies_clip_at_the_edge(run, m, n, dtype, policy, reduce):
    x = numbered((2, 2 * m - 3, n), dtype)
    y = np.full_like(x, 100)
    run(_block_copy, (2, 2), Block(x, (1, m, n)), Block(y, (1, m, n)), m, n, policy, reduce)
    stored = x - np.tile(np.arange(m * n).reshape(m, n) % 5, (2, 1))[:-3].astype(dtype)
    same(y, {"": stored, "add": stored + 100, "max": np.maximum(stored, 100)}[reduce])


@triton.jit
def _quarters(source, target, y):
    """Loads the quarters of a tile in swapped order, and stores one."""
    buffer, loaded = tlx.local_alloc((64, 256), tl.float16, 2), tlx.alloc_barriers(1)
    tlx.barrier_expect_bytes(loaded, 64 * 256 * 2)
    for at in tl.static_range(4):
        part = tlx.local_slice(buffer[1], [at // 2 * 32, at % 2 * 128], [32, 128])
        tlx.async_descriptor_load(source, part, [32 - at // 2 * 32, 128 - at % 2 * 128], loaded)
    tlx.barrier_wait(loaded, 0)
    tl.store(tile(y, 64, 256), tlx.local_load(buffer[1]))
    tlx.async_descriptor_store(target, tlx.local_slice(buffer[1], [32, 128], [32, 128]), [0, 0])
    tlx.async_descriptor_store_wait(0)


@case()
def descriptor_copies_reach_slices(run):
    x, y, corner = numbered((64, 256), "float16"), np.zeros((64, 256), np.float16), np.zeros((32, 128), np.float16)
    run(_quarters, (1,), Block(x, (32, 128)), Block(corner, (32, 128)), y)
    same(y, np.roll(x, (32, 128), (0, 1)))
    same(corner, x[:32, :128])


@triton.jit
def _made_in_kernel(x, y, rows, columns):
    dtype: tl.constexpr = tlx.dtype_of(x)
    room = tlx.allocate_tensor_descriptor(2)
    tlx.make_tensor_descriptor(room[1], x, [rows, columns], [columns, 1], [32, 64])
    target = tl.make_tensor_descriptor(y, [32, 64], [64, 1], [32, 64])
    buffer, loaded = tlx.local_alloc((32, 64), dtype, 1), tlx.alloc_barriers(1)
    with tlx.async_tasks():
        with tlx.async_task("default"):
            tlx.barrier_wait(loaded, 0)
            target.store([0, 0], tlx.local_load(buffer))
        with tlx.async_task(num_warps=1):
            tlx.barrier_expect_bytes(loaded, 32 * 64 * tlx.size_of(dtype))
            tlx.async_descriptor_load(
                tlx.reinterpret_tensor_descriptor(room[1], [32, 64], dtype), buffer, [0, 0], loaded
            )


@case(("float16",), ("int32",), ("int8",))
def descriptors_can_be_made_in_the_kernel(run, dtype):
    x, y = numbered((20, 48), dtype), np.ones((32, 64), dtype)
    run(_made_in_kernel, (1,), x, y, 20, 48)
    same(y, np.pad(x, ((0, 12), (0, 16))))
