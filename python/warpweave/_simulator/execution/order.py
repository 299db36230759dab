"""The order in which a grid's clusters start, and which of them a sample takes."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator

from .backlog import Ids


def _ids(at: int, counts: Ids) -> Ids:
    return at % counts[0], at // counts[0] % counts[1], at // (counts[0] * counts[1])


def whole(counts: Ids, seed: int) -> Iterator[Ids]:
    """Seed 0 keeps the grid's order. Another starts anywhere, and strides so as to visit each cluster once."""
    start, stride, total = 0, 1, math.prod(counts)
    if seed and total:
        dice = random.Random(seed)
        start = dice.randrange(total)
        while math.gcd(stride := dice.randrange(1, total + 1), total) != 1:
            pass
    return (_ids((start + count * stride) % total, counts) for count in range(total))


def edges_first(counts: Ids, seed: int) -> Iterator[Ids]:
    """Each cluster once: the first and the last, their neighbours, the other corners, and then pairs from anywhere."""

    def neighbours(ids: Ids) -> Iterator[Ids]:
        for axis, count in enumerate(counts):
            moved = list(ids)
            moved[axis] += 1 if ids[axis] + 1 < count else -1 if count > 1 else 0
            yield moved[0], moved[1], moved[2]

    corners: list[Ids] = list(itertools.product(*((0, count - 1) for count in counts)))  # type: ignore[arg-type]
    ends = corners[0], corners[-1]
    pairs = (near for ids in whole(counts, seed + 1) for near in (ids, *neighbours(ids)))
    seen = set()
    for ids in itertools.chain(ends, *zip(*map(neighbours, ends), strict=True), corners, pairs) if all(counts) else ():
        if ids not in seen:
            seen.add(ids)
            yield ids
