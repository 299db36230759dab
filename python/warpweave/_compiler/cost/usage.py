"""What a schedule's CTA is likely to take of an SM, ahead of its compile."""

from __future__ import annotations

from collections.abc import Callable

from ..targets import HOPPER, Usage
from .work import Counts, Work, distance

_PRODUCER_WARPS, _PRODUCER_REGISTERS, _LOOSE_REGISTERS = 4, 40, 32
_MOST_REGISTERS = 255


def _resident_bytes(work: Work) -> int:
    """A chain keeps tiles that it loads once, such as its queries."""
    return work.outside.loaded * any(loop.chained for loop in work.loops) // max(1, len(work.loops) // 2)


def _per_thread(work: Work, count: Callable[[Counts], int]) -> float:
    """The registers for so many bytes of tiles."""
    warps = min(work.warps, max(4, max(loop.rows for loop in work.loops) // 16)) if work.has_wgmma else work.warps
    return max(count(loop) / (128 * (warps if loop.chained else work.warps)) for loop in work.loops)


def pipelined(work: Work, stages: int, registers: int = 0) -> Usage:
    """Under Triton's pipeliner. `registers` are those at another depth, if they are known."""

    def slots(at: int) -> int:
        loop = work.loops[at]
        ahead = distance(loop.stages or stages, loop.levels) * loop.is_pipelined(work.has_wgmma)
        return max(1, ahead + work.has_wgmma)

    shared = max(slots(at) * loop.loaded for at, loop in enumerate(work.loops)) + _resident_bytes(work)
    addresses = max(loop.loaded - loop.bulk for loop in work.loops) / (128 * work.warps)
    guess = (
        _LOOSE_REGISTERS
        + _per_thread(work, lambda loop: loop.live)
        + addresses / 2
        + 48 * any(loop.waits for loop in work.loops)
    )
    return Usage(work.warps, registers or min(_MOST_REGISTERS, round(guess)), shared, 0)


def produced(work: Work) -> Usage:
    """As `plan-producer` divides an SM: in two if the tiles and a ring fit twice."""
    warps = work.warps + _PRODUCER_WARPS
    registers = (HOPPER.most_registers(warps, 2) * warps - _PRODUCER_REGISTERS * _PRODUCER_WARPS) / work.warps
    slots = max(loop.loaded * (2 if loop.chained else 3) for loop in work.loops)
    fits_twice = slots + _resident_bytes(work) < HOPPER.shared_bytes_per_cta(2)
    ctas = 1 + (fits_twice and _per_thread(work, lambda loop: loop.results) + _LOOSE_REGISTERS <= registers)
    return Usage(warps, HOPPER.most_registers(warps, ctas), HOPPER.shared_bytes_per_cta(ctas), 0)
