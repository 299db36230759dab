"""Finds the arguments of a launch that stand for the IR's parameters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

# An argument's position, and then those in the tuples that hold it.
Path = tuple[int, ...]


def paths_of(source: Any) -> list[Path | None]:
    """For each parameter of the IR. A descriptor's sizes and strides have none."""
    positions = {name: at for at, name in enumerate(source.signature)}
    return [
        path
        for index, name in enumerate(source.fn.arg_names)
        if name in positions
        for path in _paths(source, source.signature[name], (index,), (positions[name],))
    ]


def _paths(source: Any, kind: Any, declared: Path, path: Path) -> Iterator[Path | None]:
    if isinstance(kind, tuple):
        for at, item in enumerate(kind):
            yield from _paths(source, item, (*declared, at), (*path, at))
    elif kind != "constexpr" and declared not in source.constants:
        yield path
        if kind.startswith("tensordesc"):
            yield from [None] * 2 * len(kind.partition("]")[0].split(","))


def argument_at(path: Path, arguments: Sequence[Any]) -> Any:
    found: Any = arguments
    for at in path:
        found = found[at]
    return found
