"""Blackwell's asynchronous MMAs and copies to tensor memory, and the commits that signal their end.

One thread issues them, and they run in that order. Nothing else orders them, but an mbarrier that a commit signals.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..ir import Op
from ..meanings import meaning
from ..numerics import unsigned
from ..races import Access, Footprint, Kind, Proxy
from ..shared_memory import View
from ..tensor_memory import TensorView
from ..warps import Warp
from . import dots, shared, tma
from .mbarriers import Handle

if TYPE_CHECKING:
    from ..cta import CTA
    from ..team import Team

_COMMIT = "a later tcgen05 commit of that warp, and a wait on its mbarrier"
_MMA_READ = Kind("starts an MMA that reads it", False, Proxy.ASYNC, _COMMIT)
_MMA_WRITE = Kind("starts an MMA that writes it", True, Proxy.ASYNC, _COMMIT)
_COPY_READ = Kind("starts a copy from it to tensor memory", False, Proxy.ASYNC, _COMMIT)
_COPY_WRITE = Kind("starts a copy into it", True, Proxy.ASYNC, _COMMIT)
_BYTES_PER_CYCLE = 8192  # of products, for the timeline


class Part(NamedTuple):
    """What an instruction accesses in one CTA."""

    cta: CTA
    view: View


class Matrix(NamedTuple):
    values: Any
    garbage: Any
    origin: str  # of the garbage

    def transposed(self) -> Matrix:
        return Matrix(self.values.T, self.garbage.T, self.origin)


def read(team: Team, parts: Sequence[Part], axis: int = 0) -> Matrix:
    """The parts' elements, joined along `axis`."""
    site = team.site()
    found = [
        Matrix(*(cta.tensor.read(view, site) if isinstance(view, TensorView) else shared.read(team, view, cta)))
        for cta, view in parts
    ]
    if len(found) == 1:
        return found[0]
    origin = next((part.origin for part in found if part.origin), "")
    garbage = [np.broadcast_to(part.garbage, part.values.shape) for part in found]
    values = np.concatenate([part.values for part in found], axis)
    return Matrix(values, np.concatenate(garbage, axis) if origin else np.False_, origin)


def _footprint(team: Team, view: View) -> Footprint:
    return view.cells(team.program.cells) if isinstance(view, TensorView) else tma.shares(team, view, 1)[0]


def _issue(team: Team, issuer: Warp, accesses: Sequence[tuple[Kind, Part]], cycles: int) -> None:
    site, timeline = team.site(), team.cta.timeline
    footprints = [_footprint(team, part.view) for _, part in accesses]

    def issue(warp: Warp) -> None:
        queue = warp.mmas
        stamp = queue.issued = queue.issued + 1
        for (kind, (cta, view)), footprint in zip(accesses, footprints, strict=True):
            if cta is not team.cta:
                cta.cluster.claim(cta, warp, site, "starts an MMA in it", queue.column, stamp)
            if isinstance(view, TensorView):  # which has no proxies
                access = Access(kind._replace(proxy=Proxy.GENERIC), site, warp.id, view.buffer, queue.column, stamp)
                cta.tensor.races.record(warp, footprint, access)
            else:
                cta.races.record(warp, footprint, Access(kind, site, warp.id, view.buffer, queue.column, stamp))
        if timeline:
            queue.done_at = timeline.run_mma("tcgen05", range(warp.id, warp.id + 1), site, warp.time, cycles)

    team.emit(issue, [issuer])


