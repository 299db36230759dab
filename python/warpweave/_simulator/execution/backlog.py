"""The clusters of a grid that are yet to start, which running ones can cancel so as to do their work."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator

Ids = tuple[int, int, int]

_REACH = 4  # a cancellation takes one of the next few
# How many of a cluster's requests succeed, while any cluster is left. A GPU may refuse one at any time.
_FIRST_QUOTAS, _QUOTAS = (3, 5, 8), (0, 1, 2, 3, 5, 8)


class Backlog:
    def __init__(self, order: Iterator[Ids], seed: int) -> None:
        self._order, self._dice = order, random.Random(f"{seed} backlog")
        self._next: list[Ids] = []
        self._quotas: dict[Ids, int] = {}

    def __iter__(self) -> Iterator[Ids]:
        while ids := self._next.pop(0) if self._next else next(self._order, None):
            yield ids

    def cancel(self, thief: Ids) -> Ids | None:
        """The first CTA of a cluster that will now never run, or None."""
        if thief not in self._quotas:
            self._quotas[thief] = self._dice.choice(_QUOTAS if self._quotas else _FIRST_QUOTAS)
        self._next += itertools.islice(self._order, _REACH - len(self._next))
        if not self._next or not self._quotas[thief]:
            return None
        self._quotas[thief] -= 1
        return self._next.pop(self._dice.randrange(len(self._next)))
