# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""The GEMM for sm_100.

Three roles pass each tile along: one loads operands into a ring, one multiplies them into tensor memory, and the
epilogue writes that out. The first and the last have tasks of their own, or are left to the one that multiplies.
"""

import triton
import triton.language as tl

from ... import tlx
from .._shared.gemm import locate
from .._shared.ring import wait_empty, wait_full

# Requests for work that can be open at once: the loads run up to two tiles ahead of the epilogue.
_REQUESTS = tl.constexpr(3)


@triton.jit
def _leads(S: tl.constexpr):
    """Whether this CTA issues the dots, and holds the mbarriers that they wait for."""
    return tlx.cluster_cta_rank() == 0 if S.cluster > 1 else True


@triton.jit
def _load_block(descriptor, buffer, row, column, full, TRANSPOSED: tl.constexpr, S: tl.constexpr):
    if TRANSPOSED:
        row, column = column, row
    tlx.async_descriptor_load(descriptor, buffer, [row, column], full, two_ctas=S.cluster > 1)


@triton.jit
def _load(a, b, operands, count, row, column, k, S: tl.constexpr):
    a_tiles, b_tiles, full, empty = operands
    slot = wait_empty(empty, count, S.stages)
    elements: tl.constexpr = (S.cluster * S.block_m + S.block_n) * S.block_k
    tlx.barrier_expect_bytes(full[slot], elements * tlx.size_of(tlx.dtype_of(a)), pred=_leads(S))
    if S.cluster > 1:
        column += tlx.cluster_cta_rank() * (S.block_n // 2)
    _load_block(b, b_tiles[slot], k, column, full[slot], S.b_transposed, S)
    for part in tl.static_range(S.partitions):
        top = row + part * (S.block_m // S.partitions)
        _load_block(a, a_tiles[slot * S.partitions + part], top, k, full[slot], S.a_transposed, S)


@triton.jit
def _multiply(operands, sums, count, taken, step, steps, PART: tl.constexpr, S: tl.constexpr):
    """One step along K of one partition. The first partition waits for the operands, and the last frees them."""
    a_tiles, b_tiles, full, empty = operands
    accumulators, summed, drained = sums
    own = taken * S.partitions + PART
    ring: tl.constexpr = S.accumulators * S.partitions
    if step == 0:
        wait_empty(drained, own, ring)
    slot = wait_full(full, count + step, S.stages) if PART == 0 else (count + step) % S.stages
    left, right = a_tiles[slot * S.partitions + PART], b_tiles[slot]
    tlx.async_dot(
        tlx.local_trans(left) if S.a_transposed else left,
        tlx.local_trans(right) if S.b_transposed else right,
        accumulators[own % ring],
        use_acc=step > 0,
        two_ctas=S.cluster > 1,
        force_async=True,
    )
    if S.partitions - 1 == PART:
        tlx.tcgen05_commit(empty[slot], two_ctas=S.cluster > 1)
    if step == steps - 1:
        tlx.tcgen05_commit(summed[own % ring], two_ctas=S.cluster > 1)


@triton.jit
def _write(c, sums, subtiles, own, row, column, S: tl.constexpr):
    """Sends a partition's results out in subtiles, which leaves shared memory to the operands."""
    accumulators, summed, drained = sums
    slot = wait_full(summed, own, S.accumulators * S.partitions)
    count: tl.constexpr = S.block_n // S.subtile
    for index in tl.static_range(count):
        values = tlx.local_load(tlx.subslice(accumulators[slot], index * S.subtile, S.subtile))
        if index == count - 1:
            tlx.barrier_arrive(drained[slot], remote_cta_rank=0 if S.cluster > 1 else None)
        subtile = subtiles[(own * count + index) % S.subtiles]
        tlx.async_descriptor_store_wait(S.subtiles - 1)
        tlx.local_store(subtile, values.to(tlx.dtype_of(c)))
        tlx.async_descriptor_store(c, subtile, [row, column + index * S.subtile])