def multiply(
    team: Team, issuer: Warp, a: Matrix, b: Matrix, sources: Sequence[Part], d: Sequence[Part], accumulates: Any
) -> None:
    """D = A @ B, or D += A @ B. The parts of D follow each other in its rows."""
    site = team.site()
    shape = (a.values.shape[0], b.values.shape[1])
    old = read(team, d) if accumulates else Matrix(np.zeros(shape, d[0].view.type.dtype), np.False_, "")
    result = dots.multiply(a.values, b.values, old.values, tf32=True)
    origin, garbage = a.origin or b.origin or old.origin, np.zeros(shape if len(d) > 1 else (1, 1), np.bool_)
    if origin:
        rows, columns = (np.broadcast_to(x.garbage, x.values.shape).any(k, keepdims=True) for x, k in ((a, 1), (b, 0)))
        garbage = old.garbage | rows | columns
    for (cta, view), values, spoilt in zip(d, np.split(result, len(d)), np.split(garbage, len(d)), strict=True):
        assert isinstance(view, TensorView)
        cta.tensor.write(view, site, values, spoilt, origin)
    cycles = result.size * sources[0].view.type.shape[-1] * sources[0].view.type.dtype.itemsize
    accesses = [*((_MMA_READ, part) for part in sources), *((_MMA_WRITE, part) for part in d)]
    _issue(team, issuer, accesses, cycles // (_BYTES_PER_CYCLE * len(d)))


def commit(team: Team, issuer: Warp, barrier: View, targets: Sequence[CTA]) -> None:
    """Arrives on the mbarrier in each target, once all that `issuer` has started so far is over."""
    handles = [Handle(team, barrier, cta) for cta in targets]

    def signal(warp: Warp) -> None:
        queue, later = warp.mmas, warp.clock_of_one_lane()
        queue.issued += 1
        queue.retire(later, queue.issued, queue.done_at)
        for handle in handles:
            handle.arrive_later(warp, queue, later)

    team.emit(signal, [issuer])


def _commit_each(team: Team, barriers: Sequence[View], predicates: Sequence[Any]) -> None:
    for barrier, predicate in zip(barriers, predicates, strict=True):
        if team.uniform(predicate):
            commit(team, team.warps[0], barrier, [team.cta])


@meaning("ttng.tc_gen5_mma")
def mma(team: Team, op: Op, *operands: Any) -> None:
    (a,), (b,), (d,), _, (accumulates,), (predicate,), *commits = op.segments(operands)
    if not team.uniform(predicate):
        return
    sources = [Part(team.cta, a), Part(team.cta, b)]
    left, right = (read(team, [part]) for part in sources)
    if op.attrs.get("is_unsigned"):
        left, right = (x._replace(values=unsigned(x.values)) for x in (left, right))
    multiply(team, team.warps[0], left, right, sources, [Part(team.cta, d)], team.uniform(accumulates))
    _commit_each(team, *commits)


def _scaled(team: Team, x: Matrix, scale: Matrix, kind: int, size: int) -> Matrix:
    """`x` has K last, and `size` rows once it is unpacked."""
    values = dots.decode_scaled(team, x.values, scale.values, kind, packs_k=x.values.shape[0] == size)
    if not (origin := x.origin or scale.origin):
        return Matrix(values, np.False_, "")
    rows = [np.broadcast_to(part.garbage, part.values.shape).any(1, keepdims=True) for part in (x, scale)]
    return Matrix(values, np.repeat(rows[0], size // len(x.values), 0) | rows[1], origin)


@meaning("ttng.tc_gen5_mma_scaled")
def mma_scaled(team: Team, op: Op, *operands: Any) -> None:
    (a,), (b,), (d,), _, (a_scale,), (b_scale,), (accumulates,), (predicate,), *commits = op.segments(operands)
    if not team.uniform(predicate):
        return
    sources = [Part(team.cta, view) for view in (a, b, a_scale, b_scale)]
    left, right, left_scale, right_scale = (read(team, [part]) for part in sources)
    left = _scaled(team, left, left_scale, op.attrs["a_type"], d.type.shape[0])
    right = _scaled(team, right.transposed(), right_scale, op.attrs["b_type"], d.type.shape[1]).transposed()
    multiply(team, team.warps[0], left, right, sources, [Part(team.cta, d)], team.uniform(accumulates))
    _commit_each(team, *commits)


@meaning("ttng.tc_gen5_commit")
def commit_op(team: Team, op: Op, barrier: View, *rest: Any) -> None:
    predicates = [value for value in rest if not isinstance(value, View)]
    _commit_each(team, [barrier], predicates or [True])


@meaning("ttng.tmem_copy")
def copy(team: Team, op: Op, source: View, target: TensorView, *barrier: View) -> None:
    if source.type.shape != target.type.shape:
        raise team.fault("the simulator knows a copy to tensor memory only between buffers of one shape")
    team.cta.tensor.write(target, team.site(), *shared.read(team, source))
    accesses = [(_COPY_READ, Part(team.cta, source)), (_COPY_WRITE, Part(team.cta, target))]
    _issue(team, team.warps[0], accesses, source.type.size * source.type.dtype.itemsize // 128)
    _commit_each(team, barrier, [True] * len(barrier))
