"""The settings of sm_100's GEMM, and its launch."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

from triton import knobs

from .._shared.choices import one_of, or_else, stage_count, valid
from .._shared.gemm import plan_tiles
from .._shared.launch import Launch
from .._shared.operands import MOST_SHARED_BYTES, cdiv
from .matmul_kernel import matmul_sm100_kernel

_ELEMENT_BYTES = 2
_BARRIER_BYTES = 1024
_LANES, _COLUMNS = 128, 512  # of tensor memory
_WIDTHS = (256, 128, 64)


class Settings(NamedTuple):
    """What a caller may choose. `choose` fills in what is None."""

    block: tuple[int, ...] | None = None
    stages: int | None = None
    producer: bool | None = None
    epilogue: bool | None = None
    persistent: bool | None = None
    partitions: int | None = None
    accumulators: int | None = None
    two_ctas: bool | None = None
    clc: bool | None = None


class Schedule(NamedTuple):
    """The kernel's constants."""

    block_m: int  # of one CTA
    block_n: int
    block_k: int
    stages: int
    producer: bool
    epilogue: bool
    partitions: int
    accumulators: int  # of each partition
    cluster: int
    clc: bool
    a_transposed: bool
    b_transposed: bool
    subtile: int = 64  # the columns of an epilogue subtile, which one store takes
    subtiles: int = 2  # the buffers for them
    group_rows: int = 2048


@functools.lru_cache(maxsize=4096)
def choose(settings: Settings, m: int, n: int, num_sms: int, transposed: tuple[bool, bool]) -> Schedule:
    """Raises ValueError for settings that no kernel has."""
    if settings.block is not None:
        return _complete(settings, settings.block, m, transposed)
    rows = _LANES * one_of("partitions", settings.partitions, (1, 2))
    blocks = [(rows, width, 64) for width in _WIDTHS]
    schedules = valid(choose, [settings._replace(block=block) for block in blocks], m, n, num_sms, transposed)
    if not schedules:  # The smallest block has the error to give.
        return _complete(settings, blocks[-1], m, transposed)
    # The widest block that gives most SMs a tile, and is not half empty.
    enough = (s for s in schedules if 4 * cdiv(m, rows) * cdiv(n, s.block_n) >= 3 * num_sms and 2 * n > s.block_n)
    return next(enough, schedules[-1])


def _complete(settings: Settings, block: tuple[int, ...], m: int, transposed: tuple[bool, bool]) -> Schedule:
    if len(block) != 3 or block[0] not in _WIDTHS or block[1] not in _WIDTHS or block[2] not in (64, 128):
        raise ValueError(f"block is (M, N, K) with M and N of 64, 128 or 256, and K of 64 or 128; not {block}")
    block_m, block_n, block_k = block
    partitions = or_else(settings.partitions, cdiv(block_m, _LANES))
    rows = block_m // one_of("partitions", partitions, (1, 2))
    if rows not in (_LANES // 2, _LANES):
        raise ValueError(f"a dot has 64 or 128 rows, so a block of {block_m} cannot have partitions={partitions}")
    two_ctas = or_else(settings.two_ctas, rows == _LANES and m > block_m)
    if two_ctas and rows != _LANES:
        raise ValueError(f"two_ctas needs 128 rows in each partition, and {partitions} of {block_m} have {rows}")
    if settings.clc and settings.persistent is False:
        raise ValueError("clc hands a running CTA further tiles, which needs the persistent loop")
    clc = or_else(settings.clc, settings.persistent is not False)
    fit = _COLUMNS // (partitions * block_n)
    accumulators = one_of("accumulators", or_else(settings.accumulators, min(fit, 2)), (1, 2))
    if accumulators > fit:
        raise ValueError(
            f"{accumulators} accumulators for each of {partitions} partitions of {block_n} columns "
            f"do not fit in tensor memory's {_COLUMNS}"
        )
    roles, cluster = (or_else(settings.producer, True), or_else(settings.epilogue, True)), 2 if two_ctas else 1
    schedule = Schedule(block_m, block_n, block_k, 0, *roles, partitions, accumulators, cluster, clc, *transposed)
    room = MOST_SHARED_BYTES - _BARRIER_BYTES - rows * schedule.subtile * schedule.subtiles * _ELEMENT_BYTES
    most = room // ((block_m + block_n // cluster) * block_k * _ELEMENT_BYTES)
    if most < 2:
        raise ValueError(f"shared memory cannot hold two stages of a block of {block} without two_ctas")
    return schedule._replace(stages=stage_count(settings.stages, most, block))


def alternatives(settings: Settings, *problem: Any) -> list[Schedule]:
    """The schedules worth timing that keep what the caller chose."""
    blocks = itertools.product((128, 256), (256, 128), [64])
    trials = [
        settings._replace(
            block=or_else(settings.block, block),
            two_ctas=or_else(settings.two_ctas, two_ctas),
            clc=or_else(settings.clc, clc),
        )
        for block, two_ctas, clc in itertools.product(blocks, (True, False), (False, True))
    ]
    return valid(choose, trials, *problem)


def plan(a: Any, b: Any, c: Any, schedule: Schedule, num_sms: int | None) -> Launch:
    """`c = a @ b`. There is a CTA for each tile, unless `num_sms` deals the tiles out in advance."""
    launch = plan_tiles(matmul_sm100_kernel, 4, a, b, c, schedule, None if schedule.clc else num_sms)
    # Otherwise `ptxas` may spill to make room for more CTAs on an SM.
    flags = f"{knobs.nvidia.ptxas_options or ''} --minnctapersm=1".strip()
    return launch._replace(options={**launch.options, "ptx_options": flags})
