"""Remembers, for each element of global memory, the last accesses to it."""

from __future__ import annotations

import numpy as np

from ..errors import UnsupportedError
from ..ir.syntax import Array
from .extents import Extent

MOST_ELEMENTS = 1 << 32
_WIDEST = 16  # bytes of an element


class Shadow:
    """Of some arrays that overlap. Each table has a number for each element, and takes memory only where it is used."""

    def __init__(self, extents: list[Extent]) -> None:
        self._start = min(extent.start for extent in extents) // _WIDEST * _WIDEST
        self._bytes = max(extent.stop for extent in extents) - self._start
        self._name = extents[0].name
        self._size = 0  # of the smallest element so far
        self.tables: dict[str, Array] = {}

    def table(self, name: str) -> Array:
        if name not in self.tables:
            self.tables[name] = np.zeros(-(-self._bytes // self._size), np.int32)
        return self.tables[name]

    def cells(self, first: int, indices: Array, size: int) -> Array:
        """Where the tables have the elements at those indices from the address `first`. One may take several cells."""
        if size < self._size or not self._size:
            if self._bytes // size > MOST_ELEMENTS:
                raise UnsupportedError(
                    f"{self._name} has over {MOST_ELEMENTS:,} elements, which is the limit for an array that the "
                    "kernel writes. Check it on a smaller one."
                )
            self.tables = {name: table.repeat(self._size // size) for name, table in self.tables.items()}
            self._size = size
        offset, count = (first - self._start) // self._size, size // self._size
        if count > 1:
            indices = (indices[:, None] * count + np.arange(count)).ravel()
        return indices + offset if offset else indices

    def address(self, cell: int) -> int:
        return self._start + cell * self._size


def overlapping(extents: list[Extent]) -> list[list[Extent]]:
    groups: list[list[Extent]] = []
    stop = 0
    for extent in sorted(extents, key=lambda extent: extent.start):
        if extent.start >= stop:
            groups.append([])
        groups[-1].append(extent)
        stop = max(stop, extent.stop)
    return groups
