"""Moves a module between Triton's MLIR and ours, as text."""

from __future__ import annotations

import tempfile
from typing import Any

from triton._C.libtriton import ir

# An attribute without a dialect prefix fails verification, which makes the printer fall back to generic form.
# Our parser drops it again.
_GENERIC_MARK = "print_generic"


def to_generic(module: Any) -> str:
    """The module in generic form. This spoils `module`: go on with one that `from_generic` returns."""
    module.set_attr(_GENERIC_MARK, ir.builder(module.context).get_int32_attr(0))
    return str(module)


def from_generic(text: str, context: Any) -> Any:
    """Parses and verifies a module, in generic form or in Triton's own."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    module.context = context
    return module


def clone(module: Any) -> Any:
    return from_generic(str(module), module.context)


# Several analyses in a row ask for one module.
_latest = "", ""


def generic_copy(module: Any) -> str:
    """As `to_generic`, but `module` stays as it is."""
    global _latest
    text, latest = str(module), _latest
    if latest[0] != text:
        latest = _latest = text, to_generic(from_generic(text, module.context))
    return latest[1]


def with_distinct_locations(module: Any) -> Any:
    """A copy in which each op has the place of its own text."""
    return from_generic(module.str_nodebug(), module.context)
