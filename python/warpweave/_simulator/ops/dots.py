"""Dots: from registers, and Hopper's asynchronous wgmma."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import numerics
from ..errors import RaceError
from ..execution.handlers import Flow, Handler, handler
from ..execution.held import apply_to_held, either
from ..execution.partition import Partition
from ..ir.module import Op
from ..ir.syntax import DTYPES, Array
from ..memory.shared_memory import View
from ..memory.undefined import DEFINED, Pending
from ..sync.barriers import Waiting
from ..sync.races import Access, Footprint, Kind, Proxy
from ..sync.warps import SEEN, TIME, Site, Warp, name_warps

_GROUP = 4  # warps in a warp group
_INSTRUCTION_BYTES = 32  # along K
_TF32 = 0
_READ = Kind("starts a wgmma that reads it", False, Proxy.ASYNC, completion="a wait for that warp group's wgmma")
_SCALED_TYPES = {0: "f8E4M3FN", 1: "f8E5M2", 5: "bf16", 6: "f16"}
_E2M1 = 4


def multiply(a: Any, b: Any, c: Any, tf32: bool) -> Any:
    if c.dtype.kind == "i":  # exact in fp64, and far faster than NumPy's integer product
        return c + (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(c.dtype)
    if tf32 and a.dtype == np.float32:
        a, b = numerics.truncate_to_tf32(a), numerics.truncate_to_tf32(b)
    # BLAS sums in an order that depends on the shapes and the strides. From fp64, that hardly ever shows.
    a, b = (np.ascontiguousarray(numerics.widen(operand), np.float64) for operand in (a, b))
    total = numerics.widen(c)
    return ((a @ b).astype(total.dtype) + total).astype(c.dtype, copy=False)


def spread_of_product(of_a: Any, of_b: Any, of_c: Any) -> Any:
    """An undefined element of A spoils a row of the result, and one of B a column."""
    rows, columns = (tags.max(axis, keepdims=True) if tags.ndim else tags for tags, axis in ((of_a, -1), (of_b, -2)))
    return either(rows, columns, of_c)


def _spread_of_dot(op: Op, values: list[Any], tags: list[Any]) -> Any:
    return either(spread_of_product(tags[0], tags[1], tags[2] * (values[3] if values[3:] else True)), *tags[3:])


def spread_of_scaled(of_x: Any, of_scale: Any, rows: int) -> Any:
    """A column with the tag of each row of an operand that has K last."""
    of_rows = [tags.max(-1, keepdims=True) for tags in (of_x, of_scale) if tags is not None and tags.ndim]
    return either(DEFINED, *(np.repeat(tags, rows // tags.shape[-2], -2) for tags in of_rows))


def _spread_of_dot_scaled(op: Op, values: list[Any], tags: list[Any]) -> Any:
    a, b, c, a_scale, b_scale = op.optionals(tuple(tags))
    columns = spread_of_scaled(b.swapaxes(-1, -2), b_scale, c.shape[-1]).swapaxes(-1, -2)
    return either(spread_of_scaled(a, a_scale, c.shape[-2]), columns, c)


@handler("tt.dot", flow=Flow.MIX, spread=_spread_of_dot)
def dot(partition: Partition, op: Op, a: Any, b: Any, c: Any) -> Any:
    has_tf32 = "_mma<" in op.type.encoding or ("_mfma<" in op.type.encoding and partition.program.arch == "gfx942")
    return multiply(a, b, c, has_tf32 and op.attrs.get("inputPrecision") == _TF32)


def decode_scaled(partition: Partition, x: Any, scale: Any, kind: int, packs_k: bool) -> Any:
    """`x` has K last."""
    if kind == _E2M1:
        x = numerics.unpack_fp4(x, -1 if packs_k else -2)
    elif kind in _SCALED_TYPES:
        x = x.view(DTYPES[_SCALED_TYPES[kind]]).astype(np.float32)
    else:
        raise partition.unsupported("the simulator does not know 6-bit floats")
    if scale is None:
        return x
    if scale.dtype.kind == "i":
        scale = numerics.from_e8m0(numerics.unsigned(scale))
    return x * np.repeat(scale.astype(np.float32), x.shape[-1] // scale.shape[-1], -1)


@handler("tt.dot_scaled", flow=Flow.MIX, spread=_spread_of_dot_scaled)
def dot_scaled(partition: Partition, op: Op, *operands: Any) -> Any:
    a, b, c, a_scale, b_scale = op.optionals(operands)
    a = decode_scaled(partition, a, a_scale, op.attrs["a_elem_type"], op.attrs.get("lhs_k_pack", True))
    b = decode_scaled(partition, b.swapaxes(-1, -2), b_scale, op.attrs["b_elem_type"], op.attrs.get("rhs_k_pack", True))
    return multiply(a, b.swapaxes(-1, -2), c, tf32=False)


class Flight:
    """One wgmma of a partition. A warp's wait covers its whole warp group, whose warps must all have issued it."""

    def __init__(self, partition: Partition) -> None:
        self.site, self.stamp = partition.site(), next(partition.cta.stamps)
        self._groups = [partition.warps[at : at + _GROUP] for at in range(0, len(partition.warps), _GROUP)]
        self._issuers: list[set[int]] = [set() for _ in self._groups]
        self._clocks: list[Array] = [np.zeros_like(partition.warps[0].clock) for _ in self._groups]

    def column(self, warp: Warp) -> int:
        return self._groups[warp.rank // _GROUP][0].mmas.column

    def issue(self, warp: Warp, partition: Partition, cycles: int) -> None:
        group = warp.rank // _GROUP
        clock = self._clocks[group]
        np.maximum(clock, warp.clock, out=clock)
        clock[SEEN, self.column(warp)] = self.stamp
        self._issuers[group].add(warp.id)
        if len(self._issuers[group]) == _GROUP and (timeline := partition.cta.timeline):
            warps = range(self._groups[group][0].id, self._groups[group][-1].id + 1)
            clock[SEEN, TIME] = timeline.run_mma("wgmma", warps, self.site, int(clock[SEEN, TIME]), cycles)

    def wait(self, warp: Warp) -> Waiting:
        group = warp.rank // _GROUP
        while absent := {other.id for other in self._groups[group]} - self._issuers[group]:
            yield lambda: f"for a wgmma that {name_warps(absent)} did not start,"
        warp.acquire(self._clocks[group])


class _Accumulator(Pending):
    def __init__(self, value: Any, site: Site, stamp: int) -> None:
        super().__init__(value)
        self._site, self._stamp = site, stamp

    def use(self, partition: Partition) -> None:
        if self._stamp > partition.dots_retired and partition.program.is_scheduled_by_triton:
            # Its pipeliner misses uses under an `if`. `ptxas` sees them, and adds the wait or serialises the wgmmas.
            _retire(partition, sum(flight.stamp > self._stamp for flight in partition.dots))
        if self._stamp > partition.dots_retired:
            warps = name_warps(warp.id for warp in partition.warps)
            raise RaceError(
                "race on the registers of an accumulator: no wait has retired the wgmma that writes them"
                + self._site.explain(f"{warps} start the wgmma")
                + partition.site().explain(f"{partition.op.name} uses its result")
            )


def _operand_footprints(partition: Partition, op: Op, view: View, axis: int) -> list[Footprint]:
    """What each warp group reads: the rows of A (axis 0), or the columns of B, that its part of the result needs."""

    def parts() -> list[Array]:
        held = partition.program.distributions[op.type].elements()
        elements = np.arange(view.type.size).reshape(view.type.shape)
        groups = (np.concatenate(held[at : at + _GROUP]) for at in range(0, len(held), _GROUP))
        return [elements.take(np.unique(np.unravel_index(part, op.type.shape)[axis]), axis).ravel() for part in groups]

    return view.footprints(partition.program.footprints, (op.type, axis), parts)


def _product(partition: Partition, op: Op, a: Any, b: Any, c: Any, use_c: Any = np.True_) -> Any:
    """Triton's pipeliner cuts a wgmma on registers into its instructions, which must not change how the sum rounds."""
    c, left = c if use_c else np.zeros_like(c), op.operand_types[0]
    step = _INSTRUCTION_BYTES // left.dtype.itemsize if left.text.startswith("tensor") else left.shape[1]
    for at in range(0, left.shape[1], step):
        c = multiply(a[:, at : at + step], b[at : at + step], c, op.attrs.get("inputPrecision") == _TF32)
    return c


@handler("ttng.warp_group_dot", flow=Flow.FORWARD)
def wgmma(partition: Partition, op: Op, a: Any, b: Any, c: Any, *use_c: Any) -> Any:
    flight, record = Flight(partition), partition.cta.races.record
    views = [(x, _operand_footprints(partition, op, x, axis)) for axis, x in enumerate((a, b)) if isinstance(x, View)]
    a, b = (partition.cta.shared.read(x, flight.site) if isinstance(x, View) else x for x in (a, b))
    if use_c and use_c[0] is np.False_:
        c = np.zeros(op.type.shape, op.type.dtype)
    elif isinstance(c, _Accumulator):  # wgmmas on one accumulator may follow each other with no wait
        c = c.value
    result = apply_to_held(partition, op, Handler(_product, Flow.MIX, _spread_of_dot), [a, b, c, *use_c])
    left = op.operand_types[0]
    cycles = op.type.size * left.shape[1] * left.dtype.itemsize // (2048 * len(partition.warps))

    def issue(warp: Warp) -> None:
        for view, footprints in views:
            access = Access(_READ, flight.site, warp.id, view.buffer, flight.column(warp), flight.stamp)
            record(warp, footprints[warp.rank // _GROUP], access)
        flight.issue(warp, partition, cycles)

    partition.emit(issue)
    partition.dots.append(flight)
    if not op.attrs.get("isAsync"):
        _retire(partition, 0)
        return result
    return _Accumulator(result, flight.site, flight.stamp)


def _retire(partition: Partition, pending: int) -> None:
    retired = [partition.dots.popleft() for _ in range(len(partition.dots) - pending)]
    if retired:
        partition.dots_retired = retired[-1].stamp
        partition.emit(retired[-1].wait, label="wgmma")


@handler("ttng.warp_group_dot_wait", flow=Flow.FORWARD)
def wait(partition: Partition, op: Op, *values: Any) -> Any:
    _retire(partition, op.attrs["pendings"])
    return values[0] if len(values) == 1 else values
