"""The settings of gfx1250's attention, and its launch."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .._shared.choices import one_of, or_else
from .._shared.launch import Launch
from .._shared.operands import cdiv, constants
from .attention_kernel import attention_forward
from .strides import row_stride

VARIANTS = ("pingpong", "pipelined")

_WAVE_ROWS = 32


class Settings(NamedTuple):
    variant: str | None = None
    warps: int | None = None
    block: tuple[int, ...] | None = None
    stages: int | None = None


class Schedule(NamedTuple):
    depth: int
    causal: bool
    pingpong: bool
    warps: int
    block_m: int
    block_n: int
    stages: int


def choose(settings: Settings, depth: int, causal: bool, sizes: Any) -> Schedule:
    """One schedule serves all sizes."""
    variant = one_of("variant", settings.variant, VARIANTS[::-1] if settings.warps == 4 else VARIANTS)
    warps = one_of("warps", settings.warps, (8, 4) if variant == "pingpong" else (4, 8))
    if variant == "pingpong" and warps != 8:
        raise ValueError(f"the ping-pong needs 8 warps, two to a SIMD, not {warps}")
    block = or_else(settings.block, (warps * _WAVE_ROWS, 64))
    if len(block) != 2 or block[0] not in (warps * _WAVE_ROWS // 2, warps * _WAVE_ROWS) or block[1] not in (32, 64):
        wanted = f"16 or 32 queries for each of {warps} warps, and 32 or 64 keys"
        raise ValueError(f"block is (queries, keys), with {wanted}; not {block}")
    stages = one_of("stages", settings.stages, (2, 3, 4))
    return Schedule(depth, causal, variant == "pingpong", warps, block[0], block[1], stages)


def plan(q: Any, k: Any, v: Any, o: Any, lse: Any, scale: float, schedule: Schedule, num_sms: int) -> Launch:
    """`lse` is left alone, as there is no backward pass to read it."""
    batches, heads, queries, _ = q.shape
    strides = [
        stride
        for name, tensor in zip("qkvo", (q, k, v, o), strict=True)
        for stride in (*tensor.stride()[:2], row_stride(name, tensor))
    ]
    sizes = heads // k.shape[1], queries, k.shape[2]
    args = (q, k, v, o, *strides, *sizes, scale * math.log2(math.e), constants(schedule))
    # Without the pass, the kernel's stage statements do nothing.
    options = {"num_warps": schedule.warps, "warpweave": "warp-pipeline" if schedule.pingpong else False}
    # LLVM would leave no registers for a second workgroup. The causal kernel needs them.
    if schedule.warps == 4 and schedule.depth == 128 and not schedule.causal:
        options["waves_per_eu"] = 2
    return Launch(attention_forward, (cdiv(queries, schedule.block_m), heads, batches), args, options)