@triton.jit
def _work(problem, shared, LOADS: tl.constexpr, MULTIPLIES: tl.constexpr, WRITES: tl.constexpr, S: tl.constexpr):
    """Plays some of the roles, for each tile that this cluster gets."""
    a, b, c, M, N, K = problem
    operands, sums, subtiles, requests = shared
    # The second partition trails the first, so that each one's dots run while the other is written out.
    lag: tl.constexpr = (S.partitions - 1) * max(1, (S.stages - 1) // 2) if MULTIPLIES else 0
    # A task that loads for itself can wait only for slots whose last dot it has issued.
    ahead: tl.constexpr = S.stages - 1 - lag if LOADS and MULTIPLIES else 0
    steps, tiles = (K - 1) // S.block_k + 1, tl.cdiv(M, S.block_m * S.cluster) * tl.cdiv(N, S.block_n)
    tile, taken, count = tl.program_id(0) // S.cluster, tl.cast(0, tl.uint32), tl.cast(0, tl.uint32)
    while tile < tiles:
        request, phase = tlx.warp_spec.get_bufidx_phase(taken, _REQUESTS)
        if S.clc and LOADS:
            tlx.clc_producer(requests, phase ^ 1, S.cluster > 1, request)
        row, column = locate(tile, M, N, S)
        if LOADS or (MULTIPLIES and _leads(S)):
            for step in range(-ahead, steps + lag):
                if LOADS and step + ahead < steps:
                    _load(a, b, operands, count + step + ahead, row, column, (step + ahead) * S.block_k, S)
                if MULTIPLIES and _leads(S):
                    for part in tl.static_range(S.partitions):
                        if step >= part * lag and step - part * lag < steps:
                            _multiply(operands, sums, count, taken, step - part * lag, steps, part, S)
        if WRITES:
            for part in tl.static_range(S.partitions):
                _write(
                    c, sums, subtiles, taken * S.partitions + part, row + part * (S.block_m // S.partitions), column, S
                )
        if S.clc:
            stolen = tlx.clc_consumer(requests, phase, S.cluster > 1, request)
            tile = tl.where(stolen < 0, tiles, stolen // S.cluster)
        else:
            tile += tl.num_programs(0) // S.cluster
        taken += 1
        count += steps
    if WRITES:
        tlx.async_descriptor_store_wait(0)


@triton.jit(do_not_specialize=["M", "N", "K"])
def matmul_sm100_kernel(a, b, c, M, N, K, S: tl.constexpr):
    """`c = a @ b` for K > 0. A transposed operand's descriptor has the other order of dimensions."""
    dtype: tl.constexpr = tlx.dtype_of(a)
    rows: tl.constexpr = S.block_m // S.partitions
    ring: tl.constexpr = S.accumulators * S.partitions
    operands = (
        tlx.local_alloc(a.block_shape, dtype, S.stages * S.partitions),
        tlx.local_alloc(b.block_shape, dtype, S.stages),
        tlx.alloc_barriers(S.stages),
        tlx.alloc_barriers(S.stages),
    )
    sums = (
        tlx.local_alloc((rows, S.block_n), tl.float32, ring, tlx.storage_kind.tmem),
        tlx.alloc_barriers(ring),
        tlx.alloc_barriers(ring, arrive_count=S.cluster),
    )
    requests = tlx.clc_create_context((1 + S.producer + S.epilogue) * S.cluster, _REQUESTS) if S.clc else 0
    problem, shared = (a, b, c, M, N, K), (operands, sums, tlx.local_alloc(c.block_shape, dtype, S.subtiles), requests)

    with tlx.async_tasks():
        with tlx.async_task("default"):
            _work(problem, shared, not S.producer and not S.epilogue, not S.epilogue, True, S)
        if S.epilogue:
            with tlx.async_task(num_warps=1):
                _work(problem, shared, not S.producer, True, False, S)
        if S.producer:
            with tlx.async_task(num_warps=1):
                _work(problem, shared, True, False, False, S)
