# mypy: ignore-errors
"""Two kernels written the usual way, with no hint for warpweave. Triton's language is not typed Python."""

import triton
import triton.language as tl


@triton.jit
def linear(x, w, out, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    """out = x @ w.T"""
    # Neighbouring programs walk down a group of 8 tile rows, to share operands in L2.
    group, inside = tl.program_id(0) // (8 * tl.cdiv(N, BLOCK_N)), tl.program_id(0) % (8 * tl.cdiv(N, BLOCK_N))
    height = min(tl.cdiv(M, BLOCK_M) - 8 * group, 8)
    rows = (8 * group + inside % height) * BLOCK_M + tl.arange(0, BLOCK_M)
    cols = (inside // height) * BLOCK_N + tl.arange(0, BLOCK_N)
    depth = tl.arange(0, BLOCK_K)
    x_tile = x + (rows % M)[:, None] * K + depth[None, :]
    w_tile = w + (cols % N)[None, :] * K + depth[:, None]
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, tl.cdiv(K, BLOCK_K)):
        left = tl.load(x_tile, mask=depth[None, :] < K - k * BLOCK_K, other=0.0)
        right = tl.load(w_tile, mask=depth[:, None] < K - k * BLOCK_K, other=0.0)
        acc = tl.dot(left, right, acc)
        x_tile += BLOCK_K
        w_tile += BLOCK_K
    mask = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(out + rows[:, None] * N + cols[None, :], acc.to(out.dtype.element_ty), mask=mask)


@triton.jit
def attention(q, k, v, out, S, HEAD: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """out = softmax(q @ k.T / sqrt(HEAD)) @ v for each head; S is a multiple of both block sizes."""
    head = tl.program_id(1) * S * HEAD
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    dims = tl.arange(0, HEAD)
    queries = tl.load(q + head + rows[:, None] * HEAD + dims[None, :])
    tile = head + tl.arange(0, BLOCK_N)[:, None] * HEAD + dims[None, :]
    scale = 1.44269504 / HEAD**0.5  # log2(e), for exp2.
    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M,), tl.float32)
    acc = tl.zeros((BLOCK_M, HEAD), tl.float32)
    for start in range(0, S, BLOCK_N):
        scores = tl.dot(queries, tl.load(k + start * HEAD + tile).T)
        new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        acc = tl.dot(weights.to(v.dtype.element_ty), tl.load(v + start * HEAD + tile), acc * decay[:, None])
        peak = new_peak
    tl.store(out + head + rows[:, None] * HEAD + dims[None, :], (acc / total[:, None]).to(out.dtype.element_ty))
