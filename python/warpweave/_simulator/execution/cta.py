"""One program of the grid: its memory and barriers, and the scheduling of its warps."""

from __future__ import annotations

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Runaway, SimulationError, UnsupportedError
from ..memory.descriptors import Descriptor
from ..memory.shared_memory import SharedMemory
from ..memory.tensor_memory import TensorMemory
from ..sync.barriers import MBarrier, NamedBarrier
from ..sync.races import RaceDetector
from ..sync.warps import COLUMNS_PER_WARP, SEEN, Site, Warp, name_warps
from .global_races import GlobalRaceDetector
from .partition import Partition
from .program_races import Actor

if TYPE_CHECKING:
    from .cluster import Cluster
    from .program import Program
    from .timeline import Track


class CTA:
    def __init__(self, cluster: Cluster, rank: int, ids: tuple[int, int, int], timeline: Track | None) -> None:
        launch = self.launch = cluster.launch
        self.cluster, self.rank, self.ids, self.timeline = cluster, rank, ids, timeline
        self.program: Program = launch.program
        self.memory, self.origins = launch.memory, launch.memory.origins
        self.actor = Actor(1 + ids[0] + launch.grid[0] * (ids[1] + launch.grid[1] * ids[2]), ids, cluster.history)
        self.shared = SharedMemory(self.program.shared_bytes, self.program.ctas, self.origins)
        self.races = RaceDetector()
        self.tensor = TensorMemory(self.program.tensor_columns, self.program.ctas, self.origins)
        self.barriers = [NamedBarrier(id_) for id_ in range(16)]
        self.mbarriers: dict[int, MBarrier] = {}
        self.tensormaps: dict[int, Descriptor] = {}
        self.stamps: Iterator[int] = itertools.count(1)
        self.polls: dict[Any, bytes] = {}  # what each atomic or volatile load last saw
        self.is_polling = False
        self._steps = 0
        # The CTAs of a cluster share their clocks' columns.
        for_warps = COLUMNS_PER_WARP * self.program.total_warps
        each = for_warps + self.program.most_mbarriers
        self._first_mbarrier_column = 1 + rank * each + for_warps
        self.columns = 1 + cluster.size * each
        self.warps = [Warp(id_, self.columns, 1 + rank * each) for id_ in range(self.program.total_warps)]
        self.global_races = GlobalRaceDetector(self.warps)
        self._random = random.Random(f"{launch.seed} {ids}")
        self.partitions: list[Partition] = []
        partition = Partition(self, self.warps[: self.program.warps], barrier=0)
        self.start(partition, self._run_kernel(partition, launch.arguments))

    def _run_kernel(self, partition: Partition, arguments: Sequence[Any]) -> Any:
        yield from partition.run(self.program.entry.regions[0], arguments)
        if self.program.is_amd:  # s_barrier does not wait for waves that have ended
            partition.emit(lambda _: self.barriers[0].excuse())

    def check_exit(self) -> None:
        self.races.check_exit(self.warps)
        if self.tensor.columns != self.program.tensor_columns:
            raise SimulationError("the program ends without freeing the tensor memory that it allocated")
        if self.tensor.columns:  # Triton frees it after a barrier of the default warps
            seen = np.max([warp.clock[SEEN] for warp in self.warps[: self.program.warps]], axis=0)
            self.tensor.races.check_over(seen, "the program ends, and so frees it")

    def start(self, partition: Partition, running: Any) -> None:
        partition.running = running
        self.partitions.append(partition)

    def new_mbarrier(self, address: int, name: str, count: int, site: Site) -> None:
        old = self.mbarriers.get(address)
        column = old.column if old else self._first_mbarrier_column + len(self.mbarriers)
        if column >= self._first_mbarrier_column + self.program.most_mbarriers:
            raise UnsupportedError(f"the simulator has room for {self.program.most_mbarriers} mbarriers in this kernel")
        self.mbarriers[address] = MBarrier(name, count, site, column, self.columns, old.stamp if old else 0)

    def count_steps(self, partition: Partition, steps: int) -> None:
        self._steps += steps
        self.launch.steps += steps
        self.launch.on_progress()
        if self._steps > self.launch.max_steps:
            raise Runaway(
                f"the program is still running after {self.launch.max_steps:,} steps. "
                "If its loops do end, raise max_steps (--max-steps)"
                + partition.site().explain(f"it was stopped with {name_warps(warp.id for warp in partition.warps)}")
            )

    def take_turns(self) -> bool:
        """Gives each partition a turn, and returns whether any moved."""
        self.is_polling = False
        self._random.shuffle(self.partitions)
        return bool(sum(self._take_turn(partition) for partition in list(self.partitions)))

    def _take_turn(self, partition: Partition) -> bool:
        """Moves a partition on by a random number of ops, so long as all of its warps can follow."""
        moved = False
        for _ in range(self._random.choice((1, 4, 64))):
            busy = [warp for warp in partition.warps if warp.actions]
            if busy:
                self._random.shuffle(busy)
                if self.timeline:  # so that the tensor cores are booked in order of time
                    busy.sort(key=lambda warp: warp.time)
                if not sum(map(self._run_warp, busy)):
                    break
            elif not self._advance(partition):
                self.partitions.remove(partition)
                partition.values.clear()  # or its tensors would wait for the collector of cycles
                return True
            moved = True
        return moved

    def let_drift(self) -> bool:
        """With all else stuck, warps that have done their part of an op go on without those that have not."""
        for partition in self.partitions:
            if partition.running and not all(warp.actions for warp in partition.warps):
                self._advance(partition)
                return True
        return False

    def _advance(self, partition: Partition) -> bool:
        if partition.running is None:
            return False
        if next(partition.running, True):
            partition.running = None
        return True

    def _run_warp(self, warp: Warp) -> bool:
        """Runs a warp's queued actions until one blocks. Returns whether anything happened."""
        moved = False
        while warp.actions:
            site, label, action = warp.actions[0]
            start = warp.time if self.timeline else 0
            if warp.suspended is None:
                warp.suspended = action(warp)
                moved = True
            if warp.suspended is not None:
                warp.waits_for = next(warp.suspended, None)
                if warp.waits_for is not None:
                    return moved
                warp.suspended = None
            warp.actions.popleft()
            moved = True
            if self.timeline:
                self.timeline.record(warp, site, label, start)
        return moved

    def describe_waits(self) -> str:
        groups: dict[tuple[Site, str], list[int]] = defaultdict(list)
        for warp in self.warps:
            if warp.waits_for:
                groups[warp.actions[0][0], warp.waits_for()].append(warp.id)
        text = ""
        for (site, reason), ids in groups.items():
            text += site.explain(f"{name_warps(ids)} wait{'s' * (len(ids) == 1)} {reason}")
        if ended := [warp.id for warp in self.warps if not warp.waits_for]:
            text += f"\n  {name_warps(ended)}{f' of CTA {self.rank}' * (self.cluster.size > 1)} had nothing left to do"
        return text
