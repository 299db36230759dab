"""The schedules of the product with an epilogue, and what its launch needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..kernels._matmul_launch import BLOCKS, Schedule, Settings, choose
from ..kernels._operands import MOST_SHARED_BYTES, cdiv

DESCRIPTORS = 2
DESCRIPTOR_BYTES = 128

_ELEMENT_BYTES = 2
_PARTITIONED_ROWS = 128
# For the barriers, and for an epilogue that changes a layout.
_SPARE_BYTES = 17 * 1024


def schedules(m: int) -> list[Schedule]:
    """Those of `kernels.matmul` with two partitions, but with room for one piece of results in each."""
    blocks = [block for block in BLOCKS if block[0] == _PARTITIONED_ROWS]
    multicasts = (True, False) if m > _PARTITIONED_ROWS else (False,)
    trials = [Settings(block, multicast=multicast) for block in blocks for multicast in multicasts]
    return [_with_one_piece(choose(trial, m, 1, 1, (False, False))) for trial in trials]


def _with_one_piece(s: Schedule) -> Schedule:
    room = MOST_SHARED_BYTES - _SPARE_BYTES - s.block_m * s.piece * _ELEMENT_BYTES
    return s._replace(
        pieces=s.block_n // s.piece, stages=room // ((s.block_m + s.block_n) * s.block_k * _ELEMENT_BYTES)
    )


def programs(
    batches: Any,
    m: Any,
    n: Any,
    block: tuple[int, int],
    cluster: int,
    processors: int,
    cdiv: Callable[[Any, int], Any] = cdiv,
    least: Callable[[Any, int], Any] = min,
) -> Any:
    """The length of the grid. The sizes may be symbols, given functions that take such."""
    tiles = batches * cdiv(m, block[0] * cluster) * cdiv(n, block[1])
    return cluster * least(tiles, max(1, processors // cluster))


def workspace_bytes(most_programs: int) -> int:
    """With room for the tile queue's counter, and some to spare, for the kernel aligns it."""
    return (most_programs * DESCRIPTORS + 2) * DESCRIPTOR_BYTES
