"""Which warp holds each element of a tensor, and where each element of a buffer lies."""

from __future__ import annotations

import dataclasses
import functools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import UnsupportedError
from .syntax import Array, Type, bracketed, parse_attribute, parse_dictionary

Bases = Sequence[Sequence[int]]

# With `num_ctas`, one simulated CTA stands for all. It keeps their shared or tensor memories this many bytes apart.
CTA_STRIDE = 256 * 1024


def _span(bases: Bases, shape: Sequence[int]) -> Array:
    """Entry n is the row-major index of the XOR of the bases that n's bits select."""
    span = np.zeros(1, np.int64)
    for basis in bases:
        span = np.concatenate([span, span ^ np.ravel_multi_index(tuple(basis), shape)])
    return span


@dataclasses.dataclass(frozen=True)
class Distribution:
    """A register layout, as a linear map from the bits of a register, lane and warp number to coordinates."""

    shape: tuple[int, ...]
    registers: Bases
    lanes: Bases
    warps: Bases
    ctas: Bases = ()

    def elements(self) -> list[Array]:
        """The row-major indices of what each warp holds, in any of the program's CTAs."""
        return self._elements

    @functools.cached_property
    def _elements(self) -> list[Array]:
        first = _span([basis for basis in (*self.registers, *self.lanes, *self.ctas) if any(basis)], self.shape)
        return [first ^ origin for origin in _span(self.warps, self.shape)]

    def owners(self) -> Array:
        """For each element, in row-major order, the first warp that holds it."""
        owners = np.zeros(math.prod(self.shape), np.int32)
        for warp, held in reversed(list(enumerate(self.elements()))):
            owners[held] = warp
        return owners

    def by_thread(self) -> Array:
        """A row for each thread, with the row-major indices of its registers' elements."""
        threads = _span([basis for basis in (*self.lanes, *self.warps, *self.ctas) if any(basis)], self.shape)
        indices: Array = threads[:, None] ^ _span(self.registers, self.shape)
        return indices

    def is_replica(self, warp: int) -> bool:
        return any(warp >> bit & 1 and not any(basis) for bit, basis in enumerate(self.warps))


@functools.cache
def _encoding(text: str) -> tuple[str, dict[str, Any]]:
    name, _, body = text.partition("<")
    fields = parse_dictionary(bracketed(body[body.index("{") :])[0]) if "{" in body else {}
    fields["padding"] = [(int(every), int(pad)) for every, pad in re.findall(r"(\d+):\+(\d+)", body)]
    return name, fields


@functools.cache
def _cta_bases(encoding: str) -> list[list[int]]:
    """How a layout splits its last dimensions over CTAs: for each bit of a CTA's rank, which part that moves to."""
    if found := re.search(r"(?:CGALayout|block) = (\[\[.*?\]\])", encoding):
        return [basis for basis in parse_attribute(found[1]) if any(basis)]
    if found := re.search(r"CTASplitNum = (\[.*?\]), CTAOrder = (\[.*?\])", encoding):  # Triton 3.6
        splits, order = map(parse_attribute, found.groups())
    else:
        splits = [int(m[1]) if (m := re.search(rf"CTASplit{d} = (\d+)", encoding)) else 1 for d in "MN"]
        order = [0, 1]
    steps = [(dim, 1 << bit) for dim in order for bit in range(splits[dim].bit_length() - 1)]
    return [[step * (at == dim) for at in range(len(splits))] for dim, step in steps]


