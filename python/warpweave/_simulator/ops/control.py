"""Branches, calls, warp specialisation, and the ids of programs and threads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import SimulationError
from ..held import used
from ..ir import Op
from ..meanings import Flow, meaning
from ..races import Kind, Proxy
from ..syntax import Type
from ..warps import Warp

if TYPE_CHECKING:
    from ..team import Running, Team

_SWITCH_BARRIER = 1  # joins all warps on the way into and out of a `ttg.warp_specialize`; partition n then has n + 2


@meaning("tt.return", "ttg.warp_yield", "ttg.warp_return", flow=Flow.FORWARD)
@meaning("tt.reduce.return", "tt.scan.return", "tt.map_elementwise.return", flow=Flow.FORWARD)
def leave(team: Team, op: Op, *values: Any) -> Any:
    return values


@meaning("cf.br", flow=Flow.FORWARD)
def branch(team: Team, op: Op, *values: Any) -> Any:
    return op.successors[0], values


@meaning("cf.cond_br", flow=Flow.FORWARD)
def branch_if(team: Team, op: Op, *values: Any) -> Any:
    side = 0 if team.uniform(used(team, values[0])) else 1
    return op.successors[side], op.segments(values)[1 + side]


@meaning("tt.call", flow=Flow.NESTED)
def call(team: Team, op: Op, *arguments: Any) -> Any:
    offset = op.attrs.get("allocation.offset", 0)
    team.frame += offset
    results = yield from team.run(team.program.functions[op.attrs["callee"][1:].strip('"')].regions[0], arguments)
    team.frame -= offset
    return results[0] if len(results) == 1 else results


def partition_warps(op: Op) -> list[range]:
    """The warps of each partition of a `ttg.warp_specialize`."""
    starts, counts = op.attrs["warpGroupStartIds"], op.attrs["partitionNumWarps"]
    return [range(start, start + count) for start, count in zip(starts, counts, strict=True)]


def _capture_bytes(type_: Type) -> int:
    if type_.kind == "memdesc" and not type_.encoding.startswith("#ttng.tensor_memory"):
        return 8 + 4 * len(type_.shape)
    return type_.dtype.itemsize if type_.kind == "scalar" else 8


@meaning("ttg.warp_specialize", flow=Flow.NESTED)
def warp_specialize(team: Team, op: Op, *captures: Any) -> Any:
    """The captures pass through shared memory, between two barriers of all the warps. A third ends the op."""
    partitions = op.regions[1][0].ops[0]
    if partitions.operands:  # from Triton 3.7, the inner op has them
        captures = tuple(team.values[operand] for operand in partitions.operands)
    size = sum(map(_capture_bytes, op.operand_types + partitions.operand_types))
    scratch = team.program.footprints.of((1 << size) - 1 << team.frame + op.attrs.get("allocation.offset", 0))
    everyone = len(team.warps) + sum(op.attrs["partitionNumWarps"])

    def meet(member: Team) -> None:
        member.wait_for_lds(member.lds_issued)
        member.sync(_SWITCH_BARRIER, everyone)

    def run(member: Team, region: Any, arguments: Any) -> Running:
        member.op = op
        if member is team:
            member.touch(op, Kind("writes the captures", True, Proxy.CAPTURES), [scratch] * len(member.warps))
        meet(member)
        if member is not team:
            member.touch(op, Kind("reads the captures", False, Proxy.CAPTURES), [scratch] * len(member.warps))
        meet(member)
        yield
        results = yield from member.run(region, arguments)
        member.op = op
        meet(member)
        yield
        return results

    for at, (warps, region) in enumerate(zip(partition_warps(op), partitions.regions, strict=True)):
        worker = team.split_off(warps, barrier=_SWITCH_BARRIER + 1 + at)
        team.cta.start(worker, run(worker, region, captures))
    results = yield from run(team, op.regions[0], ())
    return results[0] if len(results) == 1 else results


@meaning("builtin.unrealized_conversion_cast", flow=Flow.FORWARD)
def cast(team: Team, op: Op, *values: Any) -> Any:
    if op.type.kind == "memdesc" and isinstance(values[0], (np.ndarray, np.generic)):  # an address in tensor memory
        return team.program.view(op, op.type, team.uniform(values[0]))
    return values if len(op.results) > 1 else values[0]


@meaning("tt.get_program_id", flow=Flow.MIX)
def program_id(team: Team, op: Op) -> Any:
    return np.int32(team.cta.ids[op.attrs["axis"]])


@meaning("tt.get_num_programs", flow=Flow.MIX)
def num_programs(team: Team, op: Op) -> Any:
    return np.int32(team.cta.launch.grid[op.attrs["axis"]])


@meaning("nvvm.read.ptx.sreg.tid.x", "rocdl.workitem.id.x", "gpu.thread_id", flow=Flow.MIX)
def thread_id(team: Team, op: Op) -> Any:
    return team.threads.astype(op.type.dtype)


@meaning("ttg.warp_id", "nvg.warp_id", flow=Flow.MIX)
def warp_id(team: Team, op: Op) -> Any:
    return team.threads // team.program.lanes - team.warps[0].id


@meaning("gpu.barrier", "ttg.barrier", "ttg.local_barrier", "nvvm.barrier0", "rocdl.barrier", "rocdl.s.barrier")
@meaning("amdg.memory_counter_wait", "amdg.async_wait", "rocdl.s.waitcnt")
def as_lowered(team: Team, op: Op, *tokens: Any) -> None:
    """These do what their lowering does, which `steps` has read."""


@meaning("nvvm.bar.warp.sync")
def join_lanes(team: Team, op: Op, members: Any) -> None:
    team.emit(Warp.join_lanes)


@meaning("llvm.intr.assume", "tt.grid_dependency_wait", "tt.grid_dependency_launch_dependents", flow=Flow.FORWARD)
@meaning("rocdl.sched.barrier", "rocdl.sched.group.barrier", "rocdl.iglp.opt", "rocdl.s.setprio", flow=Flow.FORWARD)
@meaning("amdg.instruction_sched_hint", "ttg.local_dealloc", flow=Flow.FORWARD)
def hint(team: Team, op: Op, *operands: Any) -> None:
    """These change no value, and order no warp against another."""


@meaning("tt.assert")
def assert_(team: Team, op: Op, condition: Any) -> None:
    if not condition.all():
        raise SimulationError(f"assertion failed: {op.attrs['message']}" + team.site().explain("it is"))


@meaning("tt.print")
def print_(team: Team, op: Op, *values: Any) -> None:
    print(f"pid {team.cta.ids}{op.attrs['prefix']}".rstrip(), *values)
