"""Several numbers in one register."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import numerics
from ...execution.handlers import Flow, handler
from ...execution.partition import Partition
from ...ir.module import Op
from .snippet import Snippet

_KINDS: tuple[Callable[..., Any], ...] = (np.add, np.subtract, np.multiply, lambda a, b, c: a * b + c, np.fmin, np.fmax)


def join(parts: Sequence[Any]) -> Any:
    """One register of them all, the first in the low bits."""
    stacked = np.stack(np.broadcast_arrays(*(part.view(f"i{part.itemsize}") for part in parts)), -1)
    return stacked.view(f"i{stacked.itemsize * len(parts)}")[..., 0][()]


def split(register: Any, dtype: Any) -> list[Any]:
    return list(np.moveaxis(np.ascontiguousarray(np.asarray(register)[..., None]).view(dtype), -1, 0))


def move(snippet: Snippet, modifiers: list[str], *operands: str) -> None:
    """`mov.b64 x, {a, b}`, or `mov.b64 {a, b}, x`."""
    if modifiers not in (["b16"], ["b32"], ["b64"]):
        raise snippet.unknown()
    size = int(modifiers[0][1:]) // 8
    part = np.dtype(f"i{size // (len(operands) - 1)}")
    if snippet.statement.endswith("}"):
        snippet.write(operands[0], join([snippet.number(source, part) for source in operands[1:]]))
        return
    for target, value in zip(operands, split(snippet.number(operands[-1], np.dtype(f"i{size}")), part), strict=False):
        snippet.write(target, value)


def in_groups(run: Callable[[list[Any], int], list[Any]], op: Op, operands: Sequence[Any], held: Any) -> list[Any]:
    """Applies a snippet that takes several of a thread's elements at a time. `held` has a row for each thread.

    `run` maps the snippet's input registers to so many outputs.
    """
    pack = op.attrs["packed_element"]
    # A thread that has too few elements fills its group with values that nobody reads.
    groups = held.reshape(-1, pack) if held.shape[1] >= pack else np.tile(held, pack // held.shape[1])

    def count(size: int) -> int:
        return max(pack * min(size, 4) // 4, 1)

    registers = []
    for operand in operands:
        elements = np.ravel(operand)[groups]
        size = pack * elements.itemsize // count(elements.itemsize)
        registers += list((elements if size == elements.itemsize else elements.view(f"i{size}")).T)
    outputs = iter(run(registers, sum(count(type_.dtype.itemsize) for type_ in op.types)))
    results = []
    for type_ in op.types:
        size = pack * type_.dtype.itemsize // count(type_.dtype.itemsize)
        words = [np.broadcast_to(next(outputs), len(groups)) for _ in range(count(type_.dtype.itemsize))]
        elements = np.stack([word.view(f"i{word.itemsize}").astype(f"i{size}") for word in words], -1).view(type_.dtype)
        results.append(result := np.empty(type_.shape, type_.dtype))
        result.reshape(-1)[groups[:, ::-1]] = elements[:, ::-1]
    return results


@handler("ttng.packed_arith", flow=Flow.ELEMENTWISE)
def arithmetic(partition: Partition, op: Op, *operands: Any) -> Any:
    if any(operand.dtype.kind == "i" for operand in operands):
        raise partition.unsupported("the simulator does not know packed arithmetic on 4-bit floats")
    exact = _KINDS[op.attrs["op_kind"]](*(operand.astype(np.float64) for operand in operands))
    return numerics.to_float(exact, op.type.dtype)
