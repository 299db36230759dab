"""Shared-memory addresses as inline PTX holds them: integers, whose top bits name a CTA of the cluster."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...errors import BoundsError
from ...execution.cta import CTA
from ...execution.handlers import handler
from ...execution.partition import Partition
from ...ir import layouts
from ...ir.module import Op
from ...ir.syntax import parse_type
from ...memory.shared_memory import View
from ...memory.tensor_memory import TensorView
from ...sync.races import name_buffer

_RANK_SHIFT = 24
OFFSET_MASK = (1 << _RANK_SHIFT) - 1


class Place(NamedTuple):
    cta: CTA
    start: int
    origin: View  # the view that the address was taken of

    def view(self, partition: Partition, shape: tuple[int, ...], element: str = "", layout: str = "") -> View:
        """What lies there, by default with the origin's element type and in plain rows."""
        layout = layout or "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>"
        extents = "".join(f"{extent}x" for extent in shape)
        type_ = parse_type(
            f"!ttg.memdesc<{extents}{element or self.origin.type.element}, {layout}, #ttg.shared_memory>"
        )
        size = type_.size * type_.dtype.itemsize
        if self.start + size > _end(self.origin):
            raise BoundsError(
                f"{size} bytes run past the end of a slot of {name_buffer(self.origin.buffer)}"
                + partition.site().explain("they are accessed")
            )
        return partition.program.view(self.origin.buffer, type_, self.start, fault=self.origin.fault)


def _end(view: View) -> int:
    return view.base + layouts.span(view.type, layouts.tile_shape(view.type)) * view.type.dtype.itemsize


@handler("llvm.ptrtoint")
def take_address(partition: Partition, op: Op, view: Any) -> Any:
    if not isinstance(view, View):
        raise partition.unsupported("the simulator knows llvm.ptrtoint only for the base of a buffer")
    partition.exposed.appendleft(view)
    return op.type.dtype.type(view.base)


@handler("llvm.inttoptr")
def to_pointer(partition: Partition, op: Op, address: Any) -> Any:
    return address


def in_peer(address: Any, rank: Any) -> Any:
    """`mapa`. The rank is checked only if the address is used."""
    return address & OFFSET_MASK | np.clip(rank + 2, 1, 127).astype(np.int32) << _RANK_SHIFT


def peer(partition: Partition, rank: int) -> CTA:
    ctas = partition.cta.cluster.ctas
    if not 0 <= rank < len(ctas):
        which = "a negative rank" if rank < 0 else f"rank {rank}"
        raise BoundsError(f"no CTA has {which} in a cluster of {len(ctas)}" + partition.site().explain("it is named"))
    return ctas[rank]


def peers(partition: Partition, mask: Any) -> list[CTA]:
    return [peer(partition, bit) for bit in range(16) if partition.uniform(mask) >> bit & 1]


def locate(partition: Partition, address: Any) -> Place:
    if isinstance(address, View):
        return Place(partition.cta, address.start, address)
    tag, start = divmod(partition.uniform(address), 1 << _RANK_SHIFT)
    views = (view for view in partition.exposed if not isinstance(view, TensorView))
    origin = next((view for view in views if (start - view.base) & OFFSET_MASK < _end(view) - view.base), None)
    if origin is None:
        raise partition.unsupported(f"the simulator cannot tell which buffer the address {start} is in")
    origin.check(partition.site())
    return Place(peer(partition, tag - 2) if tag and origin.base >= 0 else partition.cta, start, origin)
