"""The time of a launch on a Hopper GPU, in cycles.

An SM runs as many CTAs as fit. An iteration takes as long as the slowest of one CTA's chain of waits, and of each unit
that all those CTAs share: tensor cores, issue slots, shared memory and L2. A CTA also takes time to start and to end.

The coefficients meet only arithmetic here, so `bench costs` can pass arrays of them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..targets import HOPPER, Usage
from .work import WGMMA_ROWS, Counts, Work, distance

# What an SM does in a cycle.
_PRODUCTS, _LANES, _SHARED_BYTES = 2048, 128, 128
_COPY_BYTES = 16


class Launch(NamedTuple):
    ctas: int
    trips: Sequence[Any]  # of each loop, in a CTA's whole life
    rounds: float  # the tiles that a persistent kernel's CTA takes
    sms: int
    streams: bool  # whether the tiles come from DRAM, as no other CTA reads them
    grows: bool  # whether the trip counts rise along the grid


def _peak(*terms: Any, power: Any = 4) -> Any:
    """A maximum with round corners: units that are about as busy get in each other's way."""
    return sum(term**power for term in terms) ** (1 / power)


class Model:
    """Of one schedule. `stages` are those of Triton's pipeliner, or 0 for a producer."""

    def __init__(self, k: Any, work: Work, stages: int, usage: Usage) -> None:
        self._k, self._work, self._stages, self._usage = k, work, stages, usage
        self._fit = max(1, HOPPER.ctas_per_sm(usage.warps, usage.registers, usage.shared))

    def cycles(self, launch: Launch) -> Any:
        k, waves = self._k, launch.ctas / (launch.sms * self._fit)
        if waves <= 1:
            resident = math.ceil(launch.ctas / launch.sms)
            return k.launch + self._cta(launch, resident, is_first=True, length=1 + 0.8 * launch.grows)
        first, later = (self._cta(launch, self._fit, is_first=each) for each in (True, False))
        if self._work.is_even:
            rest = math.ceil(waves % 1 * self._fit)
            last = self._cta(launch, rest, is_first=False) if rest else 0
            # Each new round of a persistent kernel's CTAs starts a producer.
            rounds = 0 if self._stages else k.round * math.log2(waves)
            return k.launch + first + (int(waves) - 1) * later + last + rounds
        is_sorted = "longest-first" in self._work.applied
        tail = k.tail if is_sorted or not launch.grows else k.growing_tail
        return k.launch + first + (waves - 1 + tail) * later

    def _cta(self, launch: Launch, resident: int, is_first: bool, length: float = 1) -> Any:
        """From the start of a CTA to its end, while `resident` share the SM."""
        k, work, outside = self._k, self._work, self._work.outside
        loops = sum(
            length * trips * self._iteration(loop, launch, resident)
            for loop, trips in zip(work.loops, launch.trips, strict=True)
        )
        moved = outside.loaded + outside.stored
        busy = k.outside_byte * moved + k.outside_op * (outside.arithmetic + outside.addressing) / _LANES
        busy += outside.products / _PRODUCTS
        waits = (
            k.start
            + k.outside_load * min(outside.vectors, 4)
            + (k.gemm_merged_start if work.is_gemm else k.merged_start) * (work.group[1] - 1)
        )
        waits += k.lone_byte * moved + k.descriptor_start * ("recover-descriptors" in work.applied)
        is_split = "split-loops" in work.applied
        if self._stages:
            fills = sum(self._ahead(loop) * (k.fill + k.fill_byte * loop.loaded) for loop in work.loops)
            waits += fills + is_split * (k.edge + k.edge_fill * fills)
        elif launch.rounds > 1 or (work.is_even and not is_first):
            waits = waits * k.persistent_waits + k.next_program
            busy = busy * (k.persistent_work if any(loop.waits for loop in work.loops) else k.persistent_stores)
        else:
            waits += k.producer_start + k.producer_edge * is_split
        # Other CTAs' loops run under a part of the waits.
        waits = waits / (1 + k.hiding * (resident - 1) * (not is_first))
        return loops + launch.rounds * _peak(waits + busy, resident * busy)

    def _ahead(self, loop: Counts) -> int:
        return distance(loop.stages or self._stages, loop.levels) * loop.is_pipelined(self._work.has_wgmma)

    def _iteration(self, loop: Counts, launch: Launch, resident: int) -> Any:
        k, warps, is_wgmma = self._k, self._work.warps, self._work.has_wgmma and loop.rows >= WGMMA_ROWS
        # Warps that lie past the rows of a chain repeat the others' work.
        copies = max(1, 16 * warps / loop.rows) if is_wgmma and loop.chained else 1
        tensor = loop.products / _PRODUCTS * (copies if is_wgmma else k.warp_mma)
        arithmetic = copies * (k.op * loop.arithmetic + k.special * loop.special) / _LANES
        arithmetic += k.spill * self._usage.spilled * warps / 4 + k.converted * loop.converted / _LANES
        pointers = loop.loaded - loop.bulk
        copying = (k.address * loop.addressing + k.copy * pointers / _COPY_BYTES + loop.narrow) / _LANES
        copying += k.multiply * loop.multiplied / _LANES
        is_gemm = is_wgmma and not (loop.waits or loop.converted or loop.staged)
        if is_gemm:
            tensor = tensor * k.gemm_tensor
        shared = (
            (k.gemm_operand if is_gemm else k.operand) * loop.operands + k.fill_rate * loop.loaded
        ) / _SHARED_BYTES
        active = min(1, launch.ctas / launch.sms)
        memory = (loop.loaded + loop.stored) * (k.l2_byte + k.dram_byte * active * launch.streams)
        latency = k.latency + k.dram_latency * launch.streams + k.latency_byte * loop.loaded
        latency += k.indexed_latency * (loop.indexed > 0) + k.lone_latency * (launch.ctas <= launch.sms)
        steps = k.iteration + k.wait * loop.waits + k.store * (loop.stored > 0)
        steps += loop.reductions * (k.reduction if is_wgmma else k.crossing_reduction)
        # A warp issues one instruction in several cycles, so fewer warps take longer.
        slowness = 1 + (k.lone_warp if is_wgmma else k.lone_mma_warp) * 4 / warps
        if self._stages:
            # Indices and scales come through shared memory too.
            arithmetic += (
                (self._ahead(loop) > 0)
                * loop.vectors
                * (
                    (k.scales_beside_tma if loop.bulk else k.scales)
                    if is_wgmma
                    else k.indices * loop.multiplied * (loop.levels > 1)
                )
            )
            # A copy that waits for memory holds up its warp.
            steps += k.blocked_copy * min(pointers, loop.indexed) / _LANES * is_gemm
            alone = self._pipelined(loop, tensor, (arithmetic + copying) * slowness, steps, latency)
            issue = arithmetic + copying * k.own_copies
        else:
            arithmetic += k.producer_staged * loop.staged / _LANES
            alone = self._produced(loop, tensor, arithmetic * slowness, copying, steps, latency)
            issue = arithmetic + copying * k.producer_copies
            tensor = tensor * (1 if is_gemm else k.producer_tensor)
        # Memory has queues, and so slows its users long before it is full.
        alone = _peak(alone, resident * memory, power=k.memory_power if launch.streams else k.power)
        together = resident * _peak(tensor * k.tensor, issue * k.issue, shared)
        return _peak(alone, together, power=k.power)

    def _pipelined(self, loop: Counts, tensor: Any, issue: Any, steps: Any, latency: Any) -> Any:
        """One CTA's iteration under Triton's pipeliner, in which all warps keep in step."""
        k = self._k
        ahead = self._ahead(loop)
        steps = steps + k.barrier + k.staged * loop.staged / _LANES
        if loop.waits or loop.converted or loop.staged or loop.integers or not ahead or not self._work.has_wgmma:
            work = k.serial_tensor * tensor + issue + steps
        else:
            work = tensor * k.async_tensor + issue * k.async_issue + steps
        if not ahead:
            return work + latency * (k.unpipelined + k.level * (loop.levels - 1) + k.batch * (loop.batches - 1))
        # The slot of a copy is free only once its dot is done.
        return _peak(work, (latency + k.slot_share * work) / (ahead if loop.waits else ahead**k.depth_power))

    def _produced(self, loop: Counts, tensor: Any, issue: Any, copying: Any, steps: Any, latency: Any) -> Any:
        k = self._k
        if not (loop.waits or loop.converted or loop.staged):
            consumer = _peak(tensor * k.consumer_tensor, steps * k.consumer_steps)
        elif loop.chained:
            # Only a chain's last dot runs under the arithmetic of its own warp group.
            alone = k.chain_of_one if loop.chained == 1 and loop.dots < 4 else k.long_chain
            overlap = k.chain_of_two if self._work.warps > 4 else alone
            consumer = overlap * (tensor + issue) + steps * k.consumer_steps
        else:
            # One warp group scales while the other multiplies.
            overlap = k.scaled_of_two if loop.waits and loop.rows > WGMMA_ROWS and self._work.warps > 4 else k.scaled
            consumer = overlap * (tensor + issue) + steps * k.consumer_steps + k.consumer_vector * loop.vectors
        producer = k.producer_step + k.producer_copy * copying + k.producer_load * (loop.vectors > 0)
        slots = max(1, min(8, (self._usage.shared - self._work.outside.loaded) / max(loop.loaded, 1)) - 1)
        return _peak(consumer, producer, k.ring * latency / slots)
