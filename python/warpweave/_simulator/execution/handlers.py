"""The table of handlers."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Flow(enum.Enum):
    """How an op's results depend on its operands, which decides where garbage from unwritten memory spreads."""

    ELEMENTWISE = enum.auto()
    MOVE = enum.auto()  # rearranges elements
    MIX = enum.auto()  # any element of a result may depend on any of an operand
    EFFECT = enum.auto()  # must not be given garbage
    FORWARD = enum.auto()  # sees its operands as they are, pending or unwritten
    NESTED = enum.auto()  # a generator that runs regions, and forwards its operands


class Handler(NamedTuple):
    run: Callable[..., Any]
    flow: Flow


HANDLERS: dict[str, Handler] = {}


def handler(*names: str, flow: Flow = Flow.EFFECT) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        HANDLERS.update(dict.fromkeys(names, Handler(function, flow)))
        return function

    return register
