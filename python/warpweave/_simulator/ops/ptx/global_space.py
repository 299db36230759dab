"""PTX's loads, stores, atomics and fences in global memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...execution import accesses
from ...memory.undefined import unwrap
from ...sync.races import READ, WRITE
from ...sync.releases import Order
from ...sync.warps import Warp
from ..memory import swap_if_equal
from .scalar import TYPES
from .snippet import Snippet

_COMBINE = {
    **{"add": np.add, "min": np.minimum, "max": np.maximum, "exch": None, "cas": swap_if_equal},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1).astype(old.dtype),
}
_STRONG = {"relaxed", "acquire", "release", "acq_rel", "volatile"}


def _order(modifiers: list[str]) -> Order:
    has = set(modifiers).intersection
    return Order(bool(has({"acquire", "acq_rel"})), bool(has({"release", "acq_rel"})), not has({"cta", "cluster"}))


class _Access:
    """The threads that run a statement, and their addresses."""

    def __init__(self, snippet: Snippet, modifiers: list[str], address: str, each_counts: bool = False) -> None:
        partition, op = snippet.partition, snippet.partition.op
        if modifiers[-1] not in TYPES or any(space.startswith(("shared", "local", "const")) for space in modifiers):
            raise snippet.unknown()
        self.dtype = TYPES[modifiers[-1]]
        self.layout = op.type if op.types and op.type.kind == "tensor" else None
        if self.layout and op.attrs.get("packed_element") != 1:
            raise snippet.unknown()
        self.warps = partition.warps if self.layout else partition.warps_where(snippet.guard)
        self.pointers, self.mask = np.broadcast_arrays(snippet.read(address), snippet.guard)
        if each_counts and not self.layout:
            self.pointers, self.mask, _ = np.broadcast_arrays(self.pointers, self.mask, partition.threads)


def load(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    count = 4 if "v4" in modifiers else 2 if "v2" in modifiers else 1
    partition, access = snippet.partition, _Access(snippet, modifiers, operands[count])
    for at, target in enumerate(operands[:count]):
        place = access.pointers + at * access.dtype.itemsize, access.mask, None, access.dtype
        if _STRONG.intersection(modifiers):
            values = accesses.poll(partition, _order(modifiers), *place, access.warps)
        else:
            values, made = accesses.read(partition, READ, *place, access.layout)
            accesses.issue(partition, made, access.warps)
        snippet.write_loaded(target, values)


def store(snippet: Snippet, opcode: str, modifiers: list[str], address: str, *sources: str) -> None:
    partition, access = snippet.partition, _Access(snippet, modifiers, address)
    snippet.require_defined()
    for at, source in enumerate(sources[: 4 if "v4" in modifiers else 2 if "v2" in modifiers else 1]):
        values = snippet.number(source, access.dtype)
        pointers, mask, _ = np.broadcast_arrays(access.pointers + at * access.dtype.itemsize, access.mask, values)
        if _STRONG.intersection(modifiers):
            accesses.update(partition, _order(modifiers), pointers, mask, None, [values], access.layout, access.warps)
        elif access.warps:
            accesses.issue(
                partition, accesses.write(partition, WRITE, pointers, mask, values, access.layout), access.warps
            )


def update(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    """`atom`, or `red`, which has no result."""
    target, address, *sources = operands if opcode == "atom" else ("_", *operands)
    if modifiers[-2:] == ["cas", "b128"]:
        _swap_wide(snippet, target, *map(snippet.read, (address, *sources)))
        return
    kind = next((name for name in modifiers if name in _COMBINE), None)
    if kind is None or {"v2", "v4"}.intersection(modifiers):
        raise snippet.unknown()
    access = _Access(snippet, modifiers, address, each_counts=True)
    snippet.require_defined()
    values = [snippet.number(source, access.dtype) for source in sources[: 1 + (kind == "cas")]]
    place = access.pointers, access.mask, _COMBINE[kind], values, access.layout, access.warps
    snippet.write_loaded(target, accesses.update(snippet.partition, _order(modifiers), *place))


def _swap_wide(snippet: Snippet, target: str, address: Any, expected: Any, new: Any) -> None:
    if issuer := snippet.issuer():
        partition, words = snippet.partition, address + np.array([0, 8])
        old, _ = unwrap(accesses.poll(partition, Order(), words, None, None, np.dtype(np.int64), [issuer]))
        accesses.update(partition, Order(), words, (old == expected).all(), None, [new], None, [issuer])
        snippet.registers[target] = old


def fence(snippet: Snippet, opcode: str, modifiers: list[str]) -> None:
    partition, warps = snippet.partition, snippet.partition.warps_where(snippet.guard)
    if modifiers[:2] == ["proxy", "async"] and "global" not in modifiers:
        partition.emit(Warp.fence, warps)
    elif "proxy" not in modifiers[0] and {"gpu", "sys", "gl"}.intersection(modifiers):
        partition.emit(partition.cta.actor.history.fence, warps)
