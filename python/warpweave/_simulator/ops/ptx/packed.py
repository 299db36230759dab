"""Arithmetic on several numbers in one register: Blackwell's `f32x2`, and the moves and conversions around it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import numerics
from ...execution.handlers import Flow, handler
from ...ir.module import Op
from ...ir.syntax import DTYPES

if TYPE_CHECKING:
    from ...execution.partition import Partition
    from .snippet import Snippet

_NARROW = {"f16x2": "f16", "bf16x2": "bf16", "e4m3x2": "f8E4M3FN", "e5m2x2": "f8E5M2"}
_KINDS: tuple[Callable[..., Any], ...] = (np.add, np.subtract, np.multiply, lambda a, b, c: a * b + c, np.fmin, np.fmax)


def _join(parts: Sequence[Any]) -> Any:
    """One register of them all, the first in the low bits."""
    stacked = np.stack(np.broadcast_arrays(*(part.view(f"i{part.itemsize}") for part in parts)), -1)
    return stacked.view(f"i{stacked.itemsize * len(parts)}")[..., 0][()]


def _split(register: Any, dtype: Any) -> list[Any]:
    return list(np.moveaxis(np.ascontiguousarray(np.asarray(register)[..., None]).view(dtype), -1, 0))


def move(snippet: Snippet, modifiers: list[str], *operands: str) -> None:
    """`mov.b64 x, {a, b}`, or `mov.b64 {a, b}, x`."""
    if modifiers not in (["b32"], ["b64"]):
        raise snippet.unknown()
    size = int(modifiers[0][1:]) // 8 // (len(operands) - 1)
    if snippet.statement.endswith("}"):
        parts = [snippet.read(source) for source in operands[1:]]
        if any(part.itemsize != size for part in parts):
            raise snippet.unknown()
        snippet.write(operands[0], _join(parts))
        return
    # A register has no type, and the only arithmetic on such halves is that of floats.
    for target, part in zip(
        operands[:-1], _split(snippet.read(operands[-1]), "f4" if size == 4 else f"i{size}"), strict=True
    ):
        snippet.write(target, part)


def on_halves(function: Callable[..., Any], registers: Sequence[Any]) -> Any:
    return _join([function(*halves) for halves in zip(*(_split(r, np.float32) for r in registers), strict=True)])


def narrow(snippet: Snippet, modifiers: list[str], target: str, *sources: str) -> None:
    """`cvt` of two floats into one register, the first in the high bits."""
    *rounding, result, source = modifiers
    if result not in _NARROW or source != "f32" or rounding != ["rn", *["satfinite"] * result.startswith("e")]:
        raise snippet.unknown()
    values = [snippet.read(name).view(np.float32) for name in reversed(sources)]
    snippet.write(target, _join([numerics.to_float(value, DTYPES[_NARROW[result]]) for value in values]))


def in_groups(run: Callable[[list[Any], int], list[Any]], op: Op, operands: Sequence[Any], roll: int = 0) -> list[Any]:
    """Applies a snippet that takes several elements at a time. `run` maps its input registers to so many outputs."""
    pack = op.attrs["packed_element"]

    def count(size: int) -> int:
        return max(pack * min(size, 4) // 4, 1)

    registers = []
    for operand in operands:
        groups = np.roll(np.ravel(operand), roll).reshape(-1, pack)
        size = pack * groups.itemsize // count(groups.itemsize)
        registers += list((groups if size == groups.itemsize else groups.view(f"i{size}")).T)
    outputs = iter(run(registers, sum(count(type_.dtype.itemsize) for type_ in op.types)))
    results = [np.stack([next(outputs) for _ in range(count(type_.dtype.itemsize))], -1) for type_ in op.types]
    return [np.roll(g.view(t.dtype).ravel(), -roll).reshape(t.shape) for g, t in zip(results, op.types, strict=True)]


@handler("ttng.packed_arith", flow=Flow.ELEMENTWISE)
def arithmetic(partition: Partition, op: Op, *operands: Any) -> Any:
    if any(operand.dtype.kind == "i" for operand in operands):
        raise partition.fault("the simulator does not know packed arithmetic on 4-bit floats")
    exact = _KINDS[op.attrs["op_kind"]](*(operand.astype(np.float64) for operand in operands))
    return numerics.to_float(exact, op.type.dtype)
