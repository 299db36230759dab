"""A launch's arguments. A tensor is anything with the few methods of PyTorch's that are used here."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

COUNTER_BYTES = 16
ALIGNMENT = 16
MOST_SHARED_BYTES = 227 * 1024


def cdiv(dividend: int, divisor: int) -> int:
    """Triton's own costs microseconds, as does its `next_power_of_2`."""
    return (dividend + divisor - 1) // divisor


def next_power_of_2(number: int) -> int:
    return 1 << (number - 1).bit_length()


def is_describable(tensor: Any, transposed: bool = False) -> bool:
    """Whether its last dimension is contiguous and its rows start at multiples of 16 bytes, or its transpose's."""
    *outer, (length, stride) = list(zip(tensor.shape, tensor.stride(), strict=True))[:: -1 if transposed else 1]
    aligned = all(size == 1 or (step > 0 and step * tensor.element_size() % ALIGNMENT == 0) for size, step in outer)
    return aligned and (stride == 1 or length == 1) and tensor.data_ptr() % ALIGNMENT == 0


def describe(tensor: Any, block: Sequence[int], transposed: bool = False) -> Any:
    """A descriptor of the tensor, or of its transpose, with blocks that span the last dimensions."""
    order = slice(None, None, -1 if transposed else 1)
    shape, strides = list(tensor.shape)[order], list(tensor.stride())[order]
    # The stride of a dimension of one element means nothing, but must be valid.
    strides = [ALIGNMENT if size == 1 else stride for size, stride in zip(shape[:-1], strides, strict=False)]
    return TensorDescriptor(tensor, shape, [*strides, 1], [1] * (len(shape) - len(block)) + list(block)[order])


@functools.lru_cache(maxsize=None, typed=True)
def constants(schedule: Any) -> Any:
    """A named tuple whose fields a kernel can use in shapes and conditions."""
    return type(schedule)(*map(tl.constexpr, schedule))


def tile_counter(beside: Any) -> Any:
    """Uninitialised room for a launch's tile queue, on that tensor's device."""
    return beside.new_empty((COUNTER_BYTES // beside.element_size(),))
