"""Ops that make, rearrange or fold tensors. Values are whole arrays, so a change of layout changes nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import BoundsError
from ..ir import Op
from ..meanings import Flow, meaning

if TYPE_CHECKING:
    from ..team import Team


@meaning("tt.make_range", flow=Flow.MIX)
def make_range(team: Team, op: Op) -> Any:
    return np.arange(op.attrs["start"], op.attrs["end"], dtype=np.int32)


@meaning("tt.splat", flow=Flow.MOVE)
def splat(team: Team, op: Op, x: Any) -> Any:
    if x.ndim:
        raise team.fault("the simulator cannot make a tensor of a scalar that differs between threads")
    return np.broadcast_to(x, op.type.shape)


@meaning("tt.broadcast", flow=Flow.MOVE)
def broadcast(team: Team, op: Op, x: Any) -> Any:
    return np.broadcast_to(x, op.type.shape)


@meaning("tt.reshape", "tt.expand_dims", "tt.unsplat", flow=Flow.MOVE)
def reshape(team: Team, op: Op, x: Any) -> Any:
    return x.reshape(op.type.shape)[()]


@meaning("ttg.convert_layout", "amdg.in_thread_transpose", flow=Flow.MOVE)
def convert_layout(team: Team, op: Op, x: Any) -> Any:
    return x


@meaning("tt.trans", flow=Flow.MOVE)
def transpose(team: Team, op: Op, x: Any) -> Any:
    return x.transpose(op.attrs["order"])


@meaning("tt.join", flow=Flow.MOVE)
def join(team: Team, op: Op, a: Any, b: Any) -> Any:
    return np.stack([a, b], -1)


@meaning("tt.split", flow=Flow.MOVE)
def split(team: Team, op: Op, x: Any) -> Any:
    return x[..., 0][()], x[..., 1][()]


@meaning("tt.cat", flow=Flow.MOVE)
def concatenate(team: Team, op: Op, a: Any, b: Any) -> Any:
    return np.concatenate([a, b])


def check_indices(team: Team, indices: Any, size: int) -> None:
    if (outside := indices[(indices < 0) | (indices >= size)]).size:
        raise BoundsError(
            f"index {outside[0]} is outside an axis of {size}" + team.site().explain(f"{team.op.name} is")
        )


@meaning("tt.gather", flow=Flow.MIX)
def gather(team: Team, op: Op, source: Any, indices: Any) -> Any:
    # Kernels mask the result of a wild index afterwards, and within a warp it does no harm.
    return np.take_along_axis(source, indices % source.shape[op.attrs["axis"]], op.attrs["axis"])


@meaning("tt.histogram", flow=Flow.MIX)
def histogram(team: Team, op: Op, x: Any, mask: Any = np.True_) -> Any:
    bins = op.type.size
    return np.bincount(x[mask & (x >= 0) & (x < bins)], minlength=bins).astype(op.type.dtype)


def _results(values: list[Any]) -> Any:
    return values if values[1:] else values[0]


def _combine(team: Team, op: Op, left: list[Any], right: list[Any]) -> list[Any]:
    return [np.broadcast_to(value, left[0].shape) for value in team.evaluate(op.regions[0], left + right)]


@meaning("tt.reduce", flow=Flow.MIX)
def reduce(team: Team, op: Op, *operands: Any) -> Any:
    values = [np.moveaxis(operand, op.attrs["axis"], 0) for operand in operands]
    while len(values[0]) > 1:
        values = _combine(team, op, [value[0::2] for value in values], [value[1::2] for value in values])
    return _results([value[0] for value in values])


@meaning("tt.scan", flow=Flow.MIX)
def scan(team: Team, op: Op, *operands: Any) -> Any:
    axis, direction = op.attrs["axis"], -1 if op.attrs["reverse"] else 1
    values = [np.moveaxis(operand, axis, 0)[::direction] for operand in operands]
    reach = 1
    while reach < len(values[0]):
        tails = _combine(team, op, [value[:-reach] for value in values], [value[reach:] for value in values])
        values = [np.concatenate([value[:reach], tail]) for value, tail in zip(values, tails, strict=True)]
        reach *= 2
    return _results([np.moveaxis(value[::direction], 0, axis) for value in values])


@meaning("tt.map_elementwise", flow=Flow.ELEMENTWISE)
def map_elementwise(team: Team, op: Op, *operands: Any) -> Any:
    if op.attrs["pack"] != 1:
        raise team.fault("the simulator does not know tt.map_elementwise with pack > 1")
    return _results([np.broadcast_to(value, op.type.shape) for value in team.evaluate(op.regions[0], operands)])
