"""The TMA descriptors that a launch makes for `recover-descriptors`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from .guards import Refusal

if TYPE_CHECKING:
    from .guard_values import Values

_ABSENT = -1
# The limits of `cuTensorMapEncodeTiled`, and of a coordinate of 32 bits.
_ALIGNMENT, _MOST_STRIDE, _MOST_EXTENT = 16, (1 << 40) - 1, (1 << 31) - 1


class Memory(NamedTuple):
    """Where a pointer argument points, and the bytes of its tensor's storage."""

    address: int
    storage: range | None


class Layout(NamedTuple):
    """Of a descriptor, for one grid and one set of integer arguments. Strides count elements."""

    parameter: int
    size: int  # of an element
    offset: int  # in bytes
    shape: list[int]
    strides: list[int]
    # The dimension whose index is loaded from memory, if any.
    loaded: int | None

    def place(self, memory: Memory) -> tuple[int, list[int]]:
        """The address and the shape."""
        address = memory.address + self.offset
        if address % _ALIGNMENT:
            raise Refusal(f"a tensor starts at no multiple of {_ALIGNMENT} bytes")
        if self.loaded is None:
            return address, self.shape
        if memory.storage is None:
            raise Refusal("an index is loaded from memory, and the size of its tensor is not known")
        reaches = [(extent - 1) * stride * self.size for extent, stride in zip(self.shape, self.strides, strict=True)]
        step = self.strides[self.loaded] * self.size
        # TMA gives zeros for a negative index, so none may lead into the storage.
        if address + sum(reaches) - reaches[self.loaded] - step >= memory.storage.start:
            raise Refusal("an index that is loaded from memory could be negative, and still reach its tensor's storage")
        count = -(-(memory.storage.stop - address) // step)
        if not 0 < count <= _MOST_EXTENT:
            raise Refusal("a tensor is empty, or has over 2^31 slices")
        return address, [min(extent, count) if at == self.loaded else extent for at, extent in enumerate(self.shape)]


class Descriptor(NamedTuple):
    """The fields of the pass's finding."""

    parameter: int
    size: int
    is_stored: int
    offset: int
    blocks: Sequence[int]
    strides: Sequence[int]
    reaches: Sequence[int]
    bounds: Sequence[int]

    @classmethod
    def found(cls, finding: Sequence[int]) -> Descriptor:
        return cls._make([*finding[:4], *(finding[at::4] for at in range(4, 8))])

    @property
    def signature(self) -> str:
        """Triton's launcher takes the element type from the binary's metadata."""
        return f"tensordesc<i{8 * self.size}{list(self.blocks)}>"

    def lay_out(self, values: Values) -> Layout:
        def extent(reach: int, bound: int) -> int:
            reached = _MOST_EXTENT if reach == _ABSENT else values.most(reach) + 1
            return reached if bound == _ABSENT else min(reached, values.most(bound))

        shape, strides = list(map(extent, self.reaches, self.bounds)), list(map(values.most, self.strides))
        if min(shape) < 1:
            raise Refusal("a tensor is empty")
        if any(
            stride * self.size % _ALIGNMENT or not 0 < stride * self.size <= _MOST_STRIDE for stride in strides[:-1]
        ):
            raise Refusal(f"a stride is no positive multiple of {_ALIGNMENT} bytes")
        if self.is_stored and shape[-1] * self.size % _ALIGNMENT:
            raise Refusal(f"a row that is stored ends at no multiple of {_ALIGNMENT} bytes")
        loaded = list(self.reaches).index(_ABSENT) if _ABSENT in self.reaches else None
        return Layout(self.parameter, self.size, values.most(self.offset) * self.size, shape, strides, loaded)
