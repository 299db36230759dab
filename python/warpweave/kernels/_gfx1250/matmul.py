"""The settings of gfx1250's GEMM, and its launch."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from .._shared.choices import or_else, stage_count, valid
from .._shared.launch import Launch
from .._shared.operands import cdiv, constants
from .matmul_kernel import QUADRANT, SUBTILE, matmul_kernel
from .strides import row_stride
from .tiles import LDS_BYTES, padding

_QUADRANT, _SUBTILE = QUADRANT.value, SUBTILE.value
_ELEMENT_BYTES = 2
_SPARE_BYTES = 512  # for the mbarriers, and the arguments of the roles
_MOST_STAGES = 4
_LARGE, _SMALL = (256, 256, 128), (128, 128, 256)


class Settings(NamedTuple):
    block: tuple[int, ...] | None = None
    stages: int | None = None
    reuse: bool | None = None
    persistent: bool | None = None


class Schedule(NamedTuple):
    """The kernel's constants."""

    block_m: int
    block_n: int
    block_k: int
    stages: int
    subtiles: int  # the slots for results on their way out
    down: int  # the subtiles that one sweep along K serves
    across: int
    sweeps: int  # in a tile
    warps: int  # that multiply
    a_transposed: bool
    b_transposed: bool
    step: int = 32  # along K, from one read of LDS to the next


def _tile_bytes(width: int, depth: int, k_major: bool) -> int:
    rows, columns = (depth, width) if k_major else (width, depth)
    return rows * (columns + int(padding(columns, k_major))) * _ELEMENT_BYTES


@functools.lru_cache(maxsize=4096)
def choose(settings: Settings, m: int, n: int, num_sms: int, transposed: tuple[bool, bool]) -> Schedule:
    block = settings.block
    if block is None:
        is_large = cdiv(m, _LARGE[0]) * cdiv(n, _LARGE[1]) >= num_sms
        block = _LARGE if is_large else _SMALL
    if len(block) != 3 or block[0] not in (128, 256) or block[1] not in (128, 256) or block[2] not in (64, 128, 256):
        raise ValueError(f"block is (M, N, K) with M and N of 128 or 256, and K of 64, 128 or 256; not {block}")
    rows, columns = block[0] // _QUADRANT, block[1] // _QUADRANT
    high, across = (rows, columns) if or_else(settings.reuse, True) else (1, 1)  # in quadrants
    down = high * _QUADRANT // _SUBTILE
    slot = down * _tile_bytes(_SUBTILE, block[2], transposed[0])
    slot += across * _tile_bytes(_QUADRANT, block[2], not transposed[1])
    room, subtile = LDS_BYTES - _SPARE_BYTES, _tile_bytes(_SUBTILE, _QUADRANT, False)
    subtiles = 2 if 2 * (slot + subtile) <= room else 1
    most = min((room - subtiles * subtile) // slot, _MOST_STAGES)
    if most < 2:
        raise ValueError(f"with reuse, a block of {block} needs {2 * slot + subtile} bytes of LDS, of {LDS_BYTES}")
    stages = stage_count(settings.stages, most, block)
    sweeps, warps = rows * columns // (high * across), 8 if high * across == 4 else 4
    return Schedule(block[0], block[1], block[2], stages, subtiles, down, across, sweeps, warps, *transposed)


def alternatives(settings: Settings, *problem: Any) -> list[Schedule]:
    blocks = (_LARGE, (256, 256, 64), (256, 128, 128), _SMALL, (128, 128, 128))
    return valid(choose, [settings._replace(block=or_else(settings.block, block)) for block in blocks], *problem)


def plan(a: Any, b: Any, c: Any, schedule: Schedule, num_sms: int | None) -> Launch:
    (m, k), n, s = a.shape, b.shape[1], schedule
    tiles = cdiv(m, s.block_m) * cdiv(n, s.block_n)
    strides = row_stride("a", a, s.a_transposed), row_stride("b", b, s.b_transposed), row_stride("c", c)
    options = {"num_warps": s.warps, "warpweave": False}
    resident = min(tiles, num_sms or tiles)
    grid = resident, ((tiles - 1) // resident).bit_length() + 1
    return Launch(matmul_kernel, grid, (a, b, c, m, n, k, *strides, constants(s)), options)
