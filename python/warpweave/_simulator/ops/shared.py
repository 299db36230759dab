"""Shared buffers: allocation, views, and ordinary loads and stores."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..execution.handlers import Flow, handler
from ..execution.partition import Partition
from ..ir import layouts
from ..ir.module import Op
from ..memory.shared_memory import View
from ..memory.tensor_memory import TensorView
from ..memory.undefined import Pending, spoil, unwrap
from ..sync.races import READ, WRITE, byte_mask
from .memory import RMW
from .shapes import check_indices


class _LdsLoad(Pending):
    """On AMD a load stays in flight, across bare barriers too, until a counter wait or the first use of its result."""

    def __init__(self, value: Any, stamp: int) -> None:
        super().__init__(value)
        self._stamp = stamp

    def use(self, partition: Partition) -> None:
        partition.wait_for_lds(self._stamp)


def read_defined(partition: Partition, view: View) -> Any:
    site = partition.site()
    return partition.cta.origins.require(partition.cta.shared.read(view, site), site)


@handler("ttg.local_alloc", flow=Flow.CARRY)
def allocate(partition: Partition, op: Op, values: Any = None) -> View:
    view = partition.program.view(op, op.type, partition.frame + op.attrs["allocation.offset"])
    partition.cta.shared.forget(view)
    if values is not None:
        store(partition, op, values, view)
    return view


@handler("ttg.local_store", flow=Flow.CARRY)
def store(partition: Partition, op: Op, values: Any, view: View) -> None:
    partition.cta.shared.write(view, partition.site(), values)
    partition.touch(view.buffer, WRITE, partition.program.held_by_warps(view, op.operand_types[0]))


@handler("ttg.local_load")
def load(partition: Partition, op: Op, view: View, token: Any = None) -> Any:
    values = partition.cta.shared.read(view, partition.site())
    partition.touch(view.buffer, READ, partition.program.held_by_warps(view, op.type))
    return _LdsLoad(values, partition.lds_issued) if partition.program.is_amd else values


def _indexed(partition: Partition, op: Op, view: View, indices: Any, kind: Any) -> tuple[Any, ...]:
    """Records a gather or a scatter, and returns the coordinates that it touches."""
    axis = op.attrs["axis"]
    check_indices(partition, indices, view.type.shape[axis])
    at = list(np.indices(indices.shape, sparse=True))
    at[axis] = indices
    addresses, size = view.addresses[tuple(at)].ravel(), view.type.dtype.itemsize
    parts = partition.program.distributions[op.type if op.types else op.operand_types[1]].elements()
    partition.touch(
        view.buffer, kind, [partition.program.footprints.of(byte_mask(addresses[part], size)) for part in parts]
    )
    return tuple(at)


@handler("ttg.local_gather")
def gather(partition: Partition, op: Op, view: View, indices: Any, token: Any = None) -> Any:
    values, tags = unwrap(partition.cta.shared.read(view, partition.site()))
    at = _indexed(partition, op, view, indices, READ)
    gathered = spoil(values[at], np.broadcast_to(tags, values.shape)[at])
    return _LdsLoad(gathered, partition.lds_issued) if partition.program.is_amd else gathered


@handler("ttg.local_scatter")
def scatter(partition: Partition, op: Op, view: View, values: Any, indices: Any, token: Any = None) -> None:
    partition.cta.shared.write(view, partition.site(), values, _indexed(partition, op, view, indices, WRITE))


@handler("ttg.local_atomic_scatter_rmw")
def scatter_atomically(
    partition: Partition, op: Op, view: View, values: Any, indices: Any, mask: Any = np.True_
) -> Any:
    """Warps that meet at one element within this op do not race."""
    memory, tags = unwrap(partition.cta.shared.read(view, partition.site()))
    at = _indexed(partition, op, view, np.where(mask, indices, 0), WRITE)
    places = np.ravel_multi_index(np.broadcast_arrays(*at), memory.shape).ravel()
    flat, old, combine = memory.flatten(), np.zeros(values.size, values.dtype), RMW[op.attrs["atomic_rmw_op"]]
    active = np.flatnonzero(np.broadcast_to(mask, values.shape))
    partition.cta.origins.check(np.broadcast_to(tags, memory.shape).ravel()[places[active]], partition.site())
    for element, place in zip(active, places[active], strict=True):
        old[element], flat[place] = flat[place], combine(flat[place], values.flat[element])
    partition.cta.shared.write(
        view, partition.site(), flat[places[active]], np.unravel_index(places[active], memory.shape)
    )
    return old.reshape(values.shape)


@handler("ttg.memdesc_index")
def index(partition: Partition, op: Op, view: View, index: Any) -> View:
    at, count = partition.uniform(index), view.type.shape[0]
    fault = view.fault or ("" if 0 <= at < count else f"index {at} is outside the {count} slots")
    if isinstance(view, TensorView):
        base = view.base + at * layouts.tensor_memory_columns(op.type)
        return partition.program.view(view.buffer, op.type, base, fault=fault)
    offset = layouts.padded(op.type, (view.origin[0] + at) * layouts.span(op.type, layouts.tile_shape(op.type)))
    return partition.program.view(
        view.buffer, op.type, view.base + offset * op.type.dtype.itemsize, view.origin[1:], fault
    )


@handler("ttg.memdesc_subslice")
def subslice(partition: Partition, op: Op, view: View) -> View:
    origin = tuple(old + new for old, new in zip(view.origin, op.attrs["offsets"], strict=True))
    return partition.program.view(view.buffer, op.type, view.base, origin, view.fault)


@handler("ttg.memdesc_trans")
def transpose(partition: Partition, op: Op, view: View) -> View:
    origin = tuple(view.origin[dim] for dim in op.attrs["order"])
    return partition.program.view(view.buffer, op.type, view.base, origin, view.fault)


@handler("ttg.memdesc_reshape", "ttg.memdesc_reinterpret")
def reinterpret(partition: Partition, op: Op, view: View) -> View:
    return partition.program.view(view.buffer, op.type, view.start, fault=view.fault)
