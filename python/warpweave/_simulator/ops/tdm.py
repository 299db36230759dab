"""TDM, gfx1250's engine for copies of tiles between global memory and LDS.

Each wave copies a share of the tile and counts its own copies. Which share is not modelled: a tile counts as busy until
the copies of all the waves that take part are over.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import SimulationError
from ..global_memory import Descriptor
from ..ir import Op
from ..meanings import meaning
from ..races import Access, Kind
from ..shared_memory import View
from ..warps import MEMORY_LATENCY, Warp
from . import shared

if TYPE_CHECKING:
    from ..team import Team

_LOAD = Kind("starts a TDM copy into it", writes=True, completion="a wait for the TDM copy")
_STORE = _LOAD._replace(verb="starts a TDM copy from it", writes=False)


class _Updated(NamedTuple):
    descriptor: Descriptor
    is_on: bool


def _resolve(value: Descriptor | _Updated) -> _Updated:
    return value if isinstance(value, _Updated) else _Updated(value, is_on=True)


@meaning("tt.make_tensor_descriptor")
def make_descriptor(team: Team, op: Op, base: Any, *sizes: Any) -> Descriptor:
    rank, size = len(sizes) // 2, op.operand_types[0].pointee.dtype.itemsize
    return Descriptor(base, tuple(map(int, sizes[:rank])), tuple(int(stride) * size for stride in sizes[rank:]))


@meaning("amdg.update_tensor_descriptor")
def update_descriptor(team: Team, op: Op, *operands: Any) -> _Updated:
    (old,), offsets, bounds, predicate = op.segments(operands)
    descriptor, is_on = _resolve(old)
    steps = [team.uniform(offset) for offset in offsets] or [0] * len(descriptor.shape)
    shape = tuple(map(team.uniform, bounds)) or descriptor.shape
    if op.attrs.get("clamp_bounds"):
        shape = tuple(max(0, size - step) if step >= 0 else 0 for size, step in zip(shape, steps, strict=True))
    base = descriptor.base + sum(step * stride for step, stride in zip(steps, descriptor.strides, strict=True))
    return _Updated(descriptor._replace(base=base, shape=shape), bool(predicate[0]) if predicate else is_on)


def _tile(team: Team, operands: tuple[Any, ...]) -> tuple[View, Any, Any, bool]:
    """The buffer, the tile's pointers, which of them are in bounds, and whether the copy runs.

    Before Triton 3.8 the copy has the corner and the predicate as operands; from then on the descriptor holds them.
    """
    at, *barrier = [at for at, operand in enumerate(operands) if isinstance(operand, View)]
    if barrier:
        raise team.fault("the simulator does not know TDM copies that signal an mbarrier")
    descriptor, is_on = _resolve(operands[0])
    pointers, inside = descriptor.block(operands[1:at] or (0,) * len(descriptor.shape), operands[at].type.shape)
    return operands[at], pointers, inside, is_on and all(operands[at + 1 :])


def _issue(team: Team, op: Op, view: View, kind: Kind, runs: bool) -> None:
    site, waves = team.site(), op.attrs.get("warp_used_hint", -1)
    (whole,) = view.footprints(team.program.footprints, "tdm", lambda: [np.arange(view.type.size)])

    def issue(warp: Warp) -> None:
        queue = warp.stores
        queue.issued += 1
        queue.done_at = warp.time + MEMORY_LATENCY
        if runs and waves >> warp.rank & 1:
            team.cta.races.record(warp, whole, Access(kind, site, warp.id, view.buffer, queue.column, queue.issued))
        queue.commit()

    team.emit(issue)


@meaning("amdg.async_tdm_copy_global_to_local")
def load(team: Team, op: Op, *operands: Any) -> None:
    view, pointers, inside, runs = _tile(team, operands)
    if runs:
        team.cta.shared.write(view, team.site(), team.cta.memory.load(team.site(), pointers, view.type.dtype, inside))
    _issue(team, op, view, _LOAD, runs)


@meaning("amdg.async_tdm_copy_local_to_global")
def store(team: Team, op: Op, *operands: Any) -> None:
    view, pointers, inside, runs = _tile(team, operands)
    if runs:
        values, unwritten, origin = shared.read(team, view)
        if (unwritten & inside).any():
            raise SimulationError(origin)
        team.cta.memory.store(team.site(), pointers, values, inside)
    _issue(team, op, view, _STORE, runs)


@meaning("amdg.async_tdm_wait", "amdg.async_tdm_intrinsic_wait")
def wait(team: Team, op: Op, *tokens: Any) -> None:
    pending = op.attrs["count" if "count" in op.attrs else "num"]
    team.emit(lambda warp: warp.stores.wait(warp.clock, pending), label="TDM copies")
