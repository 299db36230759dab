"""TMA descriptors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..ir.syntax import Array


class Descriptor(NamedTuple):
    base: np.int64
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    pads_with_nan: bool = False
    rounds_to_tf32: bool = False

    def block(self, corner: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The pointers of the block at `corner`, and which of them are inside the tensor."""
        full = (1,) * (len(self.shape) - len(shape)) + shape
        pointers: Any = self.base
        inside: Any = np.True_
        for start, steps, size, stride in zip(
            corner, np.indices(full, sparse=True), self.shape, self.strides, strict=True
        ):
            at = steps + int(start)
            pointers = pointers + at * stride
            inside = inside & (at >= 0) & (at < size)
        return pointers.reshape(shape), inside.reshape(shape)

    def rows(self, rows: Array, column: Any, width: int) -> tuple[Array, Array]:
        """The same for `width` elements of each of a matrix's `rows`."""
        pointers, inside = self.block((0, column), (1, width))
        at = rows.astype(np.int64)[:, None]
        return pointers + at * self.strides[0], inside & (at >= 0) & (at < self.shape[0])
