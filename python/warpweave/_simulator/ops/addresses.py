"""Shared-memory addresses as inline PTX holds them: integers, whose top bits name a CTA of the cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import layouts
from ..errors import BoundsError
from ..ir import Op
from ..meanings import meaning
from ..races import name_buffer
from ..shared_memory import View
from ..syntax import parse_type
from ..tensor_memory import TensorView

if TYPE_CHECKING:
    from ..cta import CTA
    from ..team import Team

_RANK_SHIFT = 24
OFFSET_MASK = (1 << _RANK_SHIFT) - 1


class Place(NamedTuple):
    cta: CTA
    start: int
    origin: View  # the view that the address was taken of

    def view(self, team: Team, shape: tuple[int, ...], element: str = "", layout: str = "") -> View:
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
                + team.site().explain("they are accessed")
            )
        return team.program.view(self.origin.buffer, type_, self.start, fault=self.origin.fault)


def _end(view: View) -> int:
    return view.base + layouts.span(view.type, layouts.tile_shape(view.type)) * view.type.dtype.itemsize


@meaning("llvm.ptrtoint")
def take_address(team: Team, op: Op, view: Any) -> Any:
    if not isinstance(view, View):
        raise team.fault("the simulator knows llvm.ptrtoint only for the base of a buffer")
    team.exposed.appendleft(view)
    return op.type.dtype.type(view.base)


@meaning("llvm.inttoptr")
def to_pointer(team: Team, op: Op, address: Any) -> Any:
    return address


def in_peer(address: Any, rank: Any) -> Any:
    """`mapa`. The rank is checked only if the address is used."""
    return address & OFFSET_MASK | np.clip(rank + 2, 1, 127).astype(np.int32) << _RANK_SHIFT


def peer(team: Team, rank: int) -> CTA:
    ctas = team.cta.cluster.ctas
    if not 0 <= rank < len(ctas):
        which = "a negative rank" if rank < 0 else f"rank {rank}"
        raise BoundsError(f"no CTA has {which} in a cluster of {len(ctas)}" + team.site().explain("it is named"))
    return ctas[rank]


def peers(team: Team, mask: Any) -> list[CTA]:
    return [peer(team, bit) for bit in range(16) if team.uniform(mask) >> bit & 1]


def locate(team: Team, address: Any) -> Place:
    if isinstance(address, View):
        return Place(team.cta, address.start, address)
    tag, start = divmod(team.uniform(address), 1 << _RANK_SHIFT)
    views = (view for view in team.exposed if not isinstance(view, TensorView))
    origin = next((view for view in views if (start - view.base) & OFFSET_MASK < _end(view) - view.base), None)
    if origin is None:
        raise team.fault(f"the simulator cannot tell which buffer the address {start} is in")
    origin.check(team.site())
    return Place(peer(team, tag - 2) if tag and origin.base >= 0 else team.cta, start, origin)
