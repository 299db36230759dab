"""The settings of sm_90's GEMM, and its launch."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

from .._shared.choices import or_else, stage_count, valid
from .._shared.gemm import plan_tiles
from .._shared.launch import Launch
from .._shared.operands import MOST_SHARED_BYTES, cdiv, tile_counter
from .matmul_kernel import matmul_kernel

_ELEMENT_BYTES = 2
_BARRIER_BYTES = 1024
_WARP_GROUP_ROWS = 64


class Settings(NamedTuple):
    """What a caller may choose. `choose` fills in what is None."""

    block: tuple[int, ...] | None = None
    stages: int | None = None
    producer: bool | None = None
    epilogue: bool | None = None
    persistent: bool | None = None
    partitions: int | None = None
    multicast: bool | None = None


class Schedule(NamedTuple):
    """The kernel's constants."""

    block_m: int
    block_n: int
    block_k: int
    stages: int
    producer: bool
    epilogue: bool
    partitions: int
    cluster: int
    a_transposed: bool
    b_transposed: bool
    subtile: int = 64  # the columns of an epilogue subtile, which one store takes
    subtiles: int = 2  # a partition's buffers for them
    group_rows: int = 2048
    registers: int = 232


# Each block, and roughly its speed on a full GPU as a share of the first's.
BLOCKS = {(128, 256, 64): 1.0, (128, 128, 64): 0.82, (64, 128, 64): 0.55, (64, 64, 128): 0.35}


def _cost(schedule: Schedule, m: int, n: int, num_sms: int) -> float:
    waves = cdiv(cdiv(m, schedule.block_m) * cdiv(n, schedule.block_n), num_sms)
    return waves * schedule.block_m * schedule.block_n / BLOCKS[schedule[:3]]


@functools.lru_cache(maxsize=4096)
def choose(settings: Settings, m: int, n: int, num_sms: int, transposed: tuple[bool, bool]) -> Schedule:
    """Raises ValueError for settings that no kernel has."""
    block = settings.block
    if block is None:
        schedules = valid(choose, [settings._replace(block=block) for block in BLOCKS], m, n, num_sms, transposed)
        if schedules:
            return min(schedules, key=lambda schedule: _cost(schedule, m, n, num_sms))
        block = next(iter(BLOCKS))  # It has the error to give.
    if len(block) != 3 or block[0] not in (64, 128) or block[1] not in (64, 128, 256) or block[2] not in (64, 128):
        raise ValueError(f"block is (M, N, K) with M and K of 64 or 128, and N of 64, 128 or 256; not {block}")
    block_m, block_n, block_k = block
    partitions = or_else(settings.partitions, block_m // _WARP_GROUP_ROWS)
    if partitions not in (1, block_m // _WARP_GROUP_ROWS):
        raise ValueError(f"a block of {block_m} rows cannot have {partitions} partitions: each takes 64 rows, or all")
    pairs_fit = cdiv(m, block_m) % 2 == 0 and block_n >= 128
    multicast = or_else(settings.multicast, pairs_fit)
    if multicast and block_n < 128:
        raise ValueError(f"multicast needs a block of 128 columns or more, not {block_n}")
    roles = or_else(settings.producer, True), or_else(settings.epilogue, True)
    schedule = Schedule(block_m, block_n, block_k, 0, *roles, partitions, 2 if multicast else 1, *transposed)
    room = MOST_SHARED_BYTES - _BARRIER_BYTES - block_m * schedule.subtile * schedule.subtiles * _ELEMENT_BYTES
    most = room // ((block_m + block_n) * block_k * _ELEMENT_BYTES)
    return schedule._replace(stages=stage_count(settings.stages, most, block))


def alternatives(settings: Settings, *problem: Any) -> list[Schedule]:
    """The schedules worth timing that keep what the caller chose."""
    trials = [
        settings._replace(block=or_else(settings.block, block), multicast=or_else(settings.multicast, multicast))
        for block, multicast in itertools.product(BLOCKS, (True, False))
    ]
    return valid(choose, trials, *problem)


def plan(a: Any, b: Any, c: Any, schedule: Schedule, num_sms: int | None) -> Launch:
    """`c = a @ b`."""
    warps = 4 * schedule.block_m // schedule.partitions // _WARP_GROUP_ROWS
    return plan_tiles(matmul_kernel, warps, a, b, c, schedule, num_sms, tile_counter(c))
