"""Inline PTX, taken at its word: interpreted for all of a partition's threads at once."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import SimulationError
from ...execution.handlers import Flow, handler
from ...execution.partition import Partition
from ...ir.module import Op
from ...memory.shared_memory import View
from ...memory.undefined import spoil
from ...sync.warps import Warp
from .. import mbarriers
from . import addresses, bulk, global_space, packed, scalar, stealing, tcgen05_ptx
from .snippet import Snippet, typed

_STATEMENT = re.compile(r"(?:@(!?\S+)\s+)?(\S+)\s*(.*)", re.DOTALL)


def _run(snippet: Snippet, text: str) -> None:
    for statement in re.sub(r"//.*|/\*(?s:.*?)\*/", "", text).split(";"):
        snippet.statement = statement.lstrip("{} \t\n").rstrip()
        parts = _STATEMENT.fullmatch(re.sub("[{}]", "", snippet.statement))
        if not parts or parts[2].startswith(".reg"):
            continue
        snippet.guard = snippet.read(parts[1]) if parts[1] else np.True_
        opcode, *modifiers = parts[2].split(".")
        instruction = _INSTRUCTIONS.get(opcode, scalar.compute)
        if opcode in _EFFECTS:
            snippet.require_defined()
        instruction(snippet, opcode, modifiers, *filter(None, map(str.strip, parts[3].split(","))))


def _elect(snippet: Snippet, opcode: str, modifiers: list[str], targets: str, members: str) -> None:
    snippet.write(targets.partition("|")[2].strip(), snippet.read("%laneid") == 0)


def _barrier(snippet: Snippet, opcode: str, modifiers: list[str], id_: str = "", threads: str = "") -> None:
    if "warp" in modifiers:
        snippet.partition.emit(Warp.join_lanes, snippet.partition.warps_where(snippet.guard))
        return
    partition, site, cluster = snippet.partition, snippet.partition.site(), snippet.partition.cta.cluster
    if modifiers[:2] == ["cluster", "arrive"]:
        partition.emit(
            lambda warp: cluster.arrive(warp, site, "relaxed" in modifiers), partition.warps_where(snippet.guard)
        )
        return
    if modifiers[:2] == ["cluster", "wait"]:
        partition.emit(
            lambda warp: cluster.wait(warp, site), partition.warps_where(snippet.guard), label="cluster barrier"
        )
        return
    if not {"sync", "arrive"} & set(modifiers):
        raise snippet.unknown()
    size = partition.uniform(snippet.read(threads)) // 32 if threads else partition.program.total_warps
    ids = partition.by_warp(snippet.read(id_))[:, 0]
    if not ((ids >= 0) & (ids < len(partition.cta.barriers))).all():
        raise partition.fault(f"a barrier's id must be from 0 to 15, not {ids.max() if ids.min() >= 0 else ids.min()}")

    def meet(warp: Warp) -> Any:
        barrier = partition.cta.barriers[ids[warp.rank]]
        if "sync" in modifiers:
            return barrier.sync(warp, site, size)
        barrier.arrive(warp, site, size)
        return None

    partition.emit(meet, partition.warps_where(snippet.guard), label="barrier")


def _mbarrier(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    if modifiers[0] != "arrive" or "noComplete" in modifiers:
        raise snippet.unknown()
    partition = snippet.partition
    number = partition.uniform(snippet.read(operands[2])) if operands[2:] else 1
    count, expect = (1, number) if "expect_tx" in modifiers else (number, 0)
    lanes = partition.by_warp(snippet.guard).sum(axis=1)
    for active in set(lanes.tolist()) - {0}:
        warps = [warp for warp in partition.warps if lanes[warp.rank] == active]
        place = addresses.locate(partition, snippet.read(operands[1]))
        mbarriers.arrive(partition, place.origin, warps, active * count, active * expect, active == 32, place.cta)


def _load(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    (stealing.load if "shared" in modifiers else global_space.load)(snippet, opcode, modifiers, *operands)


def _store(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    (bulk.store if "shared::cluster" in modifiers else global_space.store)(snippet, opcode, modifiers, *operands)


def _trap(snippet: Snippet, opcode: str, modifiers: list[str]) -> None:
    if snippet.guard.any():
        raise SimulationError("the kernel traps" + snippet.partition.site().explain("it does so"))


def _reduce_lanes(snippet: Snippet, opcode: str, modifiers: list[str], target: str, source: str, lanes: str) -> None:
    if modifiers != ["sync", "max", "s32"] or snippet.read(lanes) != -1:
        raise snippet.unknown()
    largest = snippet.partition.by_warp(snippet.read(source)).max(axis=1)
    snippet.write(target, largest.repeat(32) if np.ptp(largest) else largest[0])


def _map_to_peer(snippet: Snippet, opcode: str, modifiers: list[str], target: str, address: str, rank: str) -> None:
    snippet.write(target, addresses.in_peer(snippet.read(address), snippet.read(rank)))


def _create_policy(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *fractions: str) -> None:
    snippet.write(target, np.int64(0))


def _nothing(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    pass


_INSTRUCTIONS: dict[str, Callable[..., None]] = {
    "mov": scalar.move,
    "selp": scalar.select,
    "setp": scalar.compare,
    "cvt": scalar.convert,
    "cvta": scalar.move,
    "trap": _trap,
    "elect": _elect,
    "bar": _barrier,
    "barrier": _barrier,
    "mbarrier": _mbarrier,
    **dict.fromkeys(("fence", "membar"), global_space.fence),
    **dict.fromkeys(("atom", "red"), global_space.update),
    "redux": _reduce_lanes,
    "mapa": _map_to_peer,
    "createpolicy": _create_policy,
    "cp": bulk.copy,
    "st": _store,
    "ld": _load,
    "clusterlaunchcontrol": stealing.control,
    "tcgen05": tcgen05_ptx.instruction,
    **dict.fromkeys(("griddepcontrol", "nanosleep", "setmaxnreg", "prefetch"), _nothing),
}
_EFFECTS = ("bar", "barrier", "mbarrier", "cp", "tcgen05", "clusterlaunchcontrol", "trap")


@handler("llvm.inline_asm", "ttg.inline_asm", "tt.elementwise_inline_asm", flow=Flow.CARRY)
def inline_asm(partition: Partition, op: Op, *operands: Any) -> Any:
    snippet = Snippet(partition, op, operands)
    snippet.statement = text = op.attrs["asm_string"].strip()
    # `ttg.inline_asm` numbers each register of a tensor.
    is_packed = op.name == "ttg.inline_asm" and any(t.kind == "tensor" for t in (*op.operand_types, *op.types))
    if op.types and op.type.kind == "tensor" and "shared::cluster" in text:
        snippet.require_defined()
        bulk.spread_over_threads(snippet, op.attrs["packed_element"], tuple(snippet.operands))
    elif partition.program.is_amd and not text and len(op.types) == 1:  # a fence for LLVM's scheduler
        tag = partition.cta.origins.tag(partition.site(), "empty", lambda: "empty inline assembly gives no value")
        return spoil(np.zeros(op.type.shape, op.type.dtype), tag)
    elif partition.program.is_amd or is_packed:
        raise snippet.unknown()
    elif op.attrs.get("packed_element", 1) != 1:
        return _results(snippet, _run_in_groups(snippet, op))
    # A `void` result takes no operand number.
    if op.types and op.type.text == "!llvm.void":
        snippet.registers |= {f"${at}": value for at, value in enumerate(snippet.operands)}
    _run(snippet, text)
    return _results(snippet, [_output(snippet.registers.get(f"${at}"), type_) for at, type_ in enumerate(op.types)])


def _results(snippet: Snippet, values: list[Any]) -> Any:
    tags = snippet.tags
    values = [spoil(x, tags if np.shape(x) == tags.shape else tags.max()) if x is not None else x for x in values]
    return values[0] if len(values) == 1 else values


def _run_in_groups(snippet: Snippet, op: Op) -> list[Any]:
    def run(registers: list[Any], outputs: int) -> list[Any]:
        snippet.registers = {f"${at}": register for at, register in enumerate(registers, outputs)}
        _run(snippet, op.attrs["asm_string"])
        return [snippet.read(f"${at}") for at in range(outputs)]

    spread = snippet.partition.program.distributions.get(op.type)
    return packed.in_groups(run, op, snippet.operands, spread.by_thread() if spread else np.zeros((1, 1), int))


def _output(value: Any, type_: Any) -> Any:
    if type_.kind == "other" or isinstance(value, View):
        return value
    if value is None:  # Triton demands a result even of a snippet that has none
        value = np.zeros((), type_.dtype)[()]
    value = typed(value, type_.dtype)
    return np.broadcast_to(value, type_.shape) if type_.shape else value


@handler("llvm.extractvalue", flow=Flow.FORWARD)
def base_address(partition: Partition, op: Op, struct: Any) -> Any:
    """A memdesc lowers to a struct of its base and its origin. The view goes on standing for that address."""
    if not isinstance(struct, View):
        raise partition.unsupported("the simulator knows llvm.extractvalue only for the fields of a shared buffer")
    if field := op.attrs["position"][0]:
        return np.int32(struct.origin[field - 1])
    return partition.program.view(struct.buffer, struct.type, struct.base, fault=struct.fault)


@handler("nvvm.elect.sync", flow=Flow.MIX)
def elect(partition: Partition, op: Op) -> Any:
    return partition.threads % 32 == 0
