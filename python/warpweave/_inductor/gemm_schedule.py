"""The schedules of the GEMM with an epilogue, and what its launch needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..kernels._shared.operands import MOST_SHARED_BYTES, cdiv
from ..kernels._sm90.matmul import BLOCKS, Schedule, Settings, choose

DESCRIPTORS = 2
DESCRIPTOR_BYTES = 128

_ELEMENT_BYTES = 2
_PARTITIONED_ROWS = 128
# For the barriers, and for an epilogue that changes a layout.
_SPARE_BYTES = 17 * 1024


def schedules(m: int) -> list[Schedule]:
    """Those of `kernels.matmul` with two partitions, but with room for one subtile of results in each."""
    blocks = [block for block in BLOCKS if block[0] == _PARTITIONED_ROWS]
    multicasts = (True, False) if m > _PARTITIONED_ROWS else (False,)
    trials = [Settings(block, multicast=multicast) for block in blocks for multicast in multicasts]
    return [_with_one_subtile(choose(trial, m, 1, 1, (False, False))) for trial in trials]


def _with_one_subtile(s: Schedule) -> Schedule:
    room = MOST_SHARED_BYTES - _SPARE_BYTES - s.block_m * s.subtile * _ELEMENT_BYTES
    return s._replace(
        subtiles=s.block_n // s.subtile, stages=room // ((s.block_m + s.block_n) * s.block_k * _ELEMENT_BYTES)
    )


def programs(
    batches: Any,
    m: Any,
    n: Any,
    block: tuple[int, int],
    cluster: int,
    num_sms: int,
    cdiv: Callable[[Any, int], Any] = cdiv,
    least: Callable[[Any, int], Any] = min,
) -> Any:
    """The length of the grid. The sizes may be symbols, given functions that take such."""
    tiles = batches * cdiv(m, block[0] * cluster) * cdiv(n, block[1])
    return cluster * least(tiles, max(1, num_sms // cluster))


def workspace_bytes(most_programs: int) -> int:
    """With room for the tile queue's counter, and some to spare, for the kernel aligns it."""
    return (most_programs * DESCRIPTORS + 2) * DESCRIPTOR_BYTES
