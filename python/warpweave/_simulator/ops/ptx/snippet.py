"""Inline PTX, taken at its word: a few instructions, interpreted for all of a partition's threads at once."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...execution.handlers import Flow, handler
from ...execution.held import spoil
from ...ir.module import Op
from ...memory.shared_memory import View
from ...numerics import truncate_to_tf32, unsigned
from ...sync.warps import Warp
from .. import mbarriers
from . import addresses, bulk, packed, stealing, tcgen05_ptx

if TYPE_CHECKING:
    from ...execution.partition import Partition

_STATEMENT = re.compile(r"(?:@(!?\S+)\s+)?(\S+)\s*(.*)", re.DOTALL)
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "mov": lambda x: x,
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c,
    "fma": lambda a, b, c: (a.astype(np.float64) * b + c).astype(a.dtype),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "cos": np.cos,
    "neg": operator.neg,
    "abs": np.abs,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": np.minimum,
    "max": np.maximum,
    "selp": lambda a, b, predicate: np.where(predicate, a, b),
    "tanh": np.tanh,
    "ex2": np.exp2,
    "lg2": np.log2,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
}
# Those that would need their operands' bits read as another type are left out.
_TYPES = {"pred": "b", "b32": "ibf", "s32": "i", "u32": "i", "b64": "if", "s64": "i", "u64": "i", "f32": "f"}


class Snippet:
    def __init__(self, partition: Partition, op: Op, operands: tuple[Any, ...]) -> None:
        self.partition = partition
        self.registers: dict[str, Any] = {f"${len(op.results) + at}": value for at, value in enumerate(operands)}
        if all(type_.kind != "tensor" for type_ in op.types):
            threads = partition.threads
            self.registers |= {"%tid.x": threads, "%laneid": threads % 32, "%warpid": threads // 32}
            # Few SMs, so that even a small grid makes a persistent kernel's programs take several tiles each.
            processors = np.int32(1 + (partition.cta.launch.seed + 1) % 3)
            self.registers |= {"%nsmid": processors, "%smid": partition.cta.ids[0] % processors}
            self.registers |= {
                "%tid.y": np.int32(0),
                "%tid.z": np.int32(0),
                "%clock64": np.int64(partition.warps[0].time),
            }
        self.registers |= {
            "%cluster_ctarank": np.int32(partition.cta.rank),
            "%cluster_nctarank": np.int32(partition.cta.cluster.size),
        }
        self.guard: Any = np.True_
        self.statement = ""

    def unknown(self) -> Exception:
        return self.partition.fault(f"the simulator does not know the inline assembly `{self.statement}`")

    def issuer(self) -> Warp | None:
        """The warp of the one thread that runs the statement, if any does."""
        if self.partition.by_warp(self.guard).sum() > 1:
            raise self.partition.fault(f"the simulator knows `{self.statement}` only where one thread runs it")
        return next(iter(self.partition.warps_where(self.guard)), None)

    def read(self, name: str) -> Any:
        name = name.strip("[] ")
        if "+" in name:
            return sum(map(self.read, name.split("+")))
        if name.startswith("!"):
            return ~self.read(name[1:])
        if re.fullmatch(r"-?(0x[0-9a-fA-F]+|0|[1-9]\d*)", name):
            number = int(name, 0)
            return np.uint64(number % 2**64).astype(np.int32 if -(2**31) <= number < 2**32 else np.int64)
        if name not in self.registers:
            raise self.unknown()
        return self.registers[name]

    def write(self, name: str, value: Any) -> None:
        self.registers[name] = value if self.guard.all() else np.where(self.guard, value, self.registers.get(name, 0))

    def run(self, text: str) -> None:
        for statement in re.sub(r"//.*", "", text).split(";"):
            self.statement = statement.lstrip("{} \t\n").rstrip()
            parts = _STATEMENT.fullmatch(re.sub("[{}]", "", self.statement))
            if not parts or parts[2] == ".reg":
                continue
            self.guard = self.read(parts[1]) if parts[1] else np.True_
            opcode, *modifiers = parts[2].split(".")
            instruction = _INSTRUCTIONS.get(opcode, _arithmetic)
            instruction(self, opcode, modifiers, *filter(None, map(str.strip, parts[3].split(","))))


def _arithmetic(snippet: Snippet, opcode: str, modifiers: list[str], target: str = "", *sources: str) -> None:
    if (opcode, modifiers) == ("mov", ["b128"]) and len(sources) == 2:
        snippet.registers[target] = np.array([*map(snippet.read, sources)], np.int64)
        return
    if opcode == "mov" and sources[1:]:
        packed.move(snippet, modifiers, target, *sources)
        return
    if opcode in ("add", "sub", "mul", "fma") and modifiers in (["f32x2"], ["rn", "f32x2"]):
        snippet.write(target, packed.on_halves(_ARITHMETIC[opcode], [snippet.read(source) for source in sources]))
        return
    if opcode not in _ARITHMETIC or not modifiers or modifiers[-1] not in _TYPES or {"sat", "hi"} & set(modifiers):
        raise snippet.unknown()
    values = [snippet.read(source) for source in sources]
    if values[0].dtype.kind not in _TYPES[modifiers[-1]] or (
        values[0].dtype.kind == "f" and modifiers[-1][0] == "b" and opcode != "mov"
    ):
        raise snippet.unknown()
    if "wide" in modifiers:
        values[:2] = [(unsigned(value) if modifiers[-1][0] == "u" else value).astype(np.int64) for value in values[:2]]
    if modifiers[-1][0] in "ub" and opcode in ("shr", "min", "max"):
        values = [value.view(f"u{value.itemsize}") for value in values]
        snippet.write(target, _ARITHMETIC[opcode](*values).view(f"i{values[0].itemsize}"))
    else:
        snippet.write(target, _ARITHMETIC[opcode](*values))


def _widen(snippet: Snippet, opcode: str, modifiers: list[str], target: str, source: str) -> None:
    value = snippet.read(source)
    if modifiers not in (["s64", "s32"], ["u64", "u32"]) or value.dtype != np.int32:
        raise snippet.unknown()
    snippet.write(target, (unsigned(value) if modifiers[1] == "u32" else value).astype(np.int64))


def _compare(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *sources: str) -> None:
    if modifiers[0] not in ("eq", "ne", "lt", "le", "gt", "ge") or len(sources) != 2:
        raise snippet.unknown()
    values = [snippet.read(source) for source in sources]
    if modifiers[-1][0] == "u":
        values = [value.view(f"u{value.itemsize}") for value in values]
    snippet.write(target, getattr(operator, modifiers[0])(*values))


def _convert(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *sources: str) -> None:
    """Of single floats, only what Triton itself spells out, for `input_precision="tf32x3"`: to nearest, ties away."""
    if sources[1:]:
        packed.narrow(snippet, modifiers, target, *sources)
        return
    if modifiers != ["rna", "tf32", "f32"]:
        _widen(snippet, opcode, modifiers, target, *sources)
        return
    value = snippet.read(sources[0])
    snippet.write(target, np.where(np.isfinite(value), truncate_to_tf32(value.view(np.int32) + 0x1000), value))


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


def _atomic(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *sources: str) -> None:
    if modifiers[-3:] not in (["global", "cas", "b128"], ["global", "add", "u32"]):
        raise snippet.unknown()
    if not snippet.issuer():
        return
    memory, site, (address, *operands) = (
        snippet.partition.cta.memory,
        snippet.partition.site(),
        map(snippet.read, sources),
    )
    if "cas" in modifiers:
        words = address + np.array([0, 8])
        snippet.registers[target] = old = memory.load(site, words, np.dtype(np.int64))
        memory.store(site, words, operands[1], np.bool_((old == operands[0]).all()))
    else:
        snippet.write(target, old := memory.load(site, address, np.dtype(np.int32)))
        memory.store(site, address, old + operands[0])


def _reduce_lanes(snippet: Snippet, opcode: str, modifiers: list[str], target: str, source: str, lanes: str) -> None:
    if modifiers != ["sync", "max", "s32"] or snippet.read(lanes) != -1:
        raise snippet.unknown()
    largest = snippet.partition.by_warp(snippet.read(source)).max(axis=1)
    snippet.write(target, largest.repeat(32) if np.ptp(largest) else largest[0])


def _map_to_peer(snippet: Snippet, opcode: str, modifiers: list[str], target: str, address: str, rank: str) -> None:
    snippet.write(target, addresses.in_peer(snippet.read(address), snippet.read(rank)))


def _create_policy(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *fractions: str) -> None:
    snippet.write(target, np.int64(0))


def _fence(snippet: Snippet, opcode: str, modifiers: list[str]) -> None:
    if modifiers[:2] == ["proxy", "async"] and "global" not in modifiers:
        snippet.partition.emit(Warp.fence, snippet.partition.warps_where(snippet.guard))


def _nothing(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    pass


_INSTRUCTIONS: dict[str, Callable[..., None]] = {
    "setp": _compare,
    "cvt": _convert,
    "elect": _elect,
    "bar": _barrier,
    "barrier": _barrier,
    "mbarrier": _mbarrier,
    "fence": _fence,
    "atom": _atomic,
    "redux": _reduce_lanes,
    "mapa": _map_to_peer,
    "createpolicy": _create_policy,
    "cp": bulk.copy,
    "st": bulk.store,
    "ld": stealing.load,
    "clusterlaunchcontrol": stealing.control,
    "tcgen05": tcgen05_ptx.instruction,
    **dict.fromkeys(("membar", "griddepcontrol", "nanosleep", "setmaxnreg", "prefetch"), _nothing),
}


@handler("llvm.inline_asm", "ttg.inline_asm")
@handler("tt.elementwise_inline_asm", flow=Flow.ELEMENTWISE)
def inline_asm(partition: Partition, op: Op, *operands: Any) -> Any:
    snippet = Snippet(partition, op, operands)
    snippet.statement = op.attrs["asm_string"].strip()
    # `ttg.inline_asm` numbers each register of a tensor.
    is_packed = op.name == "ttg.inline_asm" and any(t.kind == "tensor" for t in (*op.operand_types, *op.types))
    if op.types and op.type.kind == "tensor" and "shared::cluster" in snippet.statement:
        bulk.spread_over_threads(snippet, op.attrs["packed_element"], operands)
    elif partition.program.is_amd and not snippet.statement and len(op.types) == 1:  # a fence for LLVM's scheduler
        return spoil(np.zeros(op.type.shape, op.type.dtype), np.True_, "empty inline assembly gives no value")
    elif partition.program.is_amd or is_packed:
        raise snippet.unknown()
    elif op.attrs.get("packed_element", 1) != 1:
        return _run_in_groups(snippet, op, operands)
    # A `void` result takes no operand number.
    if op.types and op.type.text == "!llvm.void":
        snippet.registers |= {f"${at}": value for at, value in enumerate(operands)}
    snippet.run(op.attrs["asm_string"])
    results = [_output(snippet.registers.get(f"${at}"), type_) for at, type_ in enumerate(op.types)]
    return results[0] if len(results) == 1 else results


def _run_in_groups(snippet: Snippet, op: Op, operands: tuple[Any, ...]) -> Any:
    """Which elements share a group depends on the layout, so the snippet must give the same for another grouping."""

    def run(registers: list[Any], outputs: int) -> list[Any]:
        snippet.registers = {f"${at}": register for at, register in enumerate(registers, outputs)}
        snippet.run(op.attrs["asm_string"])
        return [snippet.read(f"${at}") for at in range(outputs)]

    if not operands or np.size(operands[0]) % op.attrs["packed_element"]:
        raise snippet.unknown()
    results, others = (packed.in_groups(run, op, operands, roll) for roll in (0, 1))
    if any(result.tobytes() != other.tobytes() for result, other in zip(results, others, strict=True)):
        raise snippet.partition.fault("the simulator does not know inline assembly that mixes the elements of a pack")
    return results[0] if len(results) == 1 else results


def _output(value: Any, type_: Any) -> Any:
    if type_.kind == "other" or isinstance(value, View):
        return value
    if value is None:  # Triton demands a result even of a snippet that has none
        value = np.zeros((), type_.dtype)[()]
    value = value.view(type_.dtype) if value.itemsize == type_.dtype.itemsize else value.astype(type_.dtype)
    return np.broadcast_to(value, type_.shape) if type_.shape else value


@handler("llvm.extractvalue", flow=Flow.FORWARD)
def base_address(partition: Partition, op: Op, struct: Any) -> Any:
    """A memdesc lowers to a struct of its base and its origin. The view goes on standing for that address."""
    if not isinstance(struct, View):
        raise partition.fault("the simulator knows llvm.extractvalue only for the fields of a shared buffer")
    if field := op.attrs["position"][0]:
        return np.int32(struct.origin[field - 1])
    return partition.program.view(struct.buffer, struct.type, struct.base, fault=struct.fault)


@handler("nvvm.elect.sync", flow=Flow.MIX)
def elect(partition: Partition, op: Op) -> Any:
    return partition.threads % 32 == 0
