"""The table of handlers."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Flow(enum.Enum):
    """How an op's results depend on its operands, which decides where undefined elements spread."""

    ELEMENTWISE = enum.auto()
    MOVE = enum.auto()  # rearranges elements
    MIX = enum.auto()  # any element of a result may depend on any of an operand, unless it has a `spread`
    EFFECT = enum.auto()  # must not be given undefined elements
    CARRY = enum.auto()  # sees which elements are undefined, and passes that on
    FORWARD = enum.auto()  # sees its operands as they are, pending or undefined
    NESTED = enum.auto()  # a generator that runs regions, and forwards its operands


class Handler(NamedTuple):
    run: Callable[..., Any]
    flow: Flow
    # Takes the op, its operands and their tags, and returns the tags of its results.
    spread: Callable[..., Any] | None = None


HANDLERS: dict[str, Handler] = {}


def handler(*names: str, flow: Flow = Flow.EFFECT, spread: Any = None) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        HANDLERS.update(dict.fromkeys(names, Handler(function, flow, spread)))
        return function

    return register
