"""`tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy`.

The compiler takes them at their word, so an element that breaks one is undefined. That is a fault once it is used:
kernels promise too much of the ragged edge that they later mask.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..ir.module import Op
from ..memory.global_memory import ADDRESS_MASK
from ..memory.undefined import Pending, spoil, unwrap

if TYPE_CHECKING:
    from .partition import Partition


class Hints(NamedTuple):
    """Each has a number for each dimension, or is empty."""

    divisibility: list[int]
    contiguity: list[int]
    constancy: list[int]


def hints_of(op: Op) -> Hints | None:
    texts = [str(op.attrs.get(f"tt.{name}", "")).partition(" : ")[0] for name in Hints._fields]
    if not any(texts) or len(op.types) != 1 or op.type.kind not in ("scalar", "tensor") or op.type.dtype.kind != "i":
        return None
    rank = max(1, len(op.type.shape))
    numbers = (list(map(int, re.findall(r"\d+", text))) for text in texts)
    return Hints(*(each * rank if len(each) == 1 else each if len(each) == rank else [] for each in numbers))


def _breaches(hints: Hints, values: Any, step: int) -> Iterator[tuple[str, Any, Any]]:
    """Each hint's name and numbers, and the elements that break it."""

    def along(axis: int) -> Any:
        return np.arange(values.shape[axis]).reshape([-1] + [1] * (values.ndim - 1 - axis))

    for name, sizes, rise in ("max_contiguous", hints.contiguity, step), ("max_constancy", hints.constancy, 0):
        for axis, size in enumerate(sizes):
            if size > 1:
                place = along(axis) % size
                yield (
                    name,
                    sizes,
                    values != np.take_along_axis(values, along(axis) - place + 0 * values, axis) + place * rise,
                )
    # It is said of the first of each run of consecutive values. Kernels also give it for axes that they do not mean.
    wrong = []
    for axis, multiple in enumerate(hints.divisibility):
        if multiple > 1:
            starts = np.diff(values, axis=axis, prepend=values.take([0], axis)) != step
            firsts = np.maximum.accumulate(starts * along(axis), axis)
            wrong.append(np.take_along_axis(values, firsts, axis) % multiple != 0)
    if wrong:
        yield "multiple_of", hints.divisibility, np.all(wrong, axis=0)


def apply_hints(partition: Partition, op: Op, result: Any) -> Any:
    plain = unwrap(result.value if isinstance(result, Pending) else result)[0]
    is_pointer = op.type.element.startswith("!tt.ptr")
    values = np.atleast_1d(plain).astype(np.int64) & (ADDRESS_MASK if is_pointer else -1)
    site = partition.site()
    for name, sizes, wrong in _breaches(op.hints, values, op.type.pointee.dtype.itemsize if is_pointer else 1):
        if not wrong.any():
            continue

        def explain(name: str = name, sizes: list[int] = sizes, wrong: Any = wrong) -> str:
            at = np.argwhere(wrong)[0].tolist()
            found = f"{values[tuple(at)]:#x}" if is_pointer else values[tuple(at)]
            which = f"element {at}" if op.type.shape else "the value"
            hint = f"tl.{name}(..., {sizes[0] if len(sizes) == 1 else sizes})"
            return f"{hint} is false: {which} is {found}" + site.explain("it is computed")

        tag = partition.cta.origins.tag(site, name, explain, is_tame=True)
        result = spoil(result, wrong.reshape(np.shape(plain)) * tag)
    return result
