"""Branches, calls, warp specialisation, and the ids of programs and threads."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import SimulationError, UndefinedValueError
from ..execution.handlers import Flow, handler
from ..execution.held import used
from ..execution.partition import Partition, Running
from ..ir.module import Op, partition_warps
from ..ir.syntax import Type
from ..memory.undefined import unwrap
from ..sync.races import Kind, Proxy
from ..sync.warps import Warp

_SWITCH_BARRIER = 1  # joins all warps on the way into and out of a `ttg.warp_specialize`; partition n then has n + 2


@handler("tt.return", "ttg.warp_yield", "ttg.warp_return", flow=Flow.FORWARD)
@handler("tt.reduce.return", "tt.scan.return", "tt.map_elementwise.return", flow=Flow.FORWARD)
def leave(partition: Partition, op: Op, *values: Any) -> Any:
    return values


@handler("cf.br", flow=Flow.FORWARD)
def branch(partition: Partition, op: Op, *values: Any) -> Any:
    return op.successors[0], values


@handler("cf.cond_br", flow=Flow.FORWARD)
def branch_if(partition: Partition, op: Op, *values: Any) -> Any:
    side = 0 if partition.uniform(used(partition, values[0])) else 1
    return op.successors[side], op.segments(values)[1 + side]


@handler("tt.call", flow=Flow.NESTED)
def call(partition: Partition, op: Op, *arguments: Any) -> Any:
    offset = op.attrs.get("allocation.offset", 0)
    partition.frame += offset
    results = yield from partition.run(
        partition.program.functions[op.attrs["callee"][1:].strip('"')].regions[0], arguments
    )
    partition.frame -= offset
    return results[0] if len(results) == 1 else results


def _capture_bytes(type_: Type) -> int:
    if type_.kind == "memdesc" and not type_.encoding.startswith("#ttng.tensor_memory"):
        return 8 + 4 * len(type_.shape)
    return type_.dtype.itemsize if type_.kind == "scalar" else 8


@handler("ttg.warp_specialize", flow=Flow.NESTED)
def warp_specialize(partition: Partition, op: Op, *captures: Any) -> Any:
    """The captures pass through shared memory, between two barriers of all the warps. A third ends the op."""
    partitions = op.regions[1][0].ops[0]
    if partitions.operands:  # from Triton 3.7, the inner op has them
        captures = tuple(partition.values[operand] for operand in partitions.operands)
    size = sum(map(_capture_bytes, op.operand_types + partitions.operand_types))
    scratch = partition.program.footprints.of((1 << size) - 1 << partition.frame + op.attrs.get("allocation.offset", 0))
    everyone = len(partition.warps) + sum(op.attrs["partitionNumWarps"])

    def meet(member: Partition) -> None:
        member.wait_for_lds(member.lds_issued)
        member.sync(_SWITCH_BARRIER, everyone)

    def run(member: Partition, region: Any, arguments: Any) -> Running:
        member.op = op
        if member is partition:
            member.touch(op, Kind("writes the captures", True, Proxy.CAPTURES), [scratch] * len(member.warps))
        meet(member)
        if member is not partition:
            member.touch(op, Kind("reads the captures", False, Proxy.CAPTURES), [scratch] * len(member.warps))
        meet(member)
        yield
        results = yield from member.run(region, arguments)
        member.op = op
        meet(member)
        yield
        return results

    for at, (warps, region) in enumerate(zip(partition_warps(op), partitions.regions, strict=True)):
        worker = partition.split_off(warps, barrier=_SWITCH_BARRIER + 1 + at)
        partition.cta.start(worker, run(worker, region, captures))
    results = yield from run(partition, op.regions[0], ())
    return results[0] if len(results) == 1 else results


@handler("builtin.unrealized_conversion_cast", flow=Flow.FORWARD)
def cast(partition: Partition, op: Op, *values: Any) -> Any:
    if op.type.kind == "memdesc" and isinstance(values[0], (np.ndarray, np.generic)):  # an address in tensor memory
        return partition.program.view(op, op.type, partition.uniform(values[0]))
    return values if len(op.results) > 1 else values[0]


@handler("tt.get_program_id", flow=Flow.MIX)
def program_id(partition: Partition, op: Op) -> Any:
    return np.int32(partition.cta.ids[op.attrs["axis"]])


@handler("tt.get_num_programs", flow=Flow.MIX)
def num_programs(partition: Partition, op: Op) -> Any:
    return np.int32(partition.cta.launch.grid[op.attrs["axis"]])


@handler("nvvm.read.ptx.sreg.tid.x", "rocdl.workitem.id.x", "gpu.thread_id", flow=Flow.MIX)
def thread_id(partition: Partition, op: Op) -> Any:
    return partition.threads.astype(op.type.dtype)


@handler("ttg.warp_id", "nvg.warp_id", flow=Flow.MIX)
def warp_id(partition: Partition, op: Op) -> Any:
    return partition.threads // partition.program.lanes - partition.warps[0].id


@handler("gpu.barrier", "ttg.barrier", "ttg.local_barrier", "nvvm.barrier0", "rocdl.barrier", "rocdl.s.barrier")
@handler("amdg.memory_counter_wait", "amdg.async_wait", "rocdl.s.waitcnt")
def as_lowered(partition: Partition, op: Op, *tokens: Any) -> None:
    """These do what their lowering does, which `steps` has read."""


@handler("nvvm.bar.warp.sync")
def join_lanes(partition: Partition, op: Op, members: Any) -> None:
    partition.emit(Warp.join_lanes)


@handler("llvm.intr.assume", flow=Flow.CARRY)
def assume(partition: Partition, op: Op, condition: Any) -> None:
    holds, tags = unwrap(condition)
    if not (holds | (tags != 0)).all() and not op.is_intended:
        raise UndefinedValueError("tl.assume is given a false condition" + partition.site().explain("it is"))


@handler("ttng.cluster_arrive", "ttng.cluster_wait", "ttng.cluster_barrier")
def cluster_barrier(partition: Partition, op: Op) -> None:
    """Of a program with `num_ctas`. Its lowering has the wait, which also joins the warps of each CTA."""


@handler("tt.grid_dependency_wait", "tt.grid_dependency_launch_dependents", flow=Flow.FORWARD)
@handler("rocdl.sched.barrier", "rocdl.sched.group.barrier", "rocdl.iglp.opt", "rocdl.s.setprio", flow=Flow.FORWARD)
@handler("amdg.instruction_sched_hint", "ttg.local_dealloc", flow=Flow.FORWARD)
def hint(partition: Partition, op: Op, *operands: Any) -> None:
    """These change no value, and order no warp against another."""


@handler("tt.assert")
def assert_(partition: Partition, op: Op, condition: Any) -> None:
    if not condition.all():
        raise SimulationError(f"assertion failed: {op.attrs['message']}" + partition.site().explain("it is"))


@handler("tt.print", flow=Flow.CARRY)
def print_(partition: Partition, op: Op, *values: Any) -> None:
    print(f"pid {partition.cta.ids}{op.attrs['prefix']}".rstrip(), *(unwrap(value)[0] for value in values))
