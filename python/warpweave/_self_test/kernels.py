# mypy: ignore-errors
"""The self-test's kernels. On small integers each is exact, in any order of summing."""

import triton
import triton.language as tl


@triton.jit
def gemm(a, b, out, K):
    """128 × K times K × 128, through pointers and masks."""
    rows, depth = tl.arange(0, 128), tl.arange(0, 32)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 32):
        at = k + depth
        left = tl.load(a + rows[:, None] * K + at[None, :], mask=at[None, :] < K, other=0.0)
        right = tl.load(b + at[:, None] * 128 + rows[None, :], mask=at[:, None] < K, other=0.0)
        acc = tl.dot(left, right, acc)
    tl.store(out + rows[:, None] * 128 + rows[None, :], acc.to(tl.float16))


@triton.jit
def chain(a, b, out, K):
    """As in attention: a descriptor, a transposed tile, and a reduction between two dots."""
    rows, dims = tl.arange(0, 128), tl.arange(0, 32)
    keys = tl.make_tensor_descriptor(b, [K, 32], [32, 1], [32, 32])
    queries = tl.load(a + rows[:, None] * 32 + dims[None, :])
    acc = tl.zeros((128, 32), tl.float32)
    for k in range(0, K, 32):
        tile = keys.load([k, 0])
        scores = tl.dot(queries, tile.T)
        acc = tl.dot((scores - tl.max(scores, 1)[:, None]).to(tl.float16), tile, acc)
    tl.store(out + rows[:, None] * 32 + dims[None, :], acc.to(tl.float16))
