"""Arithmetic where a GPU and NumPy differ."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np


def unsigned(value: Any) -> Any:
    return value if value.dtype == np.bool_ else value.view(f"u{value.dtype.itemsize}")


def as_unsigned(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(unsigned, values)).view(values[0].dtype)


def widen(value: Any) -> Any:
    return value if value.dtype == np.float64 else value.astype(np.float32, copy=False)


def divide_towards_zero(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b


def multiply_high(a: Any, b: Any) -> Any:
    """The upper half of a product."""
    bits = 8 * a.dtype.itemsize
    wide: Any = f"{a.dtype.kind}8" if bits < 64 else object
    product = np.asarray(np.asarray(a).astype(wide) * np.asarray(b).astype(wide), wide)
    return np.asarray(product >> np.array(bits, wide), wide).astype(a.dtype)[()]


def _bits(value: Any) -> Any:
    """With one more axis, the lowest bit first."""
    return np.unpackbits(np.ascontiguousarray(np.asarray(value)[..., None]).view(np.uint8), -1, bitorder="little")


def count_ones(value: Any) -> Any:
    return _bits(value).sum(-1, np.int32)


def leading_zeros(value: Any) -> Any:
    return (_bits(value)[..., ::-1].cumsum(-1) == 0).sum(-1, np.int32)


def reverse_bits(value: Any) -> Any:
    return np.packbits(_bits(value), -1, bitorder="big")[..., ::-1].copy().view(value.dtype)[..., 0][()]


def permute_bytes(low: Any, high: Any, selector: Any) -> Any:
    """Each four bits of `selector` pick one of eight bytes, or with their highest the sign of one."""
    pool, result = unsigned(high).astype(np.int64) << 32 | unsigned(low).astype(np.int64), np.int64(0)
    for at in range(4):
        choice = selector.astype(np.int64) >> 4 * at
        byte = pool >> 8 * (choice & 7) & 0xFF
        result = result | np.where(choice & 8, (byte >> 7) * 0xFF, byte) << 8 * at
    return result.astype(np.int32)


def saturate(value: Any) -> Any:
    """To between 0 and 1; NaN gives 0."""
    return np.fmin(np.fmax(value, 0), 1)


TO_WHOLE = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}


def square_root(value: Any) -> Any:
    """Of a `Fraction`, near enough to round any float rightly."""
    if not isinstance(value, Fraction):
        return np.sqrt(value)
    return Fraction(math.isqrt(value.numerator * value.denominator << 256), value.denominator << 128)


def rounded(function: Callable[..., Any], operands: Sequence[Any], dtype: np.dtype[Any], mode: str) -> Any:
    """The function's exact result, rounded to the nearest (rn), to zero (rz), down (rd) or up (ru)."""
    operands = [x if x.dtype.kind in "iu" else x.astype(np.float64) for x in np.broadcast_arrays(*operands)]
    wide = np.asarray(function(*operands))
    result = np.array(wide, dtype)
    if mode == "rn":
        return result[()]
    for at in np.ndindex(result.shape):
        if all(math.isfinite(x[at]) for x in (*operands, wide)):
            exact = function(*(Fraction(x[at].item()) for x in operands))
            result[at] = float(exact)
            near = float(result[at])
            goes_up = mode == "ru" or (mode == "rz" and exact < 0)
            if near < exact if goes_up else near > exact:
                result[at] = np.nextafter(result[at], np.array(math.inf if goes_up else -math.inf, dtype))
    return result[()]


def to_integer(value: Any, dtype: np.dtype[Any]) -> Any:
    """Rounds towards zero and saturates; NaN gives 0."""
    if dtype == np.bool_:
        return value != 0
    limits, value = np.iinfo(dtype), np.nan_to_num(value.astype(np.float64))
    inside = np.maximum(value, limits.min).astype(dtype)
    return np.where(value >= limits.max, np.array(limits.max, dtype), inside)[()]


def to_float(value: Any, dtype: np.dtype[Any], towards_zero: bool = False) -> Any:
    value = widen(value)
    if dtype.itemsize == 1:  # conversions to fp8 saturate
        largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call, unused-ignore]
        value = np.clip(value, -largest, largest)
    result = value.astype(dtype)
    if towards_zero:
        too_far = np.abs(result.astype(value.dtype)) > np.abs(value)
        result = (unsigned(result) - too_far.astype(f"u{dtype.itemsize}")).view(dtype)
    return result


def truncate_to_tf32(value: Any) -> Any:
    """Tensor cores ignore the low 13 bits of an fp32 operand."""
    return (value.view(np.int32) & np.int32(-1 << 13)).view(np.float32)


def round_to_tf32(value: Any) -> Any:
    bits = value.view(np.int32)
    return np.where(np.isfinite(value), truncate_to_tf32(bits + 0xFFF + (bits >> 13 & 1)), value)


def from_e8m0(exponents: Any) -> Any:
    return np.where(exponents == 255, np.nan, np.exp2(exponents.astype(np.float32) - 127)).astype(np.float32)


def unpack_fp4(packed: Any, axis: int) -> Any:
    """Two e2m1 numbers from each byte, the low one first."""
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
    codes, axis = unsigned(packed), axis % packed.ndim
    pairs = np.concatenate([magnitudes, -magnitudes])[np.stack([codes & 15, codes >> 4], axis + 1)]
    return pairs.reshape(*packed.shape[:axis], -1, *packed.shape[axis + 1 :])
