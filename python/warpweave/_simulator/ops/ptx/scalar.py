"""PTX's arithmetic, comparisons and conversions. A register has no type, so each reads the bits as its own."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from ... import numerics
from ...ir.syntax import DTYPES
from ...numerics import unsigned
from . import packed
from .snippet import Snippet

TYPES: dict[str, np.dtype[Any]] = {
    **{
        f"{name}{bits}": np.dtype(f"{kind}{bits // 8}") for name, kind in ("bu", "uu", "si") for bits in (8, 16, 32, 64)
    },
    **{name: DTYPES[name] for name in ("f16", "bf16", "f32", "f64")},
    "pred": DTYPES["i1"],
    "tf32": DTYPES["f32"],
    "e4m3": DTYPES["f8E4M3FN"],
    "e5m2": DTYPES["f8E5M2"],
    "ue8m0": np.dtype(np.uint8),
}
_ROUNDINGS = {"rn": "rn", "rz": "rz", "rm": "rd", "rp": "ru"}
_FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)


def _signless(value: Any) -> Any:
    return value.view(f"i{value.itemsize}") if value.dtype.kind == "u" else value


def _lanes(snippet: Snippet, name: str, type_: str) -> list[Any]:
    """The one number in a register, or the two."""
    if type_.removesuffix("x2") not in TYPES:
        raise snippet.unknown()
    dtype = TYPES[type_.removesuffix("x2")]
    if not type_.endswith("x2"):
        return [snippet.number(name, dtype)]
    return packed.split(snippet.number(name, np.dtype(f"i{2 * dtype.itemsize}")), dtype)


def _field(value: Any, start: Any, length: Any) -> Any:
    bits = 8 * value.itemsize
    start, length = (x.astype(np.int64) & 0xFF for x in (start, length))
    top = np.minimum(start + length, bits)
    moved = value << (bits - top).astype(value.dtype) >> (bits - top + np.minimum(start, top)).astype(value.dtype)
    return np.where(length == 0, 0, moved).astype(value.dtype)


def _insert(field: Any, base: Any, start: Any, length: Any) -> Any:
    mask = ~(~np.zeros_like(base) << (length & 0xFF)) << (start & 0xFF)
    return base & ~mask | field << (start & 0xFF) & mask


def _lookup(a: Any, b: Any, c: Any, table: Any) -> Any:
    result = a & b & c & 0
    for row in range(8):
        if int(table) >> row & 1:
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


def _shift_right(value: Any, count: Any) -> Any:
    return value >> np.minimum(unsigned(count), 8 * value.itemsize).astype(value.dtype)


def _funnel(modifiers: list[str], low: Any, high: Any, count: Any) -> Any:
    count = (np.minimum(count, 32) if "clamp" in modifiers else count & 31).astype(np.uint64)
    both = high.astype(np.uint64) << np.uint64(32) | low
    return both >> (np.uint64(32) - count if "l" in modifiers else count)


_INTEGER: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "xor")},
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "cnot": np.logical_not,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "mad": lambda a, b, c: a * b + c,
    "div": numerics.divide_towards_zero,
    "rem": np.fmod,
    "shl": operator.lshift,
    "shr": _shift_right,
    "bfe": _field,
    "bfi": _insert,
    "lop3": _lookup,
    "prmt": numerics.permute_bytes,
    "brev": numerics.reverse_bits,
}
_COUNTS: dict[str, Callable[..., Any]] = {
    "popc": numerics.count_ones,
    "clz": numerics.leading_zeros,
    "bfind": lambda x: 8 * x.itemsize - 1 - numerics.leading_zeros(np.where(x < 0, ~x, x)),
}
_FLOATING: dict[str, Callable[..., Any]] = {
    **{name: _INTEGER[name] for name in ("add", "sub", "mul", "neg", "mad", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tanh")},
    "fma": _INTEGER["mad"],
    "div": operator.truediv,
    "rcp": lambda x: 1 / x,
    "sqrt": numerics.square_root,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "ex2": np.exp2,
    "lg2": np.log2,
    "min": np.fmin,
    "max": np.fmax,
    "copysign": lambda sign, x: np.copysign(x, sign),
}


def _integer(snippet: Snippet, opcode: str, modifiers: list[str], values: list[Any]) -> Any:
    dtype, extras = values[0].dtype, set(modifiers[:-1])
    if opcode in _COUNTS and not extras:
        return _COUNTS[opcode](*values)
    if opcode == "shf":
        return _funnel(modifiers, *values).astype(dtype)
    if opcode in ("mul", "mad") and extras == {"hi"}:
        return sum(values[2:], numerics.multiply_high(*values[:2]))
    if opcode not in _INTEGER or extras - {"lo"}:
        raise snippet.unknown()
    return np.asarray(_INTEGER[opcode](*values)).astype(dtype)[()]


def _flush(value: Any, modifiers: list[str]) -> Any:
    if "ftz" not in modifiers:
        return value
    smallest = float(ml_dtypes.finfo(value.dtype).smallest_normal)  # type: ignore[no-untyped-call, unused-ignore]
    return np.where(np.abs(value.astype(np.float64)) < smallest, value * np.zeros((), value.dtype), value)[()]


def _clamp(value: Any, modifiers: list[str]) -> Any:
    if "sat" in modifiers:
        return numerics.saturate(value.astype(np.float64)).astype(value.dtype)
    return np.maximum(value.astype(np.float64), 0).astype(value.dtype) if "relu" in modifiers else value


def _rounding(modifiers: list[str], suffix: str = "") -> str:
    return next((mode for name, mode in _ROUNDINGS.items() if name + suffix in modifiers), "rn")


def _floating(snippet: Snippet, opcode: str, modifiers: list[str], values: list[Any]) -> Any:
    if opcode not in _FLOATING or "oob" in modifiers:
        raise snippet.unknown()
    function, dtype, values = _FLOATING[opcode], values[0].dtype, [_flush(value, modifiers) for value in values]
    if "NaN" in modifiers:
        function = np.minimum if opcode == "min" else np.maximum
    if "xorsign" in modifiers:
        a, b = (value.astype(np.float64) for value in values)
        return (function(np.abs(a), np.abs(b)) * np.where(np.signbit(a) ^ np.signbit(b), -1, 1)).astype(dtype)
    return _clamp(_flush(numerics.rounded(function, values, dtype, _rounding(modifiers)), modifiers), modifiers)


def compute(snippet: Snippet, opcode: str, modifiers: list[str], target: str = "", *sources: str) -> None:
    if not modifiers or not sources or "|" in target:
        raise snippet.unknown()
    if "wide" in modifiers and opcode in ("mul", "mad"):
        wide = np.dtype(f"i{2 * TYPES[modifiers[-1]].itemsize}")
        a, b = (snippet.number(source, TYPES[modifiers[-1]]).astype(wide) for source in sources[:2])
        snippet.write(target, sum((snippet.number(source, wide) for source in sources[2:]), a * b))
        return
    if len(set(modifiers) & set(TYPES)) > 1:  # of mixed precision
        raise snippet.unknown()
    lanes = zip(*(_lanes(snippet, source, modifiers[-1]) for source in sources), strict=True)
    results = [
        (_integer if each[0].dtype.kind in "iub" else _floating)(snippet, opcode, modifiers, [*each]) for each in lanes
    ]
    snippet.write(target, packed.join(results) if results[1:] else _signless(results[0]))


def move(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *sources: str) -> None:
    if modifiers == ["b128"] and len(sources) == 2:
        snippet.registers[target] = np.array([*map(snippet.read, sources)], np.int64)
    elif sources[1:]:
        packed.move(snippet, modifiers, target, *sources)
    else:
        snippet.write(target, _signless(_lanes(snippet, sources[0], modifiers[-1])[0]))


def select(snippet: Snippet, opcode: str, modifiers: list[str], target: str, a: str, b: str, predicate: str) -> None:
    choices = (_lanes(snippet, source, modifiers[-1])[0] for source in (a, b))
    snippet.write(target, _signless(np.where(snippet.read(predicate), *choices)[()]))


def compare(snippet: Snippet, opcode: str, modifiers: list[str], targets: str, *sources: str) -> None:
    test = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(modifiers[0], modifiers[0])
    if modifiers[-1] not in TYPES or test.removesuffix("u") not in ("eq", "ne", "lt", "le", "gt", "ge", "num", "nan"):
        raise snippet.unknown()
    a, b = (snippet.number(source, TYPES[modifiers[-1]]) for source in sources[:2])
    is_nan = (a != a) | (b != b)
    if test in ("num", "nan"):
        holds = is_nan == (test == "nan")
    else:
        holds = np.where(is_nan, test.endswith("u"), getattr(operator, test[:2])(a, b))[()]
    for target, value in zip(targets.split("|"), (holds, ~holds), strict=False):
        snippet.write(target.strip(), _INTEGER[modifiers[1]](value, snippet.read(sources[2])) if sources[2:] else value)


def _narrow(value: Any, type_: str, modifiers: list[str]) -> Any:
    """A float to another type."""
    value = _flush(value, modifiers)
    if type_ == "tf32":
        away = numerics.truncate_to_tf32(value.view(np.int32) + 0x1000 * ("rna" in modifiers))
        return numerics.round_to_tf32(value) if "rn" in modifiers else np.where(np.isfinite(value), away, value)
    dtype, wide = TYPES[type_], value.astype(np.float64)
    if type_ == "ue8m0":
        exponent = numerics.TO_WHOLE["ru" if "rp" in modifiers else "rd"](np.log2(np.abs(wide)))
        return np.where(np.isnan(wide), 255, np.clip(exponent + 127, 0, 255 - ("satfinite" in modifiers))).astype(dtype)
    if any(name + "i" in modifiers for name in _ROUNDINGS):
        wide = numerics.TO_WHOLE[_rounding(modifiers, "i")](wide)
    if dtype.kind in "iu":
        return numerics.to_integer(wide, dtype)
    if "satfinite" in modifiers:
        largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call, unused-ignore]
        wide = np.clip(wide, -largest, largest)
    return _clamp(numerics.rounded(lambda x: x, [wide], dtype, _rounding(modifiers)), modifiers)


def _to_fp4(value: Any) -> Any:
    """To the nearest, and at a tie to the even code."""
    middles, size = (_FP4[1:] + _FP4[:-1]) / 2, np.abs(value)
    code = np.searchsorted(middles, size)
    return (code + (np.searchsorted(middles, size, "right") > code) * (code & 1) + 8 * np.signbit(value)).astype(
        np.int8
    )


def convert(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *sources: str) -> None:
    *_, result, source = ["", *modifiers]
    if source == "e2m1x2":
        byte = snippet.number(sources[0], TYPES["b8"])
        values = list(np.moveaxis(numerics.unpack_fp4(np.asarray(byte)[..., None], -1), -1, 0))
    else:  # Of two operands, the first goes to the high bits.
        values = [lane for name in reversed(sources) for lane in _lanes(snippet, name, source)]
    if source == "ue8m0x2":
        values = list(map(numerics.from_e8m0, values))
    type_ = result.removesuffix("x2")
    if (type_ not in TYPES and type_ != "e2m1") or len(values) != 1 + result.endswith("x2"):
        raise snippet.unknown()
    if type_ == "e2m1":
        low, high = (_to_fp4(_clamp(value, modifiers).astype(np.float32)) for value in values)
        snippet.write(target, low | high << 4)
    elif values[0].dtype.kind not in "iu":
        lanes = [_narrow(value, type_, modifiers) for value in values]
        snippet.write(target, packed.join(lanes) if lanes[1:] else _signless(lanes[0]))
    elif (dtype := TYPES[type_]).kind not in "iu":
        snippet.write(target, _clamp(numerics.rounded(lambda x: x, values, dtype, _rounding(modifiers)), modifiers))
    else:
        limits = np.iinfo(dtype if "sat" in modifiers else values[0].dtype), np.iinfo(values[0].dtype)
        value = np.clip(values[0], max(each.min for each in limits), min(each.max for each in limits)).astype(dtype)
        # A narrow result fills its register as its own sign says.
        snippet.write(target, _signless(value if value.itemsize >= 4 else value.astype(np.int32)))
