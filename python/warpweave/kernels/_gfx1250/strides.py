"""The strides that TDM can follow."""

from __future__ import annotations

from typing import Any

# Triton 3.7 finds a wave's share of a copy, up to 128 rows in, with 32-bit arithmetic.
_LONGEST = 2**24


def row_stride(name: str, tensor: Any, transposed: bool = False) -> int:
    """In elements. That of a single row means nothing, and is 0."""
    axis = -1 if transposed else -2
    stride: int = tensor.stride()[axis] if tensor.shape[axis] > 1 else 0
    if stride >= _LONGEST:
        raise ValueError(f"on gfx1250 the rows of {name} must be under {_LONGEST} elements apart, not {stride}")
    return stride
