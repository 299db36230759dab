"""The memory of the caller's arrays and tensors."""

from __future__ import annotations

import ctypes
import dataclasses
import gc
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._compiler.descriptors import Memory
from ..ir.syntax import Array

# An attribute of a PyTorch storage, while some of its bytes are unwritten: an array with a Boolean for each. Until
# someone asks for that it is only their count, as many a tensor is filled or freed first.
WRITTEN = "warpweave_written"
# And one of a storage that a kernel can reach under `warpweave check`: "gpu" or "pinned".
PLACE = "warpweave_place"


@dataclasses.dataclass(eq=False)
class Extent:
    """The memory of one array."""

    name: str
    pointer: int
    start: int
    stop: int
    writable: bool
    owner: Any  # keeps the memory alive
    written: Array | None = None  # for each byte from `start` on, if some may be unwritten
    whole: Extent | None = None  # all of the tensor that it is a view of, which a kernel may read
    may_change: bool = True  # in this launch, through this array or one that overlaps it
    was_read: bool = False
    was_written: bool = False
    _typed: dict[int, tuple[Array, int]] = dataclasses.field(default_factory=dict)

    @property
    def memory(self) -> Memory:
        """As a launch plan sees it."""
        whole = self.whole or self
        return Memory(self.pointer, range(whole.start, whole.stop))

    def typed(self, size: int) -> tuple[Array, int]:
        """The whole elements of `size` bytes in it, and the address of the first."""
        if size not in self._typed:
            first = self.start + -self.start % size
            raw = (ctypes.c_char * (max(self.stop - first, 0) // size * size)).from_address(first)
            self._typed[size] = np.frombuffer(memoryview(raw), f"u{size}"), first
        return self._typed[size]

    def written_flags(self, size: int) -> Array:
        """`written`, with an integer for each of those elements."""
        assert self.written is not None
        memory, first = self.typed(size)
        return self.written[first - self.start :][: memory.nbytes].view(memory.dtype)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "data_ptr")


def unwrapped(array: Any) -> Any:
    """`triton.reinterpret` wraps a tensor."""
    return array if isinstance(array, np.ndarray) or hasattr(array, "element_size") else array.base


def geometry(array: Any) -> tuple[int, tuple[int, ...], tuple[int, ...], int]:
    """The address, shape, strides in bytes and element size of a NumPy array or a tensor."""
    if isinstance(array, np.ndarray):
        return array.ctypes.data, array.shape, array.strides, array.itemsize
    tensor = unwrapped(array)
    size = tensor.element_size()
    return tensor.data_ptr(), tuple(tensor.shape), tuple(stride * size for stride in tensor.stride()), size


def storage_of(array: Any) -> Any:
    tensor = unwrapped(array)
    return tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else None


def written_bytes(storage: Any) -> Array | None:
    """None if all count as written, as they do once the storage has been resized."""
    written = getattr(storage, WRITTEN, None)
    if isinstance(written, int):
        setattr(storage, WRITTEN, written := np.zeros(written, np.bool_))
    return written if written is not None and len(written) == storage.nbytes() else None


def extent_of(name: str, array: Any) -> Extent:
    if (storage := storage_of(array)) is not None and storage.device.type != "cpu":
        raise TypeError(f"{name} is on {storage.device}; the simulator takes NumPy arrays and CPU tensors")
    pointer, shape, strides, size = geometry(array)
    reaches = [(count - 1) * stride for count, stride in zip(shape, strides, strict=True)]
    start = pointer + sum(reach for reach in reaches if reach < 0)
    stop = pointer + sum(reach for reach in reaches if reach > 0) + size
    wrapped = getattr(array, "array", array)
    writable = not isinstance(wrapped, np.ndarray) or wrapped.flags.writeable
    extent = Extent(name, pointer, *((pointer, pointer) if 0 in shape else (start, stop)), writable, array)
    if storage is None or extent.start == extent.stop:
        return extent
    whole = Extent(
        name, pointer, storage.data_ptr(), storage.data_ptr() + storage.nbytes(), False, array, may_change=False
    )
    if (written := written_bytes(storage)) is not None:
        whole.written, own = written, written[extent.start - whole.start : extent.stop - whole.start]
        extent.written = None if own[own.argmin()] else own
    extent.whole = whole if (whole.start, whole.stop) != (extent.start, extent.stop) else None
    return extent


def live_extents() -> list[Extent]:
    """Of every array and tensor that the process holds, the largest first. A table of pointers may name any of them."""
    found = {}
    for array in _live_arrays():
        extent = extent_of("", array)
        extent.name = f"the array at {extent.pointer:#x}"
        found[extent.start, extent.stop] = extent
    return sorted(found.values(), key=lambda extent: extent.start - extent.stop)


def _live_arrays() -> Iterator[Any]:
    torch, objects = sys.modules.get("torch"), gc.get_objects()
    held = gc.get_referents(*objects)
    # The collector knows neither NumPy's arrays, nor a container of nothing else, nor a running function's variables.
    held += gc.get_referents(*(each for each in held if type(each) in (dict, tuple) and not gc.is_tracked(each)))
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        for value in frame.f_locals.values():
            held += [value, *gc.get_referents(value)]
    tensors = (torch.Tensor, torch.nn.Parameter) if torch else ()
    for each in {id(each): each for each in held if type(each) is np.ndarray or type(each) in tensors}.values():
        if isinstance(each, np.ndarray) or _is_in_memory(torch, each):
            yield each


def _is_in_memory(torch: Any, tensor: Any) -> bool:
    is_plain = torch._C._has_storage(tensor) and not torch._is_functional_tensor(tensor) and not tensor.is_nested
    return bool(is_plain and tensor.untyped_storage().device.type == "cpu")
