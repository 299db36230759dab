"""A softmax of rows that are too long for one CTA: a cluster shares each, and reads it only once."""

import triton
import triton.language as tl

from warpweave import tlx


@triton.jit
def gather_from_cluster(value, CTAS: tl.constexpr):
    """Every CTA's `value`, in every CTA."""
    inbox = tlx.local_alloc((CTAS,), tl.float32, 1)
    arrived = tlx.alloc_barriers(1)
    tlx.barrier_expect_bytes(arrived, 4 * CTAS)
    for peer in tl.static_range(CTAS):
        tlx.async_remote_shmem_store(inbox[0][tlx.cluster_cta_rank()], value, peer, arrived)
    tlx.barrier_wait(arrived, 0)
    return tlx.local_load(inbox)


@triton.jit
def softmax(x, y, PART: tl.constexpr, CTAS: tl.constexpr):
    """Rows of CTAS * PART values. Launch CTAS programs for each, with `ctas_per_cga=(CTAS, 1, 1)`."""
    start = tl.program_id(0).to(tl.int64) * PART
    part = tlx.local_alloc((PART,), tlx.dtype_of(x), 1)
    loaded = tlx.alloc_barriers(1)
    tlx.barrier_expect_bytes(loaded, PART * tlx.size_of(tlx.dtype_of(x)))
    tlx.async_load(x + start, part, bulk=True, barrier=loaded)
    tlx.barrier_wait(loaded, 0)
    values = tlx.local_load(part).to(tl.float32)
    weights = tl.exp(values - tl.max(gather_from_cluster(tl.max(values), CTAS)))
    total = tl.sum(gather_from_cluster(tl.sum(weights), CTAS))
    tl.store(y + start + tl.arange(0, PART), weights / total)