def per_cta(type_: Type, shape: Sequence[int]) -> tuple[int, ...]:
    """The part of `shape` that one CTA holds."""
    sizes = list(shape)
    for basis in _cta_bases(type_.encoding):
        dim = next(at for at, step in enumerate(basis) if step) - len(basis)
        sizes[dim] = max(1, sizes[dim] // 2)
    return tuple(sizes)


def cta_numbers(type_: Type, shape: Sequence[int] | None = None) -> Any:
    """For each element of `tile_shape`, which of the CTAs that split the buffer has it."""
    whole, bases = tile_shape(type_), _cta_bases(type_.encoding)
    at, part = np.indices(shape or whole, sparse=True), per_cta(type_, whole)
    numbers = np.zeros(shape or whole, np.int64)
    for bit, basis in enumerate(bases):
        dim = next(at for at, step in enumerate(basis) if step) - len(basis)
        numbers += (at[dim] // part[dim] & _rank_in_dimension(bases, bit, dim) != 0) << bit
    return numbers


def _rank_in_dimension(bases: list[list[int]], bit: int, dim: int) -> int:
    return bases[bit][dim] // min(basis[dim] for basis in bases if basis[dim])


def cta_offsets(type_: Type) -> Array:
    return np.arange(1 << len(_cta_bases(type_.encoding))) * CTA_STRIDE


def padded(type_: Type, offset: Any) -> Any:
    """Where the element that would lie at `offset` does, once the layout's padding is put in."""
    return offset + sum(offset // every * pad for every, pad in _encoding(type_.encoding)[1]["padding"])


def span(type_: Type, shape: Sequence[int]) -> int:
    """How many elements' room a shared tile takes, before `padded`. With `fp4Padded`, 8 empty bytes follow each 8."""
    return math.prod(per_cta(type_, shape)) * (2 if _encoding(type_.encoding)[1].get("fp4Padded") else 1)


def extent(type_: Type) -> int:
    """The bytes of a shared buffer."""
    return int(padded(type_, span(type_, type_.shape) - 1) + 1) * type_.dtype.itemsize


def tile_shape(type_: Type) -> tuple[int, ...]:
    """The shape that a view's layout spans: that of its allocation, less the dimensions already indexed."""
    return type_.alloc_shape[len(type_.alloc_shape) - len(type_.shape) :]


def element_offsets(type_: Type) -> Array:
    """For each element of `tile_shape`, its distance in elements from the base."""
    name, fields = _encoding(type_.encoding)
    if name not in _SHARED:
        raise UnsupportedError(f"the simulator does not know the shared layout {type_.encoding}")
    shape = per_cta(type_, tile_shape(type_))
    rank = (
        len(fields["order"]) if "order" in fields else len(fields["offset"][0]) if fields.get("offset") else len(shape)
    )
    stack, shape = shape[: len(shape) - rank], shape[len(shape) - rank :]
    starts = np.arange(math.prod(stack)).reshape(stack + (1,) * rank) * math.prod(shape)
    offsets: Array = padded(type_, starts + _SHARED[name](shape, fields))
    return _in_each_cta(type_, offsets, tile_shape(type_))


def _in_each_cta(type_: Type, part: Array, shape: Sequence[int]) -> Array:
    sizes = per_cta(type_, shape)
    return np.tile(np.broadcast_to(part, sizes), [whole // size for whole, size in zip(shape, sizes, strict=True)])


def _in_order(coordinates: Sequence[Array], shape: Sequence[int], fastest_first: Sequence[int]) -> Any:
    offset: Any = 0
    for dim in reversed(fastest_first):
        offset = offset * shape[dim] + coordinates[dim]
    return offset


def _swizzled(shape: tuple[int, ...], fields: dict[str, Any], rotating: bool = False) -> Any:
    at, order = list(np.indices(shape, sparse=True)), fields["order"]
    if len(shape) > 1:
        row, period = at[order[1]] // fields["perPhase"], fields["maxPhase"]
        phase = row % period ^ (row // period % period if rotating else 0)
        at[order[0]] = at[order[0]] ^ fields["vec"] * phase % shape[order[0]]
    return _in_order(at, shape, order)


def tma_box(type_: Type) -> tuple[int, ...]:
    """The part of a buffer that one TMA instruction moves."""
    return _box(per_cta(type_, type_.shape), _encoding(type_.encoding)[1])


def tma_box_numbers(type_: Type) -> Array:
    """For each element, which of its CTA's instructions moves it."""
    return _in_each_cta(type_, box_numbers(per_cta(type_, type_.shape), tma_box(type_)), type_.shape)


def _box(shape: tuple[int, ...], fields: dict[str, Any]) -> tuple[int, ...]:
    box = [min(size, 256) for size in shape]
    if width := fields.get("swizzlingByteWidth"):
        box[0 if fields["transposed"] else -1] = 8 * width // fields["elementBitWidth"] >> bool(fields.get("fp4Padded"))
    return tuple(box)


def box_numbers(shape: tuple[int, ...], box: tuple[int, ...]) -> Any:
    """For each element, the box that it falls in. Boxes are counted along the first dimension first."""
    at = np.indices(shape, sparse=True)
    counts = [max(size // side, 1) for size, side in zip(shape, box, strict=True)]
    return _in_order([index // side for index, side in zip(at, box, strict=True)], counts, range(len(shape)))


def _nvmma(shape: tuple[int, ...], fields: dict[str, Any]) -> Any:
    box, width = _box(shape, fields), fields["swizzlingByteWidth"]
    order = list(reversed(range(len(shape))))
    if width and fields["transposed"]:
        order = [0, *order[:-1]]
    at = [index % side for index, side in zip(np.indices(shape, sparse=True), box, strict=True)]
    offset, room = _in_order(at, box, order), math.prod(box)
    if fields.get("fp4Padded"):
        offset, room = offset + offset // 8 * 8, 2 * room
    if width:
        # Each 128 bytes move their 16-byte chunks by one more step.
        chunk = 128 // fields["elementBitWidth"]
        offset = offset ^ offset // (8 * chunk) % (width // 16) * chunk
    return box_numbers(shape, box) * room + offset


def _linear(shape: tuple[int, ...], fields: dict[str, Any]) -> Any:
    if "offset" not in fields:
        return _in_order(np.indices(shape, sparse=True), shape, fields["order"])
    elements = _span(fields["offset"], shape)
    offsets = np.empty(math.prod(shape), np.int64)
    offsets[elements[::-1]] = np.arange(len(elements))[::-1]
    return offsets.reshape(shape)


def _described(shape: tuple[int, ...], fields: dict[str, Any]) -> Any:
    """The ISA's canonical layouts, for a descriptor's matrix with K last. An atom has 8 rows of `width` bytes."""
    width, size = fields["width"], fields["size"]
    across, down = fields["leading"], fields["stride"]
    row, column = np.indices(shape, sparse=True)
    if not fields["kMajor"]:
        row, column = column, row
        across, down = (down, across) if width == 16 else (across, down)
    atom, byte = divmod(column * size, width)
    offset = fields["start"] + row // 8 * down + row % 8 * width + atom * across + byte
    return (offset ^ offset // 128 % (width // 16) * 16) // size


_SHARED: dict[str, Any] = {
    "#descriptor": _described,
    "#ttg.swizzled_shared": _swizzled,
    "#ttg.amd_rotating_shared": functools.partial(_swizzled, rotating=True),
    "#ttg.nvmma_shared": _nvmma,
    "#ttg.padded_shared": _linear,
    "#ttg.shared_linear": _linear,
}


def _doublings(dim: int, start: int, stop: int) -> list[tuple[int, int]]:
    """The bases that count from `start` up to `stop` along a dimension of a matrix."""
    steps = [start << bit for bit in range((-(-stop // start) - 1).bit_length())]
    return [(0, step) if dim else (step, 0) for step in steps]


_NOWHERE = (0, 0)


def _tensor_memory_bases(type_: Type) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """What each bit of a lane's number adds to an element's coordinates, and each bit of its place in the lane."""
    name, _, body = type_.encoding.partition("<")
    fields, (height, width) = parse_dictionary(body[:-1]), per_cta(type_, type_.alloc_shape)[-2:]
    if name == "#ttng.tensor_memory_scales_encoding":
        lanes = [*_doublings(0, 1, 32), _NOWHERE, _NOWHERE]
        places = [*_doublings(1, 1, 4), *_doublings(0, 32, max(height, 64)), *_doublings(1, 4, width)]
        return lanes, places
    block = min(fields["blockN"], width)
    places = [_NOWHERE] * (fields["colStride"].bit_length() - 1 + bool(fields.get("fp4Padded")))
    places += _doublings(1, 1, block)
    repeats = [*_doublings(0, fields["blockM"], height), *_doublings(1, block, width)]
    if fields["blockM"] == 128:
        return _doublings(0, 1, 128), places + repeats
    # A block of 64 rows takes half of each warp's lanes, and the next block the other half.
    return [*_doublings(0, 1, 16), *(repeats[:1] or [_NOWHERE]), *_doublings(0, 16, 64)], places + repeats[1:]


def tensor_memory_columns(type_: Type) -> int:
    """How many columns one slot takes."""
    places = _tensor_memory_bases(type_)[1]
    width = per_cta(type_, type_.alloc_shape)[-1]  # which need not be a power of two
    room = (
        (1 << len(places)) * width // (1 << (width - 1).bit_length())
        if "scales" not in type_.encoding
        else 1 << len(places)
    )
    return -(-room * type_.dtype.itemsize // 4)


def tensor_memory_places(type_: Type) -> tuple[Array, Array]:
    """For each copy of each element of a view in tensor memory, its lane and its byte there, counted from the base."""
    at = np.indices(type_.shape, sparse=True)

    def number(bases: list[tuple[int, int]]) -> Any:
        terms = (((at[-2] & row | at[-1] & column) != 0) * (1 << bit) for bit, (row, column) in enumerate(bases))
        return sum(terms, np.zeros(type_.shape, np.int64))

    lanes, places = _tensor_memory_bases(type_)
    slots = at[0] * 4 * tensor_memory_columns(type_) if len(at) > 2 else 0
    warps = np.arange(4 if lanes[-1] == _NOWHERE else 1).reshape(-1, *[1] * len(at))
    return number(lanes) + 32 * warps, number(places) * type_.dtype.itemsize + slots
