"""Buffers, their views and their overlaps."""

import numpy as np
import triton
import triton.language as tl

from support.tlx.cases import case, numbered, same
from warpweave import tlx
from warpweave._compat import versions


@triton.jit
def tile(base, M: tl.constexpr, N: tl.constexpr):
    return base + tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]


@triton.jit
def _spill(x, y, turns, M: tl.constexpr, N: tl.constexpr):
    ring = tlx.local_alloc((M, N), tlx.dtype_of(x), 3)
    for turn in range(turns):
        tlx.local_store(ring[turn % 3], tl.load(tile(x + turn * M * N, M, N)))
    for turn in range(turns):
        tl.store(tile(y + turn * M * N, N, M), tlx.local_load(tlx.local_trans(ring[(turns - 1 - turn) % 3])))


@case((64, 64, "float16"), (16, 128, "float32"), (2, 4, "int64"), (32, 32, "int8"))
def spilled_values_come_back_transposed(run, m, n, dtype):
    x, y = numbered((3, m, n), dtype), np.zeros((3, n, m), dtype)
    run(_spill, (1,), x, y, 3, m, n)
    same(y, x[::-1].swapaxes(1, 2))


@triton.jit
def _window(x, y, which, ROW: tl.constexpr, COLUMN: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    whole = tlx.local_alloc((32, 128), tl.float16, 1)
    tlx.local_store(whole[0], tl.load(tile(x, 32, 128)))
    if which == 0:
        part = tlx.local_slice(whole[0], [0, 0], [M, N])
    else:
        part = tlx.local_slice(whole[0], [ROW, COLUMN], [M, N])
    tlx.local_store(part, -tlx.local_load(part))
    tl.store(tile(y, 32, 128), tlx.local_load(whole))


@case((16, 64, 16, 64), (0, 48, 32, 16), (6, 0, 2, 128), (8, 120, 8, 8))
def slices_are_windows(run, row, column, m, n):
    x, y = numbered((32, 128), "float16"), np.zeros((32, 128), np.float16)
    run(_window, (1,), x, y, 2, row, column, m, n)
    x[row : row + m, column : column + n] *= -1
    same(y, x)


@triton.jit
def _swapped(x, y, turns):
    front, back = tlx.local_alloc((256,), tl.float32, 1)[0], tlx.local_alloc((256,), tl.float32, 1)[0]
    tlx.local_store(front, tl.load(x + tl.arange(0, 256)))
    tlx.local_store(back, 0.0)
    for _ in range(turns):
        tlx.local_store(back, tlx.local_load(front) + 1)
        front, back = back, front
    if turns <= 2:
        front = back
    tl.store(y + tl.arange(0, 256), tlx.local_load(front))


@case((2,), (3,))
def variables_hold_buffers(run, turns):
    x, y = numbered((256,)), np.zeros(256, np.float32)
    run(_swapped, (1,), x, y, turns)
    same(y, x + (turns if turns > 2 else turns - 1))


@triton.jit
def _views(x, reshaped, bits, row, permuted, index):
    first = tlx.local_alloc((16, 64), tl.float32, 2)[1]
    tlx.local_store(first, tl.load(tile(x, 16, 64)))
    tl.store(tile(reshaped, 64, 16), tlx.local_load(tlx.local_reshape(first, (64, 16))))
    tl.store(tile(bits, 4, 128), tlx.local_load(tlx.local_reinterpret(first, tl.int16, (4, 128))))
    tl.store(row + tl.arange(0, 64), tlx.local_load(first[index]))
    cube = tlx.local_load(tlx.local_trans(tlx.local_reshape(first, (4, 4, 64)), (2, 0, 1)))
    tl.store(tile(permuted, 64, 16), tl.reshape(cube, (64, 16)))


@case()
def views_see_row_major_elements(run):
    x = numbered((16, 64))
    reshaped, permuted = np.zeros((2, 64, 16), np.float32)
    bits, row = np.zeros((4, 128), np.int16), np.zeros(64, np.float32)
    run(_views, (1,), x, reshaped, bits, row, permuted, 5)
    same(reshaped, x.reshape(64, 16))
    same(bits, x.view(np.int16)[:4])
    same(row, x[5])
    same(permuted, x.T)


@triton.jit
def _indexed(x, indices, gathered, scattered, SCATTERS: tl.constexpr):
    source, target = tlx.local_alloc((16, 32), tl.float32, 1), tlx.local_alloc((16, 32), tl.float32, 1)
    values, places = tl.load(tile(x, 16, 32)), tl.load(tile(indices, 16, 32))
    tlx.local_store(source, values)
    tl.store(tile(gathered, 16, 32), tlx.local_gather(source, places, 0))
    if SCATTERS:
        tlx.local_scatter(target, values, places, 0)
        tl.store(tile(scattered, 16, 32), tlx.local_load(target))


@case()
def gather_and_scatter(run):
    x, (gathered, scattered) = numbered((16, 32)), np.zeros((2, 16, 32), np.float32)
    indices = np.random.default_rng(0).random((16, 32)).argsort(0).astype(np.int32)
    run(_indexed, (1,), x, indices, gathered, scattered, versions.has_local_gather())
    same(gathered, np.take_along_axis(x, indices, 0))
    if versions.has_local_gather():
        same(np.take_along_axis(scattered, indices, 0), x)


@triton.jit
def _pooled(x, y, slots):
    pool = tlx.storage_alias_spec(buffer_size_bytes=16384)
    scores = tlx.local_alloc((32, 64), tl.float32, 2, reuse=pool)
    halves = tlx.local_alloc((32, 32), tl.float16, 4, reuse=pool)
    sums = tlx.local_alloc((32,), tl.float32, 2, reuse=pool)
    apart = tlx.reuse_group(tlx.reuse_group(halves, group_size=2), sums, group_type=tlx.reuse_group_type.distinct)
    pool.set_buffer_overlap(tlx.reuse_group(scores, apart))
    for slot in range(slots):
        tlx.local_store(scores[slot], tl.load(tile(x + slot * 2048, 32, 64)))
    # Each slot is replaced while the next still holds its scores.
    for slot in range(slots):
        values = tlx.local_load(scores[slot])
        even, odd = tl.split(tl.reshape(values.to(tl.float16), (32, 32, 2)))
        tlx.local_store(halves[2 * slot], even)
        tlx.local_store(halves[2 * slot + 1], odd)
        tlx.local_store(sums[slot], tl.sum(values, 1))
    for slot in range(slots):
        difference = tlx.local_load(halves[2 * slot]) - 2 * tlx.local_load(halves[2 * slot + 1])
        tl.store(tile(y + slot * 1024, 32, 32), difference + tlx.local_load(sums[slot])[:, None])


@case()
def pools_overlap_slot_by_slot(run):
    x, y = numbered((2, 32, 64)) % 97, np.zeros((2, 32, 32), np.float32)
    compiled = run(_pooled, (1,), x, y, 2)
    same(y, x[..., ::2] - 2 * x[..., 1::2] + x.sum(2, keepdims=True))
    assert compiled.metadata.shared < 16384 + 8192


@triton.jit
def _reused(x, y):
    floats = tlx.local_alloc((256,), tl.float32, 4)
    words = tlx.local_alloc((512,), tl.int32, 1, reuse=floats)
    for slot in tl.static_range(4):
        tlx.local_store(floats[slot], tl.load(x + slot * 256 + tl.arange(0, 256)))
    tl.store(y + tl.arange(0, 512), tlx.local_load(words))


@case()
def reuse_lies_over_the_first_bytes(run):
    x, y = numbered((1024,)), np.zeros(512, np.int32)
    assert run(_reused, (1,), x, y).metadata.shared == 4096
    same(y, x[:512].view(np.int32))
