"""Finds the parameters through which a kernel may write. Reads of the others cannot race, and need no record."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .module import Op
from .syntax import Type

_WRITERS = ("store", "atomic", "scatter", "local_to_global", "tma_reduce", "extern")
_PTX_WRITER = re.compile(r"\b(st|atom|red|cp)\.")
_ANY = -1  # a pointer that was computed from integers, or loaded


def _is_address(type_: Type) -> bool:
    return type_.element.startswith(("!tt.ptr", "!tt.tensordesc"))


def _copies(op: Op, functions: Mapping[str, Op]) -> Iterator[tuple[Sequence[int], Sequence[int]]]:
    """Values that the op passes on as they are, and the values that they become."""
    if op.successors:
        passed = op.segments(tuple(op.operands))[1:] if op.name == "cf.cond_br" else [tuple(op.operands)]
        yield from zip(passed, (block.arguments for block in op.successors), strict=True)
    elif op.name == "tt.call":
        callee = functions[op.attrs["callee"][1:].strip('"')]
        yield op.operands, callee.regions[0][0].arguments
        yield from ((end.operands, op.results) for end in callee.walk() if end.name == "tt.return")
    elif op.name == "ttg.warp_specialize":
        partitions = op.regions[1][0].ops[0]
        yield from ((op.operands + partitions.operands, region[0].arguments) for region in partitions.regions)
        yield from ((end.operands, op.results) for end in op.walk() if end.name == "ttg.warp_yield")
    elif op.name == "ttng.tensormap_create":
        yield op.operands[1:2], op.operands[:1]


def written_parameters(entry: Op, functions: Mapping[str, Op]) -> set[int] | None:
    """Their positions; or None if it may write anywhere."""
    sources: dict[int, set[int]] = defaultdict(set)
    reached: set[int] = set()
    for op in (op for function in functions.values() for op in function.walk()):
        addresses = [value for value, type_ in zip(op.operands, op.operand_types, strict=True) if _is_address(type_)]
        copies = list(_copies(op, functions))
        for given, taken in copies:
            for source, value in zip(given, taken, strict=False):
                sources[value].add(source)
        for value, type_ in zip(op.results, op.types, strict=True):
            if _is_address(type_) and not copies and op.name not in ("ttg.global_scratch_alloc", "ub.poison"):
                sources[value].update(addresses if addresses and "load" not in op.name else [_ANY])
        if any(word in op.name for word in _WRITERS) or _PTX_WRITER.search(op.attrs.get("asm_string", "")):
            reached.update(addresses)
    waiting = list(reached)
    while waiting:
        found = sources[waiting.pop()] - reached
        reached |= found
        waiting += found
    return (
        None if _ANY in reached else {at for at, value in enumerate(entry.regions[0][0].arguments) if value in reached}
    )
