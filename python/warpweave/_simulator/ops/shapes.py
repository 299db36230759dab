"""Ops that make, rearrange or fold tensors. Values are whole arrays, so a change of layout changes nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import BoundsError
from ..execution.handlers import Flow, handler
from ..execution.held import either
from ..execution.partition import Partition
from ..ir.module import Op


@handler("tt.make_range", flow=Flow.MIX)
def make_range(partition: Partition, op: Op) -> Any:
    return np.arange(op.attrs["start"], op.attrs["end"], dtype=np.int32)


@handler("tt.splat", flow=Flow.MOVE)
def splat(partition: Partition, op: Op, x: Any) -> Any:
    if x.ndim:
        raise partition.unsupported("the simulator cannot make a tensor of a scalar that differs between threads")
    return np.broadcast_to(x, op.type.shape)


@handler("tt.broadcast", flow=Flow.MOVE)
def broadcast(partition: Partition, op: Op, x: Any) -> Any:
    return np.broadcast_to(x, op.type.shape)


@handler("tt.reshape", "tt.expand_dims", "tt.unsplat", flow=Flow.MOVE)
def reshape(partition: Partition, op: Op, x: Any) -> Any:
    return x.reshape(op.type.shape)[()]


@handler("ttg.convert_layout", "amdg.in_thread_transpose", flow=Flow.MOVE)
def convert_layout(partition: Partition, op: Op, x: Any) -> Any:
    return x


@handler("tt.trans", flow=Flow.MOVE)
def transpose(partition: Partition, op: Op, x: Any) -> Any:
    return x.transpose(op.attrs["order"])


@handler("tt.join", flow=Flow.MOVE)
def join(partition: Partition, op: Op, a: Any, b: Any) -> Any:
    return np.stack([a, b], -1)


@handler("tt.split", flow=Flow.MOVE)
def split(partition: Partition, op: Op, x: Any) -> Any:
    return x[..., 0][()], x[..., 1][()]


@handler("tt.cat", flow=Flow.MOVE)
def concatenate(partition: Partition, op: Op, a: Any, b: Any) -> Any:
    return np.concatenate([a, b])


def check_indices(partition: Partition, indices: Any, size: int) -> None:
    if (outside := indices[(indices < 0) | (indices >= size)]).size:
        raise BoundsError(
            f"index {outside[0]} is outside an axis of {size}" + partition.site().explain(f"{partition.op.name} is")
        )


def _spread_of_gather(op: Op, values: list[Any], tags: list[Any]) -> Any:
    return either(tags[1], np.take_along_axis(tags[0], values[1] % tags[0].shape[op.attrs["axis"]], op.attrs["axis"]))


@handler("tt.gather", flow=Flow.MIX, spread=_spread_of_gather)
def gather(partition: Partition, op: Op, source: Any, indices: Any) -> Any:
    # Kernels mask the result of a wild index afterwards, and within a warp it does no harm.
    return np.take_along_axis(source, indices % source.shape[op.attrs["axis"]], op.attrs["axis"])


def _spread_of_histogram(op: Op, values: list[Any], tags: list[Any]) -> Any:
    return either(tags[0] * values[1], tags[1]).max() if values[1:] else tags[0].max()


@handler("tt.histogram", flow=Flow.MIX, spread=_spread_of_histogram)
def histogram(partition: Partition, op: Op, x: Any, mask: Any = np.True_) -> Any:
    bins = op.type.size
    return np.bincount(x[mask & (x >= 0) & (x < bins)], minlength=bins).astype(op.type.dtype)


def _results(values: list[Any]) -> Any:
    return values if values[1:] else values[0]


def _combine(partition: Partition, op: Op, left: list[Any], right: list[Any]) -> list[Any]:
    return [np.broadcast_to(value, left[0].shape) for value in partition.evaluate(op.regions[0], left + right)]


@handler("tt.reduce", flow=Flow.MIX, spread=lambda op, values, tags: either(*tags).max(op.attrs["axis"]))
def reduce(partition: Partition, op: Op, *operands: Any) -> Any:
    values = [np.moveaxis(operand, op.attrs["axis"], 0) for operand in operands]
    while len(values[0]) > 1:
        values = _combine(partition, op, [value[0::2] for value in values], [value[1::2] for value in values])
    return _results([value[0] for value in values])


def _spread_of_scan(op: Op, values: list[Any], tags: list[Any]) -> Any:
    axis = op.attrs["axis"]
    flipped = axis if op.attrs["reverse"] else ()
    return np.flip(np.maximum.accumulate(np.flip(either(*tags), flipped), axis), flipped)


@handler("tt.scan", flow=Flow.MIX, spread=_spread_of_scan)
def scan(partition: Partition, op: Op, *operands: Any) -> Any:
    axis, direction = op.attrs["axis"], -1 if op.attrs["reverse"] else 1
    values = [np.moveaxis(operand, axis, 0)[::direction] for operand in operands]
    reach = 1
    while reach < len(values[0]):
        tails = _combine(partition, op, [value[:-reach] for value in values], [value[reach:] for value in values])
        values = [np.concatenate([value[:reach], tail]) for value, tail in zip(values, tails, strict=True)]
        reach *= 2
    return _results([np.moveaxis(value[::direction], 0, axis) for value in values])


@handler("tt.map_elementwise", flow=Flow.ELEMENTWISE)
def map_elementwise(partition: Partition, op: Op, *operands: Any) -> Any:
    pack = op.attrs["pack"]
    if pack == 1:
        return _results(
            [np.broadcast_to(value, op.type.shape) for value in partition.evaluate(op.regions[0], operands)]
        )
    groups = partition.program.distributions[op.type].by_thread().reshape(-1, pack).T
    parts = partition.evaluate(op.regions[0], [part for operand in operands for part in operand.ravel()[groups]])
    results = [np.empty(op.type.size, type_.dtype) for type_ in op.types]
    for at, part in enumerate(parts):
        results[at // pack][groups[at % pack]] = part
    return _results([result.reshape(op.type.shape) for result in results])
