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
        window = tuple(slice(start, start + size) for start, size in zip(self.origin, self.type.shape, strict=True))
        addresses: Array = self.base + layouts.element_offsets(self.type)[window] * self.type.dtype.itemsize
        return addresses

    @functools.cached_property
    def indices(self) -> Array:
        return self.addresses // self.type.dtype.itemsize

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


class SharedMemory:
    def __init__(self, size: int) -> None:
        size += -size % 8
        self._data = np.full(size, 0xFF, np.uint8)
        self._written = np.zeros(size, np.uint8)
        self.origins: dict[Op, str] = {}  # by buffer, where the garbage that was last stored to it came from

    def read(self, view: View, site: Site) -> tuple[Array, Array | None]:
        """The elements, and which of them nothing has written, if any."""
        self._check(view, site)
        dtype = view.type.dtype
        bits = f"u{dtype.itemsize}"
        unwritten = self._written.view(bits).take(view.indices) != np.iinfo(bits).max
        return self._data.view(bits).take(view.indices).view(dtype), unwritten if unwritten.any() else None

    def write(self, view: View, site: Site, values: Array, where: Any = ...) -> None:
        self._check(view, site)
        bits = f"u{view.type.dtype.itemsize}"
        indices = view.indices[where]
        self._data.view(bits)[indices] = values.view(bits)
        self._written.view(bits)[indices] = np.iinfo(bits).max

    def spoil(self, view: View, where: Array, origin: str) -> None:
        self._written.view(f"u{view.type.dtype.itemsize}")[view.indices[where]] = 0
        self.origins[view.buffer] = origin

    def forget(self, view: View) -> None:
        """A new buffer starts out unwritten, whatever an earlier one left in its bytes."""
        self._written[view.base : view.base + layouts.extent(view.type)] = 0
        self.origins.pop(view.buffer, None)

    def word(self, address: int) -> Array:
        return self._data[address : address + 8].view(np.int64)

    def _check(self, view: View, site: Site) -> None:
        view.check(site)
        if view.addresses.max() >= len(self._data):
            raise BoundsError(
                f"a view of {name_buffer(view.buffer)} runs past the {len(self._data)} bytes of shared memory"
                + site.explain(f"{site.op.name} uses it")
            )
