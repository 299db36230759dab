# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""How the GEMMs of sm_90 and sm_100 cut their operands into tiles."""

from typing import Any

import triton
import triton.language as tl

from ... import tlx
from .launch import Launch
from .operands import cdiv, constants, describe


@triton.jit
def locate(tile, M, N, S: tl.constexpr):
    """A tile's first row and column. Tiles go down groups of rows, so that neighbours share operands in L2."""
    height: tl.constexpr = S.block_m * S.cluster
    group: tl.constexpr = S.group_rows // height
    per_group = group * tl.cdiv(N, S.block_n)
    first = tile // per_group * group
    rows = min(tl.cdiv(M, height) - first, group)
    row = (first + tile % per_group % rows) * height
    if S.cluster > 1:
        row += tlx.cluster_cta_rank() * S.block_m
    return row, tile % per_group // rows * S.block_n


def plan_tiles(
    kernel: Any, warps: int, a: Any, b: Any, c: Any, schedule: Any, num_sms: int | None, *scratch: Any
) -> Launch:
    """On one CTA for each tile, unless `num_sms` makes it persistent."""
    (m, k), n, s = a.shape, b.shape[1], schedule
    rows = s.block_m // s.partitions
    clusters = cdiv(m, s.block_m * s.cluster) * cdiv(n, s.block_n)
    if num_sms:
        clusters = min(clusters, max(1, num_sms // s.cluster))
    descriptors = (
        describe(a, (rows, s.block_k), s.a_transposed),
        describe(b, (s.block_k, s.block_n // s.cluster), s.b_transposed),
        describe(c, (rows, s.subtile)),
    )
    options = {"num_warps": warps, "ctas_per_cga": (s.cluster, 1, 1)}
    return Launch(kernel, (clusters * s.cluster,), (*descriptors, *scratch, m, n, k, constants(s)), options)
