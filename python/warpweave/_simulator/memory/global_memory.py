"""Global memory: the caller's own arrays, read and written in place.

A pointer is the host address, with the number of the argument that it came from in its top 16 bits. So arguments that
overlap do alias, and yet running off one argument into its neighbour is caught.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import BoundsError
from ..ir.syntax import Array
from ..sync.warps import Site

_TAG_SHIFT = 48
ADDRESS_MASK = (1 << _TAG_SHIFT) - 1


class Extent(NamedTuple):
    """The memory of one array."""

    name: str
    pointer: int
    start: int
    stop: int
    writable: bool
    owner: Any  # keeps the memory alive

    def typed(self, size: int) -> tuple[Array, int]:
        """The whole elements of `size` bytes in it, and the address of the first."""
        first = self.start + -self.start % size
        raw = (ctypes.c_char * ((self.stop - first) // size * size)).from_address(first)
        return np.frombuffer(memoryview(raw), f"u{size}"), first


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "data_ptr")


def geometry(array: Any) -> tuple[int, tuple[int, ...], tuple[int, ...], int]:
    """The address, shape, strides in bytes and element size of a NumPy array or a tensor."""
    if isinstance(array, np.ndarray):
        return array.ctypes.data, array.shape, array.strides, array.itemsize
    tensor = array if hasattr(array, "element_size") else array.base  # `triton.reinterpret` wraps one
    size = tensor.element_size()
    return tensor.data_ptr(), tuple(tensor.shape), tuple(stride * size for stride in tensor.stride()), size


def extent_of(name: str, array: Any) -> Extent:
    if getattr(getattr(array, "device", None), "type", "cpu") != "cpu":
        raise TypeError(f"{name} is on {array.device}; the simulator takes NumPy arrays and CPU tensors")
    pointer, shape, strides, size = geometry(array)
    reaches = [(count - 1) * stride for count, stride in zip(shape, strides, strict=True)]
    start = pointer + sum(reach for reach in reaches if reach < 0)
    stop = pointer + sum(reach for reach in reaches if reach > 0) + size
    wrapped = getattr(array, "array", array)
    writable = not isinstance(wrapped, np.ndarray) or wrapped.flags.writeable
    return Extent(name, pointer, *((pointer, pointer) if 0 in shape else (start, stop)), writable, array)


class GlobalMemory:
    def __init__(self) -> None:
        self._extents: list[Extent] = []
        self.stores = 0

    def add(self, extent: Extent) -> np.int64:
        self._extents.append(extent)
        return np.int64(len(self._extents) << _TAG_SHIFT | extent.pointer)

    def name_element(self, address: int, size: int) -> str:
        holders = [extent for extent in self._extents if extent.start <= address < extent.stop]
        return ", which is ".join(f"element {(address - e.pointer) // size} of {e.name}" for e in holders)

    def load(self, site: Site, pointers: Any, dtype: np.dtype[Any], mask: Any = None, other: Any = None) -> Any:
        bits = f"u{dtype.itemsize}"
        active, pointers, shape = _select(pointers, mask)
        loaded = np.empty(pointers.shape, bits)
        for part, memory, indices in self._locate(site, pointers, dtype.itemsize, writes=False):
            loaded[part] = memory.take(indices)
        if active is None:
            return loaded.view(dtype).reshape(shape)[()]
        result = np.zeros(shape, dtype) if other is None else np.array(np.broadcast_to(other, shape), dtype, order="C")
        result.view(bits)[active] = loaded
        return result[()]

    def store(self, site: Site, pointers: Any, values: Any, mask: Any = None) -> Array:
        """Returns a mask of the elements that this changes."""
        active, pointers, shape = _select(pointers, mask)
        size = values.dtype.itemsize
        values = np.broadcast_to(values, shape).view(f"u{size}")
        values = values.ravel() if active is None else values[active]
        differs, changed = np.zeros(values.shape, np.bool_), np.zeros(shape, np.bool_)
        for part, memory, indices in self._locate(site, pointers, size, writes=True):
            differs[part] = memory[indices] != values[part]
            memory[indices] = values[part]
            self.stores += 1
        if active is None:
            return differs.reshape(shape)
        changed[active] = differs
        return changed

    def _locate(self, site: Site, pointers: Array, size: int, writes: bool) -> Iterator[tuple[Any, Array, Array]]:
        """Sorts the pointers by array: which of them, that array's memory, and their indices into it."""
        if not pointers.size:
            return
        low, high = int(pointers.min()), int(pointers.max())
        tag = low >> _TAG_SHIFT
        if tag and tag == high >> _TAG_SHIFT:
            yield ..., *self._index(site, tag, pointers & ADDRESS_MASK, size, writes)
            return
        tags = pointers >> _TAG_SHIFT
        # An address that was read from memory has no tag, and may point into any argument.
        for number, extent in enumerate(self._extents, 1):
            tags[(tags == 0) & (pointers >= extent.start) & (pointers < extent.stop)] = number
        for tag in np.unique(tags):
            part = tags == tag
            yield part, *self._index(site, int(tag), pointers[part] & ADDRESS_MASK, size, writes)

    def _index(self, site: Site, tag: int, addresses: Array, size: int, writes: bool) -> tuple[Array, Array]:
        low, high = int(addresses.min()), int(addresses.max())

        def fault(text: str) -> BoundsError:
            return BoundsError(text + site.explain(f"{site.op.name} {'writes' if writes else 'reads'} it"))

        if not 0 < tag <= len(self._extents):
            raise fault(f"address {low:#x} is in none of the kernel's arguments")
        extent = self._extents[tag - 1]
        if low < extent.start or high + size > extent.stop:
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
        return memory, (addresses - first) >> size.bit_length() - 1


def _select(pointers: Any, mask: Any) -> tuple[Array | None, Array, tuple[int, ...]]:
    """The mask (None if it is all true), the pointers that it lets through, and their original shape."""
    pointers = np.asarray(pointers)
    if mask is None or mask.all():
        return None, pointers.ravel(), pointers.shape
    mask = np.broadcast_to(mask, pointers.shape)
    return mask, pointers[mask], pointers.shape


class Descriptor(NamedTuple):
    """A TMA descriptor."""

    base: np.int64
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    pads_with_nan: bool = False
    rounds_to_tf32: bool = False

    def block(self, corner: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The pointers of the block at `corner`, and which of them are inside the tensor."""
        full = (1,) * (len(self.shape) - len(shape)) + shape
        pointers: Any = self.base
        inside: Any = np.True_
        for start, steps, size, stride in zip(
            corner, np.indices(full, sparse=True), self.shape, self.strides, strict=True
        ):
            at = steps + int(start)
            pointers = pointers + at * stride
            inside = inside & (at >= 0) & (at < size)
        return pointers.reshape(shape), inside.reshape(shape)

    def rows(self, rows: Array, column: Any, width: int) -> tuple[Array, Array]:
        """The same for `width` elements of each of a matrix's `rows`."""
        pointers, inside = self.block((0, column), (1, width))
        at = rows.astype(np.int64)[:, None]
        return pointers + at * self.strides[0], inside & (at >= 0) & (at < self.shape[0])
