"""Buffers in tensor memory: allocation, slices, and the loads and stores of warps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..execution.handlers import Flow, handler
from ..execution.held import used
from ..execution.partition import Partition
from ..ir.module import Op
from ..ir.syntax import Type
from ..memory.tensor_memory import LANE_SHIFT, TensorView
from ..memory.undefined import spoil, unwrap
from ..sync.races import Access, Kind
from ..sync.warps import Warp

_LOAD = Kind("starts a load from it", False, completion="a wait for the load (tcgen05.wait::ld)")
_STORE = Kind("starts a store to it", True, completion="a wait for the store (tcgen05.wait::st)")
_MINIMUM = 1


def _touch(partition: Partition, kind: Kind, view: TensorView, tensor: Type) -> None:
    """Each warp starts on its share. Only the wait that lowering puts after it ends that."""
    site, record, first = partition.site(), partition.cta.tensor.races.record, partition.warps[0].id
    parts = partition.program.distributions[tensor].elements
    footprints = view.cells_of_warps(partition.program.cells, (tensor, first % 4), parts, first)
    if footprints is None:
        raise partition.fault("a warp's elements lie outside the 32 lanes of tensor memory that it can reach")

    def start(warp: Warp) -> None:
        queue = warp.tensor_stores if kind.writes else warp.tensor_loads
        queue.issued += 1
        record(warp, footprints[warp.rank], Access(kind, site, warp.id, view.buffer, queue.column, queue.issued))

    partition.emit(start)


def _store(partition: Partition, view: TensorView, values: Any, tensor: Type) -> None:
    partition.cta.tensor.write(view, partition.site(), values)
    _touch(partition, _STORE, view, tensor)


def _with_token(op: Op, *results: Any) -> Any:
    remaining = iter(results)
    values = [None if type_.kind == "other" else next(remaining) for type_ in op.types]
    return values[0] if len(values) == 1 else values


@handler("ttng.tmem_alloc", flow=Flow.FORWARD)
def allocate(partition: Partition, op: Op, values: Any = None) -> Any:
    address = op.attrs["tensor_memory_row_offset"] << LANE_SHIFT | op.attrs["tensor_memory_col_offset"]
    view = partition.program.view(op, op.type, address)
    assert isinstance(view, TensorView)
    if values is None:
        partition.cta.tensor.forget(view)
    else:
        _store(partition, view, values, op.operand_types[0])
    return _with_token(op, view)


@handler("ttng.tmem_store", flow=Flow.FORWARD)
def store(partition: Partition, op: Op, view: TensorView, *operands: Any) -> None:
    values, predicate = operands[-2:]
    if partition.uniform(used(partition, predicate)):
        _store(partition, view, values, op.operand_types[-2])


@handler("ttng.tmem_load")
def load(partition: Partition, op: Op, view: TensorView, token: Any = None) -> Any:
    values, tags = unwrap(partition.cta.tensor.read(view, partition.site()))
    _touch(partition, _LOAD, view, op.type)
    results = [spoil(values, tags)]
    if "redOp" in op.attrs:
        choices = (np.minimum, np.maximum) if op.attrs.get("NaN") else (np.fmin, np.fmax)
        rows = choices[op.attrs["redOp"] != _MINIMUM].reduce(np.abs(values) if op.attrs.get("abs") else values, -1)
        results.append(spoil(rows, np.broadcast_to(tags, values.shape).max(-1)))
    return _with_token(op, *results)


@handler("ttng.tmem_wait")
def wait(partition: Partition, op: Op) -> None:
    """It does what its lowering does, which `steps` has read."""


@handler("ttng.tmem_subslice")
def subslice(partition: Partition, op: Op, view: TensorView) -> Any:
    """Lowering moves the base to the slice's first element."""
    corner = [0] * len(view.type.shape)
    corner[op.attrs.get("dim", -1)] = op.attrs["N" if "N" in op.attrs else "offset"]
    return partition.program.view(view.buffer, op.type, view.address_of(tuple(corner)), fault=view.fault)
