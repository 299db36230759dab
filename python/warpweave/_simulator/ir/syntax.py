"""MLIR's types and attributes, read from their text."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ..errors import SimulationError, UnsupportedError

Array = np.ndarray[Any, Any]

STRING = r'"(?:[^"\\]|\\.)*"'
_PUNCTUATION = re.compile(rf"{STRING}|->|[][(){{}}<>,]")

# Integers are signless in the IR; they are held as signed, and an unsigned op takes another view. A pointer is an i64.
DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(scalar)
    for name, scalar in {
        "i1": np.bool_,
        **{f"{sign}i{bits}": f"int{bits}" for sign in ("", "s", "u") for bits in (8, 16, 32, 64)},
        "index": np.int64,
        "f16": np.float16,
        "f32": np.float32,
        "f64": np.float64,
        "bf16": ml_dtypes.bfloat16,
        "f8E4M3FN": ml_dtypes.float8_e4m3fn,
        "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
        "f8E5M2": ml_dtypes.float8_e5m2,
        "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    }.items()
}


def split(text: str) -> list[str]:
    """Cuts at the commas that stand outside all brackets and strings."""
    parts, start, depth = [], 0, 0
    for token in _PUNCTUATION.finditer(text):
        mark = token[0]
        if mark == "," and depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
        elif len(mark) == 1:
            depth += (mark in "([{<") - (mark in ")]}>")
    last = text[start:].strip()
    return [*parts, last] if last else parts


def bracketed(text: str) -> tuple[str, str]:
    """What is inside the bracket that opens `text`, and what follows it."""
    depth = 0
    for token in _PUNCTUATION.finditer(text):
        if len(mark := token[0]) == 1:
            depth += (mark in "([{<") - (mark in ")]}>")
            if depth == 0:
                return text[1 : token.start()], text[token.end() :].lstrip()
    raise SimulationError(f"unbalanced brackets in the IR: {text[:200]}")


def unquote(text: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes.fromhex(code.decode()) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)

    return re.sub(rb"\\([0-9A-Fa-f]{2}|.)", byte, text[1:-1].encode()).decode(errors="replace")


@dataclass(frozen=True, eq=False)
class Type:
    """Equal texts give the same object, so a type can key a cache cheaply."""

    text: str
    kind: str  # "scalar", "tensor", "memdesc" or "other"
    element: str = ""
    shape: tuple[int, ...] = ()
    encoding: str = ""
    alloc_shape: tuple[int, ...] = ()

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.element.startswith("!tt.ptr"):
            return DTYPES["i64"]
        if self.element not in DTYPES:
            raise UnsupportedError(f"the simulator does not know the type {self.text}")
        return DTYPES[self.element]

    @functools.cached_property
    def pointee(self) -> Type:
        return parse_type(split(self.element[len("!tt.ptr<") : -1])[0])

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@functools.cache
def parse_type(text: str) -> Type:
    head, _, body = text.partition("<")
    if head not in ("tensor", "vector", "!ttg.memdesc"):
        return Type(text, "scalar" if text in DTYPES or head == "!tt.ptr" else "other", text)
    first, *rest = split(body[:-1])
    dims = re.match(r"(?:\d+x)*", first)[0]  # type: ignore[index]
    shape = tuple(map(int, dims.split("x")[:-1]))
    alloc_shape = tuple(map(int, rest[-1].split("x"))) if rest and rest[-1][0].isdigit() else shape
    kind = "memdesc" if head == "!ttg.memdesc" else "tensor"
    return Type(text, kind, first[len(dims) :], shape, rest[0] if rest else "", alloc_shape)


def parse_dictionary(text: str) -> dict[str, Any]:
    """Reads `a = 1, b`. A unit attribute is True."""
    entries = (entry.partition(" = ") for entry in split(text))
    return {name.strip('"'): parse_attribute(value) if value else True for name, _, value in entries}


def parse_attribute(text: str) -> Any:
    """A Python value for the plain kinds; any other, floats included, stays text."""
    if text in ("true", "false"):
        return text == "true"
    if integer := re.fullmatch(r"(-?\d+)(?: : (?:[su]?i\d+|index))?", text):
        return int(integer[1])
    if re.fullmatch(STRING, text):
        return unquote(text)
    if text.startswith("array<"):
        return [parse_attribute(item) for item in split(text[:-1].partition(":")[2])]
    if text.startswith("["):
        return [parse_attribute(item) for item in split(text[1:-1])]
    if text.startswith("{"):
        return parse_dictionary(text[1:-1])
    return text


def parse_constant(value: Any, type_: Type) -> Any:
    """The NumPy value of a constant's `value` attribute."""
    dtype = type_.dtype
    if not isinstance(value, str):
        return np.array(value).astype(dtype)[()]
    literal = value.partition(" : ")[0]
    if not literal.startswith("dense<"):
        return _number(literal, dtype)
    literal = literal[len("dense<") : -1]
    if literal.startswith('"0x'):
        items = np.frombuffer(bytes.fromhex(literal[3:-1]), dtype)
    else:
        items = np.array([_number(item, dtype) for item in re.findall(r"[^][,\s]+", literal)], dtype)
    return np.broadcast_to(items[0], type_.shape) if items.size == 1 else items.reshape(type_.shape)


def _number(text: str, dtype: np.dtype[Any]) -> Any:
    if text.startswith("0x"):
        return np.array(int(text, 16), f"u{dtype.itemsize}").view(dtype)[()]
    if dtype.kind == "b":
        return np.bool_(text not in ("false", "0"))
    return np.array(int(text) if dtype.kind == "i" else float(text)).astype(dtype)[()]
