"""A module in MLIR's generic form, as its printer lays it out: one op, block label or region bracket to a line."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .locations import Location, parse_location
from .syntax import STRING, Type, bracketed, parse_dictionary, parse_type, split

_ALIAS = re.compile(r"([#!]\w+) = (.*)")
_ALIAS_USE = re.compile(rf"{STRING}|[#!]\w+(?![\w.<])")
_HEAD = re.compile(r'(?:(%.*?) = )?"([\w.]+)"')


@dataclass(eq=False)
class Op:
    name: str
    line: int  # of the module's text, from 1: the op's identity while it is lowered
    operands: list[int] = field(default_factory=list)  # values are numbered across the module
    results: list[int] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    operand_types: list[Type] = field(default_factory=list)
    types: list[Type] = field(default_factory=list)
    regions: list[list[Block]] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    location: Location = field(default_factory=Location)
    # What its lowering does besides the op's own work, as steps.
    before: list[Any] = field(default_factory=list)
    after: list[Any] = field(default_factory=list)
    lds_copies: int = 1  # instructions in an AMD asynchronous copy, which is what a wait counts
    lacks_other: bool = False  # whether it is a load whose source has a mask and no `other`
    hints: Any = None  # what `tl.multiple_of` and its kin promise of its result
    memo: Any = None  # for the op's handler to keep what it derives from the op alone

    @property
    def type(self) -> Type:
        return self.types[0]

    @functools.cached_property
    def is_intended(self) -> bool:
        return self.location.is_intended

    def segments(self, values: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        """Its operands, grouped as the op declares them."""
        groups, start = [], 0
        for size in self.attrs["operandSegmentSizes"]:
            groups.append(values[start : start + size])
            start += size
        return groups

    def optionals(self, values: tuple[Any, ...]) -> list[Any]:
        """Its operands, with None for each that is absent."""
        return [group[0] if group else None for group in self.segments(values)]

    def walk(self) -> Iterator[Op]:
        yield self
        for region in self.regions:
            for block in region:
                for op in block.ops:
                    yield from op.walk()


@dataclass(eq=False)
class Block:
    index: int = 0  # within its region
    arguments: list[int] = field(default_factory=list)
    types: list[Type] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    loop_end: int = -1  # for a loop's header, the index of the loop's last block


def partition_warps(op: Op) -> list[range]:
    """The warps of each partition of a `ttg.warp_specialize`."""
    starts, counts = op.attrs["warpGroupStartIds"], op.attrs["partitionNumWarps"]
    return [range(start, start + count) for start, count in zip(starts, counts, strict=True)]


class Parser:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._at = 0
        self._aliases: dict[str, str] = {}
        self._locations: dict[str, str] = {}
        self._scopes: list[dict[str, int]] = [{}]
        self._uses: list[list[tuple[Op, list[str]]]] = [[]]
        self._labels: list[dict[str, Block]] = []
        self._count = 0

    def parse(self) -> Op:
        for line in self._lines:
            if alias := _ALIAS.fullmatch(line):
                if alias[2].startswith("loc("):
                    self._locations[alias[1]] = alias[2][4:-1]
                else:
                    self._aliases[alias[1]] = self._expand(alias[2])
        while not self._lines[self._at].startswith('"'):
            self._at += 1
        return self._op()

    def without_locations(self) -> str:
        """After `parse`: the text with its ops' locations cut off, so that MLIR locates each at its own line.

        The module's attributes that have no dialect go too. One is there to force the generic form, by being invalid.
        """
        lines = list(self._lines)
        attributes, rest = bracketed(lines[self._at - 1].removeprefix("}) "))
        kept = [entry for entry in split(attributes) if "." in entry.partition(" = ")[0]]
        lines[self._at - 1] = f"}}) {{{', '.join(kept)}}} {rest}"
        return "\n".join(lines)

    def _expand(self, text: str) -> str:
        return _ALIAS_USE.sub(lambda use: self._aliases.get(use[0], use[0]), text)

    def _take(self) -> str:
        self._at += 1
        return self._expand(self._lines[self._at - 1].strip())

    def _define(self, name: str) -> int:
        self._scopes[-1][name] = self._count
        self._count += 1
        return self._count - 1

    def _op(self) -> Op:
        text = self._take()
        head = _HEAD.match(text)
        if not head:
            raise ValueError(f"line {self._at} of the IR is not an op in generic form: {text[:200]}")
        op = Op(head[2], self._at)
        operands, text = bracketed(text[head.end() :])
        self._uses[-1].append((op, split(operands)))
        if text.startswith("["):
            labels, text = bracketed(text)
            op.successors = [self._labels[-1].setdefault(label, Block()) for label in split(labels)]
        if text.startswith("<"):
            properties, text = bracketed(text)
            op.attrs = parse_dictionary(properties[1:-1])
        while text in ("({", "}, {"):
            op.regions.append(self._region())
            text = self._take()
        self._tail(op, text.removeprefix("}) "))
        for result in split(head[1] or ""):
            name, _, count = result.partition(":")
            op.results += [self._define(f"{name}#{n}") for n in range(int(count))] if count else [self._define(name)]
        return op

    def _tail(self, op: Op, text: str) -> None:
        if text.startswith("{"):
            attributes, text = bracketed(text)
            op.attrs.update(parse_dictionary(attributes))
        operand_types, text = bracketed(text.removeprefix(": "))
        types, located, location = text.removeprefix("-> ").partition(" loc(")
        op.operand_types = [parse_type(type_) for type_ in split(operand_types)]
        op.types = [parse_type(type_) for type_ in split(types[1:-1] if types.startswith("(") else types)]
        if located:
            op.location = parse_location(location[:-1], self._locations)
            self._lines[self._at - 1] = self._lines[self._at - 1].removesuffix(located + location)

    def _region(self) -> list[Block]:
        self._scopes.append({})
        self._uses.append([])
        self._labels.append({})
        blocks: list[Block] = []
        while not (line := self._lines[self._at].lstrip()).startswith("}"):
            if line.startswith("^"):
                blocks.append(self._block(len(blocks)))
                continue
            blocks = blocks or [Block()]
            blocks[-1].ops.append(self._op())
        self._close_scope()
        for block in blocks:
            for successor in block.ops[-1].successors if block.ops else ():
                if successor.index <= block.index:
                    successor.loop_end = block.index
        return blocks

    def _block(self, index: int) -> Block:
        text = self._take()
        label = re.match(r"\^\w+", text)[0]  # type: ignore[index]
        block = self._labels[-1].setdefault(label, Block())
        block.index = index
        for argument in split(bracketed(text[len(label) :])[0]) if text[len(label)] == "(" else ():
            name, _, type_ = argument.partition(": ")
            block.arguments.append(self._define(name))
            block.names.append(name[1:])
            block.types.append(parse_type(type_.partition(" loc(")[0]))
        return block

    def _close_scope(self) -> None:
        """A block may use a value that is printed further down, so names are bound when their region ends."""
        scope, uses = self._scopes.pop(), self._uses.pop()
        self._labels.pop()
        for op, names in uses:
            op.operands = [
                scope.get(name, known) for name, known in zip(names, op.operands or [-1] * len(names), strict=True)
            ]
            if -1 in op.operands:
                open_names = [name if known < 0 else "" for name, known in zip(names, op.operands, strict=True)]
                self._uses[-1].append((op, open_names))
