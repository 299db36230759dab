"""CTAs that run together and can reach each other's shared memory. Without `ctas_per_cga`, each is alone in one."""

from __future__ import annotations

import itertools
import random
from typing import TYPE_CHECKING

import numpy as np

from ..errors import DeadlockError, RaceError, SimulationError
from ..ir.syntax import Array
from ..sync.barriers import Waiting
from ..sync.releases import History
from ..sync.warps import SEEN, Site, Warp, name_warps
from .cta import CTA

if TYPE_CHECKING:
    from .launch import Launch
    from .timeline import Track


class _Round:
    """One use of the cluster barrier."""

    def __init__(self, columns: int) -> None:
        self.clock: Array = np.zeros((2, columns), np.int64)
        self.arrived: set[Warp] = set()


class Cluster:
    def __init__(self, launch: Launch, ids: tuple[int, int, int], timeline: Track | None) -> None:
        """`ids` are those of the first CTA."""
        self.launch, self.ids = launch, ids
        width, height, depth = launch.program.cluster_shape
        places = list(itertools.product(range(depth), range(height), range(width)))
        self.size, self.history = len(places), History(launch.races.graph)
        self.ctas = [
            CTA(self, rank, (ids[0] + x, ids[1] + y, ids[2] + z), None if rank else timeline)
            for rank, (z, y, x) in enumerate(places)
        ]
        self._random = random.Random(f"{launch.seed} cluster {ids}")
        self._round = _Round(self.ctas[0].columns)
        self._unawaited: dict[Warp, _Round] = {}
        # For each CTA and column, the newest event that needs the CTA's memory, and what it is.
        self._claims: dict[tuple[CTA, int], tuple[int, Site, str]] = {}

    def run(self) -> bool:
        """Runs to the end and returns True, or until it polls global memory in vain, so that others may run."""
        polling: set[CTA] = set()
        while running := [cta for cta in self.ctas if cta.partitions]:
            if polling:
                return False
            self._random.shuffle(running)
            # No short cut: each has its turn.
            if not sum(cta.take_turns() for cta in running) and not any(cta.let_drift() for cta in running):
                raise DeadlockError("deadlock: no warp can go on" + "".join(cta.describe_waits() for cta in self.ctas))
            polling = {cta for cta in running if cta.is_polling and cta.partitions}
        for cta in self.ctas:
            cta.check_exit()
        self._check_claims()
        self.history.end()
        return True

    def check_started(self, cta: CTA, warp: Warp, site: Site, what: str) -> None:
        if not any(warp.clock[SEEN, other.column] for other in cta.warps):
            raise RaceError(
                f"CTA {cta.rank} of the cluster may not have started: no cluster barrier says that it has"
                + site.explain(f"warp {warp.id} {what}")
            )

    def claim(self, cta: CTA, warp: Warp, site: Site, what: str, column: int, stamp: int) -> None:
        """`warp` needs the memory of `cta` until a clock reaches `stamp` in `column`."""
        self.check_started(cta, warp, site, what)
        self._claims[cta, column] = stamp, site, f"warp {warp.id} {what}"

    def _check_claims(self) -> None:
        for (cta, column), (stamp, site, what) in self._claims.items():
            if all(warp.clock[SEEN, column] < stamp for warp in cta.warps):
                raise RaceError(
                    f"CTA {cta.rank} of the cluster can end, and give up its shared memory, before this is over"
                    + site.explain(what)
                    + "\n  It has to wait for that on an mbarrier or at a cluster barrier."
                )

    def arrive(self, warp: Warp, site: Site, relaxed: bool) -> None:
        """A relaxed arrival tells only of the warp's mbarrier instructions."""
        if warp in self._unawaited:
            raise SimulationError(
                "two arrivals on the cluster barrier with no wait between" + site.explain(f"warp {warp.id} arrives")
            )
        if self._is_over(self._round):
            self._round = _Round(self.ctas[0].columns)
        meeting = self._unawaited[warp] = self._round
        meeting.clock[SEEN, warp.column] = warp.tick()
        if not relaxed:
            warp.join_lanes()
            np.maximum(meeting.clock, warp.clock, out=meeting.clock)
        meeting.arrived.add(warp)

    def wait(self, warp: Warp, site: Site) -> Waiting:
        if warp not in self._unawaited:
            raise SimulationError(
                "a wait on the cluster barrier without an arrival" + site.explain(f"warp {warp.id} waits")
            )
        meeting = self._unawaited.pop(warp)

        def reason() -> str:
            absent = [
                (cta.rank, [w.id for w in cta.warps if w not in meeting.arrived]) for cta in self.ctas if cta.partitions
            ]
            return (
                "for the cluster barrier, which lacks "
                + " and ".join(f"{name_warps(ids)} of CTA {rank}" for rank, ids in absent if ids)
                + ","
            )

        while not self._is_over(meeting):
            yield reason
        warp.acquire(meeting.clock)

    def _is_over(self, meeting: _Round) -> bool:
        """It waits for each warp of the CTAs that have not ended, parked workers too."""
        return all(meeting.arrived.issuperset(cta.warps) for cta in self.ctas if cta.partitions)
