"""For each function, the launches that one compiled kernel serves: its settings are fixed, and its sizes are not."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import triton.language as tl

from ._shared import choices
from ._shared.launch import Launch
from ._shared.operands import is_describable
from ._shared.shapes import DEPTHS, check_attention, lse_shape

_DTYPES = {"fp16": tl.float16, "bf16": tl.bfloat16, "fp32": tl.float32}
_SPELLINGS = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32"}
_LARGE = 8192  # the size that default settings suit


def dtype_name(dtype: Any) -> str:
    """Triton's name for a type of Triton, PyTorch or NumPy, or for its name there."""
    name = str(dtype.__name__ if isinstance(dtype, type) else dtype).removeprefix("torch.")
    return _SPELLINGS.get(name, name)


@dataclasses.dataclass
class Blank:
    """Stands in for a dense tensor."""

    shape: tuple[int, ...]
    dtype: Any
    by_columns: bool = False

    def data_ptr(self) -> int:
        return 0

    def new_empty(self, shape: tuple[int, ...]) -> Blank:
        return Blank(shape, self.dtype)

    def element_size(self) -> int:
        return int(self.dtype.primitive_bitwidth) // 8

    def stride(self) -> tuple[int, ...]:
        if self.by_columns:
            return 1, self.shape[0]
        return tuple(math.prod(self.shape[at + 1 :]) for at in range(len(self.shape)))


class Recipe(NamedTuple):
    example: dict[str, Any]  # a stand-in for each tensor that the caller passes
    plan: Callable[..., Launch]  # takes those, `scratch(shape)` for fp32 tensors, `num_sms`, and any keywords


class _Request:
    """The caller's settings. Those of every architecture are taken out one by one; the rest are the kernel's own."""

    def __init__(self, owner: str, given: dict[str, Any]) -> None:
        self._owner, self._given = owner, dict(given)
        self._taken: list[str] = []

    def take(self, name: str, default: Any) -> Any:
        self._taken.append(name)
        return choices.checked(name, choices.or_else(self._given.pop(name, None), default), type(default))

    def dtype(self, *allowed: str) -> Any:
        self._taken.append("dtype")
        given = choices.or_else(self._given.pop("dtype", None), allowed[0])
        if (name := dtype_name(given)) not in allowed:
            raise ValueError(f"dtype is {' or '.join(map(repr, allowed))}, not {given!r}")
        return _DTYPES[name]

    def rest(self, settings_type: Any) -> Any:
        return choices.parse(settings_type, self._given, self._owner, self._taken)


class _NoSettings(NamedTuple):
    pass


def _check_layout(name: str, tensor: Any, by_columns: bool = False) -> None:
    if not is_describable(tensor, by_columns):
        lines = "columns" if by_columns else "rows"
        raise ValueError(
            f"{name} must have contiguous {lines} that start at multiples of 16 bytes, and its strides are "
            f"{tuple(tensor.stride())}"
        )


def _matmul(kernel: Any, request: _Request, num_sms: int) -> Recipe:
    dtype = request.dtype("fp16", "bf16")
    transposed = request.take("a_transposed", False), request.take("b_transposed", False)
    settings = request.rest(kernel.Settings)
    schedule = kernel.choose(settings, _LARGE, _LARGE, num_sms, transposed)

    def plan(a: Any, b: Any, c: Any, scratch: Any, num_sms: int) -> Any:
        shapes = [tuple(matrix.shape) for matrix in (a, b, c)]
        if [*map(len, shapes)] != [2] * 3 or shapes[1:] != [(a.shape[1], c.shape[1]), (a.shape[0], b.shape[1])]:
            raise ValueError(f"matmul takes shapes (M, K), (K, N) and (M, N), not {', '.join(map(str, shapes))}")
        for name, matrix, by_columns in zip("abc", (a, b, c), (*transposed, False), strict=True):
            _check_layout(name, matrix, by_columns)
        return kernel.plan(a, b, c, schedule, None if settings.persistent is False else num_sms)

    blanks = (Blank((_LARGE, _LARGE), dtype, by_columns) for by_columns in (*transposed, False))
    return Recipe(dict(zip("abc", blanks, strict=True)), plan)


def _attention(kernel: Any, request: _Request, num_sms: int) -> Recipe:
    dtype, depth, causal = request.dtype("fp16", "bf16"), request.take("depth", 128), request.take("causal", False)
    choices.one_of("depth", depth, DEPTHS)
    schedule = kernel.choose(request.rest(kernel.Settings), depth, causal, None)

    def plan(q: Any, k: Any, v: Any, o: Any, scratch: Any, num_sms: int, scale: float = depth**-0.5) -> Any:
        check_attention(q.shape, k.shape, v.shape)
        if q.shape[3] != depth or o.shape != q.shape:
            raise ValueError(f"q and o must have one shape, with a depth of {depth}; not {q.shape} and {o.shape}")
        if not 0 < scale < math.inf:
            raise ValueError(f"scale must be positive and finite, not {scale}")
        for name, tensor in zip("qkvo", (q, k, v, o), strict=True):
            _check_layout(name, tensor)
        return kernel.plan(q, k, v, o, scratch(lse_shape(q)), float(scale), schedule, num_sms)

    return Recipe(dict.fromkeys("qkvo", Blank((2, 2, _LARGE, depth), dtype)), plan)


def _layer_norm(kernel: Any, request: _Request, num_sms: int) -> Recipe:
    dtype, columns = request.dtype("fp16", "bf16", "fp32"), request.take("columns", 4096)
    request.rest(_NoSettings)
    if not 0 < columns <= kernel.LONGEST_ROW or columns * dtype.primitive_bitwidth % 128:
        raise ValueError(f"columns must be from 1 to {kernel.LONGEST_ROW}, and a multiple of 16 bytes; not {columns}")

    def plan(x: Any, weight: Any, bias: Any, y: Any, scratch: Any, num_sms: int, eps: float = 1e-5) -> Any:
        shapes = [tuple(tensor.shape) for tensor in (x, weight, bias, y)]
        if shapes != [(x.shape[0], columns), (columns,), (columns,), shapes[0]]:
            raise ValueError(f"x and y must have shape (rows, {columns}), and the others ({columns},); not {shapes}")
        _check_layout("x", x)
        if (*weight.stride(), *bias.stride(), *y.stride()) != (1, 1, columns, 1):
            raise ValueError("weight, bias and y must be contiguous")
        mean, rstd = scratch(x.shape[:1]), scratch(x.shape[:1])
        return kernel.plan(x, weight, bias, y, mean, rstd, float(eps), num_sms)

    matrix, vector = Blank((_LARGE, columns), dtype), Blank((columns,), dtype)
    return Recipe({"x": matrix, "weight": vector, "bias": vector, "y": matrix}, plan)


NAMES = {"matmul": _matmul, "attention": _attention, "layer_norm": _layer_norm}


def make(name: str, kernel: Any, owner: str, settings: dict[str, Any], num_sms: int) -> Recipe:
    return NAMES[name](kernel, _Request(owner, settings), num_sms)
