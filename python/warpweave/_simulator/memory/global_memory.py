"""Global memory: the caller's own arrays, read and written in place.

A pointer is the host address, with the number of the argument that it came from in its top 16 bits. So arguments that
overlap do alias, and yet running off one argument into its neighbour is caught.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import BoundsError, RaceError, UnsupportedError
from ..ir.syntax import Array
from ..sync.warps import Site
from .extents import Extent, live_extents
from .undefined import Origins, spoil

_TAG_SHIFT = 48
_MOST_EXTENTS = (1 << 63 - _TAG_SHIFT) - 1
ADDRESS_MASK = (1 << _TAG_SHIFT) - 1
_REACH = 1 << 40


class Part(NamedTuple):
    """The elements of an access that lie in one array."""

    which: Any  # indexes the active elements
    extent: Extent
    memory: Array
    first: int  # the address of `memory`
    indices: Array


class Located(NamedTuple):
    shape: tuple[int, ...]
    active: Array | None  # the mask, unless it is all true
    length: int  # how many are active
    size: int  # of an element
    parts: list[Part]

    def select(self, values: Any) -> Array:
        """The active ones of `values`, in a row."""
        values = np.broadcast_to(values, self.shape)
        chosen: Array = values.ravel() if self.active is None else values[self.active]
        return chosen

    def spread(self, chosen: Array, others: Any = 0) -> Any:
        """Undoes `select`."""
        if self.active is None:
            return chosen.reshape(self.shape)[()]
        result = np.array(np.broadcast_to(others, self.shape), chosen.dtype, order="C")
        result[self.active] = chosen
        return result[()]


class GlobalMemory:
    def __init__(self) -> None:
        self.extents: list[Extent] = []
        self.origins = Origins()
        self.stores = self.accessed = 0
        self.live: list[Extent] | None = None  # once an address has been found in none of the arguments

    def add(self, extent: Extent) -> np.int64:
        if len(self.extents) == _MOST_EXTENTS:
            raise UnsupportedError(f"the simulator follows one launch into at most {_MOST_EXTENTS:,} arrays")
        self.extents.append(extent)
        return np.int64(len(self.extents) << _TAG_SHIFT | extent.pointer)

    def extent_at(self, pointer: np.int64) -> Extent | None:
        """The one that `add` gave this pointer for."""
        tag = int(pointer) >> _TAG_SHIFT
        return self.extents[tag - 1] if 0 < tag <= len(self.extents) else None

    def as_integer(self, pointers: Any) -> Any:
        """One that lies nowhere near the array that its top bits name was cast from an integer, and keeps them."""
        tags, addresses = np.asarray(pointers) >> _TAG_SHIFT, pointers & ADDRESS_MASK
        starts = np.array([0, *(extent.pointer for extent in self.extents)], np.int64)
        is_tagged = (tags > 0) & (tags < len(starts)) & (abs(addresses - starts.take(tags, mode="clip")) < _REACH)
        return np.where(is_tagged, addresses, pointers)[()]

    def name_element(self, address: int, size: int) -> str:
        holders = [extent for extent in self.extents if extent.start <= address < extent.stop]
        holders = holders or [e.whole for e in self.extents if e.whole and e.whole.start <= address < e.whole.stop]
        return ", which is ".join(f"element {(address - e.pointer) // size} of {e.name}" for e in holders)

    def locate(self, site: Site, pointers: Any, mask: Any, size: int, writes: bool) -> Located:
        """Checks the bounds of an access."""
        pointers = np.asarray(pointers)
        active = None if mask is None or mask.all() else np.broadcast_to(mask, pointers.shape)
        chosen = pointers.ravel() if active is None else pointers[active]
        self.accessed += chosen.size
        parts = [self._part(site, *group, size, writes) for group in self._groups(site, chosen)] if chosen.size else []
        return Located(pointers.shape, active, chosen.size, size, parts)

    def read(self, site: Site, located: Located, dtype: np.dtype[Any], other: Any = None) -> Any:
        loaded, tags = np.empty(located.length, f"u{located.size}"), None
        for part in located.parts:
            loaded[part.which] = part.memory.take(part.indices)
            part.extent.was_read = True
            if part.extent.written is not None:
                tags = np.zeros(located.length, np.uint8) if tags is None else tags
                tags[part.which] = self._unwritten(site, part, located.size)
        others = 0 if other is None else np.asarray(other, dtype).view(loaded.dtype)
        values = located.spread(loaded, others).view(dtype)
        return values if tags is None else spoil(values, located.spread(tags))

    def write(self, site: Site, located: Located, values: Any) -> Array:
        """Returns which of the active elements this changes."""
        values, changed = located.select(values).view(f"u{located.size}"), np.zeros(located.length, np.bool_)
        for part in located.parts:
            new = values[part.which]
            changed[part.which] = part.memory.take(part.indices) != new
            part.memory[part.indices] = new
            part.extent.was_written = True
            if part.extent.written is not None:
                flags, ones = part.extent.written_flags(located.size), _ones(located.size)
                changed[part.which] |= flags.take(part.indices) != ones
                flags[part.indices] = ones
            if new.size > 1 and (lost := part.memory.take(part.indices) != new).any() and not site.op.is_intended:
                raise self._duplicate(site, located, part, int(lost.argmax()))
            self.stores += 1
        return changed

    def _duplicate(self, site: Site, located: Located, part: Part, lost: int) -> RaceError:
        kept = np.flatnonzero(part.indices == part.indices[lost])[-1]
        places = located.select(np.arange(np.prod(located.shape)).reshape(located.shape))[part.which]
        first, second = (list(map(int, np.unravel_index(places[at], located.shape))) for at in (lost, kept))
        element = self.name_element(part.first + int(part.indices[lost]) * located.size, located.size)
        return RaceError(
            f"race on {element}, in global memory"
            + site.explain(f"elements {first} and {second} of one store write different values to it")
        )

    def _unwritten(self, site: Site, part: Part, size: int) -> Any:
        unwritten = part.extent.written_flags(size).take(part.indices) != _ones(size)
        if not unwritten.any():
            return 0
        element = self.name_element(part.first + int(part.indices[unwritten.argmax()]) * size, size)
        text = f"read of uninitialised global memory: nothing has written {element} since it was allocated"
        return unwritten * self.origins.tag(site, "unwritten", lambda: text + site.explain(f"{site.op.name} reads it"))

    def _groups(self, site: Site, pointers: Array) -> Iterator[tuple[Any, int, Array]]:
        """Sorts the pointers by array: which of them, that array's number, and their addresses."""
        if site.op.is_intended:  # It may run off an argument, into whatever else lives there.
            pointers = pointers & ADDRESS_MASK
        tag = int(pointers.min()) >> _TAG_SHIFT
        if tag and tag == int(pointers.max()) >> _TAG_SHIFT:
            yield ..., tag, pointers & ADDRESS_MASK
            return
        tags = pointers >> _TAG_SHIFT
        # An address that was read from memory has no tag. It belongs to the array in which the first of its kind lies.
        while (unknown := tags == 0).any() and (number := self._holder(int(pointers[unknown.argmax()]))):
            extent = self.extents[number - 1]
            tags[unknown & (pointers >= extent.start) & (pointers < extent.stop)] = number
        for tag in np.unique(tags):
            yield tags == tag, int(tag), pointers[tags == tag] & ADDRESS_MASK

    def _holder(self, address: int) -> int:
        for number, extent in enumerate(self.extents, 1):
            if extent.start <= address < extent.stop:
                return number
        if self.live is None:
            # The tensor that an argument views may be alive through that view alone.
            wholes = (extent.whole for extent in self.extents if extent.whole)
            self.live = [*live_extents(), *(replace(whole, writable=True, may_change=True) for whole in wholes)]
        found = next((extent for extent in self.live if extent.start <= address < extent.stop), None)
        return int(self.add(found)) >> _TAG_SHIFT if found else 0

    def _part(self, site: Site, which: Any, tag: int, addresses: Array, size: int, writes: bool) -> Part:
        low, high = int(addresses.min()), int(addresses.max())

        def fault(text: str) -> BoundsError:
            return BoundsError(text + site.explain(f"{site.op.name} {'writes' if writes else 'reads'} it"))

        if not 0 < tag <= len(self.extents):
            raise fault(f"address {low:#x} is in none of the kernel's arguments, and in no other live array")
        extent = self.extents[tag - 1]
        is_outside = low < extent.start or high + size > extent.stop
        if is_outside and not writes and extent.whole and extent.whole.start <= low <= high <= extent.whole.stop - size:
            extent = extent.whole
        elif is_outside:
            outside = addresses[(addresses < extent.start) | (addresses + size > extent.stop)]
            first, last = (extent.start - extent.pointer) // size, (extent.stop - extent.pointer) // size - 1
            raise fault(
                f"element {(int(outside[0]) - extent.pointer) // size} is out of bounds of {extent.name}, which "
                + (f"spans elements {first} to {last}" if last >= first else "is empty")
                + f" ({len(outside)} of this access's {len(addresses)} elements are outside)"
            )
        if np.bitwise_or.reduce(addresses) % size:
            raise fault(f"an address in {extent.name} is not a multiple of the element's {size} bytes")
        if writes and not extent.writable:
            raise fault(f"{extent.name} is a read-only array")
        memory, first = extent.typed(size)
        return Part(which, extent, memory, first, (addresses - first) >> size.bit_length() - 1)


def _ones(size: int) -> int:
    """`size` bytes that are all True."""
    return int.from_bytes(b"\1" * size, "little")
