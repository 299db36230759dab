"""Chooses how a launch on sm_90 reads rows that several loops load.

Such kernels wait for memory, so the rule is about warps: shared memory keeps as much as leaves an SM enough of them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..nvidia.cubin import Cubin
from ..schedules import APART, CLUSTERS, DEFAULT, KEPT_KIB, OBJECTION, joined
from ..targets import HOPPER, Usage
from .formulas import Facts, Formula, evaluate, parameters_in
from .space import STOCK, Candidate

# The entry of a kernel's metadata with its `RowProfile`.
ROWS = "warpweave_rows"
# What the tuning mode tries on any target.
UNTIMED = "batch-4-loads", "keep-16-kib+batch-2-loads", "keep-48-kib+batch-4-loads", "keep-96-kib+batch-8-loads"

# The warps that hide an SM's waits, with a batch of loads each; and the fewest that a cluster may leave it.
_WARPS, _FEWEST_WARPS = 16, 12
# In a shorter row the code ahead of the loops costs more than the loops gain. L2 holds such rows anyway.
_FEWEST_BLOCKS, _FEWEST_BYTES_OF_THREAD = 4, 64
# A larger block has loads enough in flight, and leaves no registers for a batch.
_MOST_BLOCK_BYTES = 16 << 10
# With so many transcendental ops on each element, issue slots are the limit, and a copy only takes more of them.
_COMPUTE_BOUND = 3
# Under stock. A shorter launch may wait for the host, which a plan slows by up to 20 µs.
_LEAST_MICROSECONDS, _LEAST_PLANNED_MICROSECONDS = 15, 100
_BYTES_A_MICROSECOND, _MICROSECONDS_OF_LOAD = 3e6, 0.4
# What is not kept has to stay in L2, so keeping less than this share is no use.
_LEAST_SHARE = 1 / 3
_CLUSTER_BATCH = 4
_MOST_STACK_BYTES = 32
_PLENTY_OF_REGISTERS = 64


class RowProfile(NamedTuple):
    blocks: Formula
    warps: int
    block_bytes: int
    loops: int
    special: int  # transcendental ops on each element
    may_test: bool  # whether a program can find out by itself that its stores lie apart from its rows
    may_spread: bool  # over a cluster
    may_be_apart: bool
    may_reorder: bool = False  # whether its schedules may round differently, and so need `fast` numerics


class RowChooser:
    def __init__(self, profile: RowProfile, refused: Candidate | None = None) -> None:
        self._profile, self._refused = profile, refused

    @property
    def may_reorder(self) -> bool:
        return self._profile.may_reorder

    @property
    def parameters(self) -> set[int]:
        return parameters_in(self._profile.blocks)

    def after(self, refused: Candidate | None) -> RowChooser:
        return RowChooser(self._profile, refused)

    def best(self, facts: Facts, compiled: Candidate = STOCK) -> Candidate:
        return next(self._ranked(facts), STOCK)

    def settle(self, facts: Facts, compiled: Candidate, build: Callable[[Candidate], Usage | None]) -> Candidate:
        return next(filter(build, self._ranked(facts)), STOCK)

    def usage_of(self, candidate: Candidate, compiled: Any) -> Usage | None:
        """None if it was declined, or spills."""
        stack = Cubin(compiled.kernel, compiled.name).stack_bytes if compiled.kernel else 0
        is_bad = hasattr(compiled.metadata, OBJECTION) or stack > _MOST_STACK_BYTES
        return None if is_bad else Usage(self._profile.warps, 0, compiled.metadata.shared, stack)

    def for_tuning(self) -> list[str]:
        profile = self._profile
        names = [each.name for each in self._ranked(Facts((1 << 20, 1, 1), {}, 1))][:1]
        names += [joined(APART * profile.may_be_apart, name) for name in UNTIMED]
        names += [_name(kib, 8, _CLUSTER_BATCH, "") for kib in (16, 40) if profile.may_spread]
        return list(dict.fromkeys([DEFAULT, *names]))

    def _ranked(self, facts: Facts) -> Iterator[Candidate]:
        profile, programs = self._profile, math.prod(facts.grid)
        blocks = round(evaluate(profile.blocks, facts) or 0)
        microseconds = self._microseconds(blocks, programs / facts.sms, facts.sms)
        if not self._is_long(blocks) or microseconds < _LEAST_MICROSECONDS:
            return
        names = [self._in_cluster(blocks, programs / facts.sms)] * profile.may_spread
        plans: Sequence[str] = [APART] * profile.may_be_apart + [""] * profile.may_test
        names += [self._in_one_cta(blocks, programs / facts.sms, plan) for plan in plans]
        found = (Candidate(name, "") for name in names if name)
        may_plan = not self._refused and microseconds >= _LEAST_PLANNED_MICROSECONDS
        yield from (each for each in found if may_plan or not each.planned)

    def _microseconds(self, blocks: int, share: float, sms: int) -> float:
        """`share` has the programs for each SM."""
        profile = self._profile
        size, waves = blocks * profile.block_bytes, math.ceil(share / self._fit(0))
        streaming = share * sms * size * (profile.loops + 1) / _BYTES_A_MICROSECOND
        return max(streaming, waves * blocks * profile.loops * _MICROSECONDS_OF_LOAD)

    def _is_long(self, blocks: int) -> bool:
        profile, size = self._profile, blocks * self._profile.block_bytes
        least = _FEWEST_BYTES_OF_THREAD * profile.warps * HOPPER.lanes * (2 if profile.special else 1)
        return blocks >= _FEWEST_BLOCKS and size >= least and profile.block_bytes <= _MOST_BLOCK_BYTES

    def _fit(self, kib: int) -> int:
        return _ctas_per_sm(self._profile.warps, kib << 10)

    def _room(self, warps: int, share: float) -> int:
        """The most KiB that leave an SM so many warps and two CTAs, one of which loads under the other's work."""
        ctas = min(math.ceil(share), max(2, math.ceil(warps / self._profile.warps)), self._fit(0))
        return max(kib for kib in KEPT_KIB if self._fit(kib) >= ctas)

    def _needed(self, blocks: int) -> float:
        return min((kib for kib in KEPT_KIB if kib << 10 >= blocks * self._profile.block_bytes), default=math.inf)

    def _in_cluster(self, blocks: int, share: float) -> str:
        """The smallest that keeps the row, and has work for each SM. Empty if one CTA does."""
        for ctas in 1, *CLUSTERS:
            part = math.ceil(blocks / ctas / _CLUSTER_BATCH) * _CLUSTER_BATCH
            is_last = ctas == max(CLUSTERS)
            is_enough = is_last or share * ctas * self._profile.warps >= _WARPS or part < 4 * _CLUSTER_BATCH
            if is_enough and self._needed(part) <= self._room(_FEWEST_WARPS if is_last else _WARPS, share * ctas):
                return _name(int(self._needed(part)), ctas, _CLUSTER_BATCH, "") * (ctas > 1)
        return ""

    def _in_one_cta(self, blocks: int, share: float, plan: str) -> str:
        kib = int(min(self._needed(blocks), self._room(_WARPS, share)))
        is_little = kib << 10 < _LEAST_SHARE * blocks * self._profile.block_bytes
        if is_little or self._profile.special >= _COMPUTE_BOUND:
            kib = 0
        warps = min(self._fit(kib), math.ceil(share)) * self._profile.warps
        # With more warps, each has fewer registers.
        batch = 4 if not kib else 2 if warps > 2 * _WARPS else 8 if blocks >= 16 else 4
        return _name(kib, 1, batch, plan)


def registers_for(warps: int, row_bytes: int) -> int:
    """What a thread can have at no cost in CTAs, if that is plenty; or else 0.

    `ptxas` does not know of the shared memory. Left alone, it may spread a batch's loads to save registers.
    """
    ctas = _ctas_per_sm(warps, row_bytes)
    most = HOPPER.most_registers(warps, ctas)
    return most if ctas < _ctas_per_sm(warps, 0) and most >= _PLENTY_OF_REGISTERS else 0


def _ctas_per_sm(warps: int, row_bytes: int) -> int:
    """The kernel's own reductions take some shared memory too."""
    return HOPPER.ctas_per_sm(warps, 0, row_bytes + 1024)


def _name(kib: int, ctas: int, batch: int, plan: str) -> str:
    return joined(plan, f"keep-{kib}-kib", CLUSTERS.get(ctas, ""), f"batch-{batch}-loads")
