"""Blackwell's asynchronous MMAs and copies to tensor memory, and the commits that signal their end.

One thread issues them, and they run in that order. Nothing else orders them, but an mbarrier that a commit signals.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..execution.cta import CTA
from ..execution.handlers import handler
from ..execution.partition import Partition
from ..ir.module import Op
from ..memory.shared_memory import View
from ..memory.tensor_memory import TensorView
from ..memory.undefined import DEFINED, spoil, unwrap
from ..numerics import unsigned
from ..sync.races import Access, Footprint, Kind, Proxy
from ..sync.warps import Warp
from . import dots, tma
from .mbarriers import Handle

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
    tags: Any  # of its undefined elements

    def transposed(self) -> Matrix:
        return Matrix(self.values.T, self.tags.T)


def read(partition: Partition, parts: Sequence[Part], axis: int = 0) -> Matrix:
    """The parts' elements, joined along `axis`."""
    site = partition.site()
    found = [
        Matrix(*unwrap((cta.tensor if isinstance(v, TensorView) else cta.shared).read(v, site))) for cta, v in parts
    ]
    if len(found) == 1:
        return found[0]
    tags = [np.broadcast_to(part.tags, part.values.shape) for part in found]
    return Matrix(np.concatenate([part.values for part in found], axis), np.concatenate(tags, axis))


def _footprint(partition: Partition, view: View) -> Footprint:
    return view.cells(partition.program.cells) if isinstance(view, TensorView) else tma.shares(partition, view, 1)[0]


def _issue(partition: Partition, issuer: Warp, accesses: Sequence[tuple[Kind, Part]], cycles: int) -> None:
    site, timeline = partition.site(), partition.cta.timeline
    footprints = [_footprint(partition, part.view) for _, part in accesses]

    def issue(warp: Warp) -> None:
        queue = warp.mmas
        stamp = queue.issued = queue.issued + 1
        for (kind, (cta, view)), footprint in zip(accesses, footprints, strict=True):
            if cta is not partition.cta:
                cta.cluster.claim(cta, warp, site, "starts an MMA in it", queue.column, stamp)
            if isinstance(view, TensorView):  # which has no proxies
                access = Access(kind._replace(proxy=Proxy.GENERIC), site, warp.id, view.buffer, queue.column, stamp)
                cta.tensor.races.record(warp, footprint, access)
            else:
                cta.races.record(warp, footprint, Access(kind, site, warp.id, view.buffer, queue.column, stamp))
        if timeline:
            queue.done_at = timeline.run_mma("tcgen05", range(warp.id, warp.id + 1), site, warp.time, cycles)

    partition.emit(issue, [issuer])


def multiply(
    partition: Partition,
    issuer: Warp,
    a: Matrix,
    b: Matrix,
    sources: Sequence[Part],
    d: Sequence[Part],
    accumulates: Any,
) -> None:
    """D = A @ B, or D += A @ B. The parts of D follow each other in its rows."""
    site = partition.site()
    shape = (a.values.shape[0], b.values.shape[1])
    old = read(partition, d) if accumulates else Matrix(np.zeros(shape, d[0].view.type.dtype), DEFINED)
    result = dots.multiply(a.values, b.values, old.values, tf32=True)
    tags = np.broadcast_to(dots.spread_of_product(a.tags, b.tags, old.tags), shape)
    for (cta, view), values, own in zip(d, np.split(result, len(d)), np.split(tags, len(d)), strict=True):
        cta.tensor.write(view, site, spoil(values, own))
    cycles = result.size * sources[0].view.type.shape[-1] * sources[0].view.type.dtype.itemsize
    accesses = [*((_MMA_READ, part) for part in sources), *((_MMA_WRITE, part) for part in d)]
    _issue(partition, issuer, accesses, cycles // (_BYTES_PER_CYCLE * len(d)))


def commit(partition: Partition, issuer: Warp, barrier: View, targets: Sequence[CTA]) -> None:
    """Arrives on the mbarrier in each target, once all that `issuer` has started so far is over."""
    handles = [Handle(partition, barrier, cta) for cta in targets]

    def signal(warp: Warp) -> None:
        queue, later = warp.mmas, warp.clock_of_one_lane()
        queue.issued += 1
        queue.retire(later, queue.issued, queue.done_at)
        for handle in handles:
            handle.arrive_later(warp, queue, later)

    partition.emit(signal, [issuer])


def _commit_each(partition: Partition, barriers: Sequence[View], predicates: Sequence[Any]) -> None:
    for barrier, predicate in zip(barriers, predicates, strict=True):
        if partition.uniform(predicate):
            commit(partition, partition.warps[0], barrier, [partition.cta])


@handler("ttng.tc_gen5_mma")
def mma(partition: Partition, op: Op, *operands: Any) -> None:
    (a,), (b,), (d,), _, (accumulates,), (predicate,), *commits = op.segments(operands)
    if not partition.uniform(predicate):
        return
    sources = [Part(partition.cta, a), Part(partition.cta, b)]
    left, right = (read(partition, [part]) for part in sources)
    if op.attrs.get("is_unsigned"):
        left, right = (x._replace(values=unsigned(x.values)) for x in (left, right))
    multiply(
        partition, partition.warps[0], left, right, sources, [Part(partition.cta, d)], partition.uniform(accumulates)
    )
    _commit_each(partition, *commits)


def _scaled(partition: Partition, x: Matrix, scale: Matrix, kind: int, size: int) -> Matrix:
    """`x` has K last, and `size` rows once it is unpacked."""
    values = dots.decode_scaled(partition, x.values, scale.values, kind, packs_k=x.values.shape[0] == size)
    return Matrix(values, dots.spread_of_scaled(x.tags, scale.tags, size))


@handler("ttng.tc_gen5_mma_scaled")
def mma_scaled(partition: Partition, op: Op, *operands: Any) -> None:
    (a,), (b,), (d,), _, (a_scale,), (b_scale,), (accumulates,), (predicate,), *commits = op.segments(operands)
    if not partition.uniform(predicate):
        return
    sources = [Part(partition.cta, view) for view in (a, b, a_scale, b_scale)]
    left, right, left_scale, right_scale = (read(partition, [part]) for part in sources)
    left = _scaled(partition, left, left_scale, op.attrs["a_type"], d.type.shape[0])
    right = _scaled(partition, right.transposed(), right_scale, op.attrs["b_type"], d.type.shape[1]).transposed()
    multiply(
        partition, partition.warps[0], left, right, sources, [Part(partition.cta, d)], partition.uniform(accumulates)
    )
    _commit_each(partition, *commits)


@handler("ttng.tc_gen5_commit")
def commit_op(partition: Partition, op: Op, barrier: View, *rest: Any) -> None:
    predicates = [value for value in rest if not isinstance(value, View)]
    _commit_each(partition, [barrier], predicates or [True])


@handler("ttng.tmem_copy")
def copy(partition: Partition, op: Op, source: View, target: TensorView, *barrier: View) -> None:
    if source.type.shape != target.type.shape:
        raise partition.unsupported("the simulator knows a copy to tensor memory only between buffers of one shape")
    partition.cta.tensor.write(target, partition.site(), partition.cta.shared.read(source, partition.site()))
    accesses = [(_COPY_READ, Part(partition.cta, source)), (_COPY_WRITE, Part(partition.cta, target))]
    _issue(partition, partition.warps[0], accesses, source.type.size * source.type.dtype.itemsize // 128)
    _commit_each(partition, barrier, [True] * len(barrier))
