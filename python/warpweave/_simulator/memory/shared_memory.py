"""A CTA's shared memory: bytes at the offsets that Triton allocated, and views of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from ..errors import BoundsError
from ..ir import layouts
from ..ir.module import Op
from ..ir.syntax import Array, Type
from ..sync.races import Footprint, Footprints, byte_mask, name_buffer
from ..sync.warps import Site
from .undefined import NEVER_WRITTEN, Origins, spoil, unwrap


class View:
    """The value of a memdesc. Views are shared between trips and programs, along with what is derived from them."""

    def __init__(self, buffer: Op, type_: Type, base: int, origin: tuple[int, ...], fault: str) -> None:
        self.buffer, self.type = buffer, type_
        self.base = base  # in bytes
        self.origin = origin  # of a subslice, within its tile
        self.fault = fault  # why it must not be accessed. Pipelined loops make such views ahead of time, and drop them.
        self._footprints: dict[Hashable, list[Footprint]] = {}

    @functools.cached_property
    def addresses(self) -> Array:
        addresses: Array = self.base + layouts.element_offsets(self.type)[self._window] * self.type.dtype.itemsize
        return addresses

    @functools.cached_property
    def indices(self) -> Array:
        """Unlike `addresses`, these tell apart the CTAs that a program with `num_ctas` has."""
        parts = layouts.cta_numbers(self.type)[self._window] * layouts.CTA_STRIDE
        indices: Array = (self.addresses + parts) // self.type.dtype.itemsize
        return indices

    @functools.cached_property
    def end(self) -> int:
        return int(self.addresses.max()) + 1

    @property
    def _window(self) -> tuple[slice, ...]:
        return tuple(slice(start, start + size) for start, size in zip(self.origin, self.type.shape, strict=True))

    @property
    def start(self) -> int:
        return int(self.addresses.flat[0]) if any(self.origin) else self.base

    def check(self, site: Site) -> None:
        if self.fault:
            raise BoundsError(f"{self.fault} of {name_buffer(self.buffer)}" + site.explain(f"{site.op.name} uses it"))

    def footprints(self, known: Footprints, key: Hashable, parts: Callable[[], Iterable[Array]]) -> list[Footprint]:
        """The bytes of each of `parts`, which are row-major indices of elements. `key` identifies the parts."""
        if key not in self._footprints:
            flat, size = self.addresses.ravel(), self.type.dtype.itemsize
            self._footprints[key] = [known.of(byte_mask(flat[part], size)) for part in parts()]
        return self._footprints[key]


class OnChipMemory:
    """Bytes, each with a tag that says whether it is defined. An undefined value may be stored, and stays so."""

    NAME = ""

    def __init__(self, size: int, origins: Origins) -> None:
        size += -size % 8
        self._data = np.full(size, 0xFF, np.uint8)
        self._tags = np.full(size, NEVER_WRITTEN, np.uint8)
        self._origins = origins

    def read(self, view: View, site: Site) -> Any:
        self._check(view, site)
        dtype = view.type.dtype
        bits = f"u{dtype.itemsize}"
        values, tags = self._data.view(bits).take(view.indices).view(dtype), self._tags.view(bits).take(view.indices)
        if not tags.any():
            return values
        tags = tags[..., None].view(np.uint8).max(-1)
        if (unwritten := tags == NEVER_WRITTEN).any():

            def explain() -> str:
                element = f"element {np.argwhere(unwritten)[0].tolist()} of {name_buffer(view.buffer)}"
                reader = site.explain(f"{site.op.name} reads it")
                return f"read of unwritten {self.NAME}: nothing has written {element}{reader}"

            tags[unwritten] = self._origins.tag(site, view.buffer.name + str(view.buffer.line), explain)
        return spoil(values, tags)

    def write(self, view: View, site: Site, values: Any, where: Any = ...) -> None:
        self._check(view, site)
        bits, indices = f"u{view.type.dtype.itemsize}", self._targets(view)[where]
        values, tags = unwrap(values)
        self._data.view(bits)[indices] = values.view(bits)
        self._tags.view(bits)[indices] = tags * np.array(np.iinfo(bits).max // 0xFF, bits)  # in each byte

    def _targets(self, view: View) -> Array:
        return view.indices

    def _check(self, view: View, site: Site) -> None:
        view.check(site)


class SharedMemory(OnChipMemory):
    NAME = "shared memory"

    def __init__(self, size: int, ctas: int, origins: Origins) -> None:
        self._size = size + -size % 8
        super().__init__((ctas - 1) * layouts.CTA_STRIDE + size, origins)

    def forget(self, view: View) -> None:
        """A new buffer starts out unwritten, whatever an earlier one left in its bytes."""
        for start in view.base + layouts.cta_offsets(view.type):
            self._tags[start : start + layouts.extent(view.type)] = NEVER_WRITTEN

    def word(self, address: int) -> Array:
        return self._data[address : address + 8].view(np.int64)

    def _check(self, view: View, site: Site) -> None:
        view.check(site)
        if view.end > self._size:
            raise BoundsError(
                f"a view of {name_buffer(view.buffer)} runs past the {self._size} bytes of shared memory"
                + site.explain(f"{site.op.name} uses it")
            )
