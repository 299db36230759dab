"""The schedules that are worth a thought for a kernel."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..schedules import APART, GUARDED, PLANNED, PRODUCER, TRITON, joined, named
from .work import Profile, Work, distance


class Candidate(NamedTuple):
    variant: str
    loader: str

    @property
    def name(self) -> str:
        return joined(self.variant, self.loader)

    def stages(self, own: int) -> int:
        """Of Triton's pipeliner; 0 for a producer."""
        return 0 if self.loader == PRODUCER else named(self.loader).stages or own

    @property
    def parts(self) -> int:
        """Each rewrite takes time to compile, and has to earn its place. `apart` only states a fact."""
        return self.name.count("+") - self.has_descriptors - (APART in self.planned)

    @property
    def planned(self) -> frozenset[str]:
        """The parts that take a launch plan."""
        return (GUARDED | {PLANNED}).intersection(self.variant.split("+"))

    @property
    def has_descriptors(self) -> bool:
        return "tma" in self.planned


STOCK = Candidate("", TRITON)


def candidates(profile: Profile) -> Iterator[Candidate]:
    """Stock's comes first."""
    for variant, work in profile.variants.items():
        loaders = [TRITON]
        # Tiles that were made larger take a producer.
        is_large = work.has_wgmma and not {"merge-programs", "widen-loops"}.isdisjoint(work.applied)
        # More stages would take a gather's indices through shared memory, which is slower than prefetching them.
        is_gather = "prefetch-indices" in profile.variants
        if (profile.may_restage or variant) and not is_large and not is_gather:
            depths = _other_depths(work, profile.stages)
            loaders += [
                f"triton-{stages}-stages" for stages in depths if stages >= _fewest_stages(work, profile.stages)
            ]
        if work.has_wgmma:
            loaders += [PRODUCER]
        yield from (Candidate(variant, loader) for loader in loaders[is_large:])


def _fewest_stages(work: Work, own: int) -> int:
    """The model overrates a shallow ring of TMA's. Only a scaled dot has given up its slot when the iteration ends."""
    if "recover-descriptors" not in work.applied:
        return 0
    return 3 if any(loop.waits for loop in work.loops) else own


def _other_depths(work: Work, own: int) -> list[int]:
    """The fewest stages that give each other set of distances."""

    pipelined = [loop for loop in work.loops if loop.is_pipelined(work.has_wgmma)]

    def distances(stages: int) -> tuple[int, ...]:
        return tuple(distance(loop.stages or stages, loop.levels) for loop in pipelined)

    is_gather = any(loop.levels > 1 for loop in work.loops)
    depths = {distances(stages): stages for stages in range(4 + is_gather, 1, -1)}
    return sorted(stages for each, stages in depths.items() if each != distances(own))
