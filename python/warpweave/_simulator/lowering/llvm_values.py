"""Evaluates the LLVM dialect's address arithmetic for every thread at once, where it depends on the thread alone."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir.syntax import DTYPES, Array, bracketed, parse_type, split


class DataDependent(Exception):
    """The value depends on more than the thread's index."""


@dataclass(eq=False)
class Instruction:
    name: str
    operands: list[Instruction | None]
    text: str
    guard: Instruction | None  # the conditional branch whose true side this is

    @property
    def location(self) -> str:
        return self.text[self.text.rfind("loc(") + 4 : -1]

    def attribute(self, name: str) -> str:
        found = re.search(rf"\b{name} = (\w+<[^>]*>|[^\s,}}]+)", self.text)
        return found[1] if found else ""

    def integer(self, name: str) -> int:
        text = self.attribute(name)
        return int({"true": "1", "false": "0"}.get(text, text))

    def signature(self) -> tuple[list[str], str]:
        operands, rest = bracketed(self.text[self.text.rindex(" : (") + 3 :])
        return split(operands), rest.removeprefix("-> ").partition(" loc(")[0]


def _same(value: Any) -> Any:
    return value


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "llvm.add": operator.add,
    "llvm.sub": operator.sub,
    "llvm.mul": operator.mul,
    "llvm.and": operator.and_,
    "llvm.or": operator.or_,
    "llvm.xor": operator.xor,
    "llvm.shl": operator.lshift,
    "llvm.select": np.where,
    **dict.fromkeys(("llvm.lshr", "llvm.ashr"), operator.rshift),
    **dict.fromkeys(("llvm.udiv", "llvm.sdiv"), operator.floordiv),
    **dict.fromkeys(("llvm.urem", "llvm.srem"), operator.mod),
    **dict.fromkeys(("llvm.zext", "llvm.sext", "llvm.trunc", "llvm.bitcast", "llvm.addrspacecast"), _same),
    **dict.fromkeys(("llvm.ptrtoint", "llvm.inttoptr", "rocdl.readfirstlane"), _same),
}
_ORDER = (operator.lt, operator.le, operator.gt, operator.ge)
_COMPARISONS = (operator.eq, operator.ne, *_ORDER, *_ORDER)
_ZERO = {"llvm.mlir.addressof", "nvg.cluster_id"}


class ThreadValues:
    def __init__(self, warps: range, lanes: int) -> None:
        self.warps, self.lanes = len(warps), lanes
        self._threads = np.arange(warps.start * lanes, warps.stop * lanes).reshape(-1, lanes)
        self._known: dict[Instruction | None, Any] = {}

    def by_warp(self, instruction: Instruction | None) -> Array:
        """The value in each lane of each warp."""
        return np.broadcast_to(self._value(instruction), self._threads.shape)

    def _value(self, instruction: Instruction | None) -> Any:
        if instruction is None:
            raise DataDependent
        if instruction not in self._known:
            self._known[instruction] = self._compute(instruction)
        return self._known[instruction]

    def _compute(self, instruction: Instruction) -> Any:
        name = instruction.name
        if name in _ARITHMETIC:
            return _ARITHMETIC[name](*map(self._value, instruction.operands))
        if name == "llvm.mlir.constant":
            return instruction.integer("value")
        if name == "llvm.icmp":
            return _COMPARISONS[instruction.integer("predicate")](*map(self._value, instruction.operands)) * 1
        if name == "llvm.getelementptr":
            return self._element_address(instruction)
        if name in ("nvvm.read.ptx.sreg.tid.x", "rocdl.workitem.id.x"):
            return self._threads
        if name in ("nvg.warp_id", "ttg.warp_id"):
            return np.arange(self.warps)[:, None]
        if name == "llvm.call_intrinsic" and "readfirstlane" in instruction.text:
            return self._value(instruction.operands[0])
        if name == "nvvm.mapa":  # One CTA stands for all of a program's.
            return self._value(instruction.operands[0])
        if name in _ZERO:
            return 0
        raise DataDependent

    def _element_address(self, instruction: Instruction) -> Any:
        base, *indices = map(self._value, instruction.operands)
        index = indices[0] if indices else int(instruction.attribute("rawConstantIndices")[len("array<i32:") : -1])
        type_ = parse_type(instruction.attribute("elem_type"))
        return base + index * type_.size * (DTYPES[type_.element].itemsize if type_.element in DTYPES else 8)
