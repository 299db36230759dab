"""Checks a caller's settings against the named tuple that lists a kernel's."""

from __future__ import annotations

import contextlib
import functools
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

Schedule = TypeVar("Schedule")


def parse(settings_type: Any, given: Mapping[str, Any], owner: str, others: Sequence[str] = ()) -> Any:
    """`owner` names the kernel in errors, and `others` are the settings that were taken out before."""
    kinds = _kinds(settings_type)
    for name in given:
        if name not in kinds:
            raise TypeError(f"{owner} has no setting {name!r}; it has {', '.join([*kinds, *others])}")
    chosen = {name: checked(name, value, kinds[name]) for name, value in given.items() if value is not None}
    return settings_type(**chosen)


def checked(name: str, value: Any, kind: type) -> Any:
    """The value as a `kind`. A flag may be given as 0 or 1, and a tuple of integers as a list."""
    if kind is tuple:
        if isinstance(value, (tuple, list)) and all(isinstance(size, int) for size in value):
            return tuple(value)
    elif isinstance(value, kind) or (kind is bool and isinstance(value, int) and value in (0, 1)):
        return kind(value)
    wanted = {tuple: "a tuple of integers", bool: "True or False", int: "an integer", str: "a string"}[kind]
    raise TypeError(f"{name} must be {wanted}, not {value!r}")


def one_of(name: str, value: Any, allowed: Sequence[Any]) -> Any:
    """The value, or for None the first that is allowed."""
    if value is not None and value not in allowed:
        raise ValueError(f"{name} is {' or '.join(map(repr, allowed))}, not {value!r}")
    return or_else(value, allowed[0])


def stage_count(given: int | None, most: int, block: tuple[int, ...]) -> int:
    """The slots of a ring that has room for `most`: as given, or as many as fit, up to 8."""
    stages: int = or_else(given, min(most, 8))
    if not 2 <= stages <= most:
        raise ValueError(f"stages must be from 2 to {most} with a block of {block}, not {stages}")
    return stages


def valid(choose: Callable[..., Schedule], trials: Sequence[Any], *problem: Any) -> list[Schedule]:
    """The schedules of those settings that a kernel has, each once."""
    schedules = []
    for trial in trials:
        with contextlib.suppress(ValueError):
            schedules.append(choose(trial, *problem))
    return list(dict.fromkeys(schedules))


def or_else(value: Any, default: Any) -> Any:
    return default if value is None else value


@functools.cache
def _kinds(settings_type: Any) -> dict[str, type]:
    kinds = {name: typing.get_args(hint)[0] for name, hint in typing.get_type_hints(settings_type).items()}
    return {name: typing.get_origin(kind) or kind for name, kind in kinds.items()}
