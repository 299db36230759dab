"""Arithmetic where a GPU and NumPy differ."""

from __future__ import annotations

from collections.abc import Callable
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
    """The upper half of an unsigned product."""
    bits = 8 * a.dtype.itemsize
    wide = np.uint64 if bits < 64 else object
    product = np.asarray(np.asarray(a).astype(wide) * np.asarray(b).astype(wide), wide)
    return np.asarray(product >> np.array(bits, wide), wide).astype(a.dtype)[()]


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


def unpack_fp4(packed: Any, axis: int) -> Any:
    """Two e2m1 numbers from each byte, the low one first."""
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
    codes, axis = unsigned(packed), axis % packed.ndim
    pairs = np.concatenate([magnitudes, -magnitudes])[np.stack([codes & 15, codes >> 4], axis + 1)]
    return pairs.reshape(*packed.shape[:axis], -1, *packed.shape[axis + 1 :])
