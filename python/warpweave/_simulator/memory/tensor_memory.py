"""Blackwell's tensor memory: 128 lanes of 32-bit cells in each of a CTA's columns, and views of them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..errors import BoundsError
from ..ir import layouts
from ..ir.syntax import Array
from ..sync.races import Footprint, Footprints, RaceDetector, byte_mask, name_buffer
from ..sync.warps import Site
from .shared_memory import OnChipMemory, View
from .undefined import Origins

LANES, MOST_COLUMNS = 128, 512
LANES_PER_WARP = 32
# An address has its lane in the upper half and its column in the lower.
LANE_SHIFT = 16
_CELL = 4  # bytes


class TensorView(View):
    """Its base is an address in tensor memory. Its bytes, and its footprints' cells, are counted down the columns."""

    @functools.cached_property
    def copies(self) -> Array:
        """The byte of each element, for each of its copies: every warp has its own copy of scales."""
        lanes, offsets = layouts.tensor_memory_places(self.type)
        lane, column = divmod(self.base, 1 << LANE_SHIFT)
        copies: Array = ((column + offsets // _CELL) * LANES + lane + lanes) * _CELL + offsets % _CELL
        return copies

    @functools.cached_property
    def addresses(self) -> Array:
        first: Array = self.copies[0]
        return first

    @functools.cached_property
    def indices(self) -> Array:
        first: Array = self.targets[0]
        return first

    @functools.cached_property
    def targets(self) -> Array:
        """The `indices` of each copy."""
        parts = layouts.cta_numbers(self.type, self.type.shape) * layouts.CTA_STRIDE
        targets: Array = (self.copies + parts) // self.type.dtype.itemsize
        return targets

    @functools.cached_property
    def columns(self) -> range:
        return range(int(self.copies.min()) // (LANES * _CELL), int(self.copies.max()) // (LANES * _CELL) + 1)

    @property
    def start(self) -> int:
        return self.base

    def address_of(self, element: tuple[int, ...]) -> int:
        column, lane = divmod(int(self.addresses[element]) // _CELL, LANES)
        return lane << LANE_SHIFT | column

    def cells(self, known: Footprints) -> Footprint:
        if "all" not in self._footprints:
            self._footprints["all"] = [known.of(byte_mask(self.copies // _CELL, 1))]
        return self._footprints["all"][0]

    def cells_of_warps(
        self, known: Footprints, key: Any, parts: Callable[[], list[Array]], first: int
    ) -> list[Footprint] | None:
        """Warp n reaches only the lanes from 32 * (n % 4) on. None if that leaves out some of a warp's part."""
        if key not in self._footprints:
            footprints = []
            for warp, part in enumerate(parts(), first):
                cells = self.copies.reshape(len(self.copies), -1)[:, part] // _CELL
                reached = cells % LANES // LANES_PER_WARP == warp % (LANES // LANES_PER_WARP)
                if not reached.any(axis=0).all():
                    return None
                footprints.append(known.of(byte_mask(cells[reached], 1)))
            self._footprints[key] = footprints
        return self._footprints[key]


def _name_cells(cells: Footprint) -> str:
    lanes = functools.reduce(int.__or__, (cells.mask >> at for at in range(0, cells.stop, LANES))) % (1 << LANES)
    span = Footprint(lanes)
    columns = f"columns {cells.start // LANES}-{(cells.stop - 1) // LANES}"
    return f"lanes {span.start}-{span.stop - 1} and {columns} of tensor memory"


class TensorMemory(OnChipMemory):
    NAME = "tensor memory"

    def __init__(self, columns: int, ctas: int, origins: Origins) -> None:
        self.races, self._ctas, self._origins = RaceDetector(_name_cells), ctas, origins
        self.reserve(columns)

    def reserve(self, columns: int) -> None:
        self.columns = columns
        others = (self._ctas - 1) * layouts.CTA_STRIDE if columns else 0
        super().__init__(others + columns * LANES * _CELL, self._origins)

    def forget(self, view: TensorView) -> None:
        """A new buffer starts out unwritten, whatever an earlier one left in its cells."""
        if view.columns.stop <= self.columns:
            self._tags.view(f"i{_CELL}")[view.targets * view.type.dtype.itemsize // _CELL] = -1

    def _targets(self, view: Any) -> Array:
        targets: Array = view.targets
        return targets

    def _check(self, view: Any, site: Site) -> None:
        view.check(site)
        if view.columns.stop > self.columns:
            raise BoundsError(
                f"a view of {name_buffer(view.buffer)} runs past the {self.columns} columns of tensor memory that "
                "the program holds" + site.explain(f"{site.op.name} uses it")
            )
