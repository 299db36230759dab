"""Asynchronous matrix products."""

from __future__ import annotations

from typing import Any

import triton.language as tl

from ._trace import Trace, choice, constant, describe, operation, plain, refuse
from ._values import one_buffer

_FP8 = ("fp8e4nv", "fp8e5")
# The accumulators that each type of operand can have.
_ACCUMULATORS = {
    "fp16": (tl.float32, tl.float16),
    "bf16": (tl.float32,),
    "fp32": (tl.float32,),
    "int8": (tl.int32,),
    **dict.fromkeys(_FP8, (tl.float32, tl.float16)),
}


def _product_shape(a: Any, b: Any) -> list[int]:
    left, right = plain(a.shape), plain(b.shape)
    if len(left) != 2 or len(right) != 2 or left[1] != right[0]:
        raise ValueError(f"cannot multiply matrices of shapes {left} and {right}")
    if a.dtype.name not in _ACCUMULATORS or (a.dtype != b.dtype and not {a.dtype.name, b.dtype.name} <= set(_FP8)):
        raise TypeError(f"A and B must both be one of {', '.join(_ACCUMULATORS)}, not {a.dtype} and {b.dtype}")
    depth = 256 // a.dtype.primitive_bitwidth
    if left[0] < 64 or right[1] < 16 or left[1] < depth:
        raise ValueError(
            f"async_dot on {a.dtype} needs M >= 64, N >= 16 and K >= {depth}; A is {left} and B is {right}"
        )
    return [left[0], right[1]]


@operation
def async_dot(
    trace: Trace,
    A: Any,
    B: Any,
    acc: Any = None,
    use_acc: Any = None,
    pred: Any = None,
    mBarriers: Any = (),
    two_ctas: Any = False,
    force_async: Any = False,
    input_precision: Any = None,
    out_dtype: Any = tl.float32,
) -> Any:
    """Starts `A @ B + acc`. B is a buffer; A is a buffer or a tensor. `async_dot_wait` makes the result readable.

    Where `use_acc` is false, `acc` is overwritten instead.
    """
    refuse("async_dot", "a Blackwell GPU", pred=pred, mBarriers=plain(mBarriers), two_ctas=two_ctas)
    in_registers = isinstance(A, tl.tensor)
    a, b = A if in_registers else one_buffer(trace, "A", A), one_buffer(trace, "B", B)
    shape, allowed = _product_shape(a, b), _ACCUMULATORS[a.dtype.name]
    if a.dtype == tl.float32 and input_precision is not None:
        choice("input_precision of an asynchronous fp32 dot", input_precision, "tf32")
    if acc is None:
        acc = trace.semantic.full(shape, 0, tl.int32 if a.dtype.is_int() else out_dtype)
    if not isinstance(acc, tl.tensor) or plain(acc.shape) != shape or acc.dtype not in allowed:
        raise TypeError(f"acc must be a {' or '.join(map(str, allowed))} tensor of shape {shape}, not {describe(acc)}")
    operands = [b.handle, trace.predicate(use_acc, "use_acc"), *([] if in_registers else [a.handle])]
    return trace.emit("dot", *operands, tensors=[a, acc] if in_registers else [acc], tensor_results=[acc.type])[0]


@operation
def async_dot_wait(trace: Trace, pendings: Any, inp: Any) -> Any:
    """Waits until at most the newest `pendings` dots are in flight. Returns `inp`, a dot's result or several."""
    values = inp if isinstance(inp, list) else [inp]
    if not values or not all(isinstance(value, tl.tensor) and value.type.is_block() for value in values):
        raise TypeError(f"inp must be what tlx.async_dot returned, or a tuple of such, not {describe(inp)}")
    types = [value.type for value in values]
    results = trace.emit("wait_dots", tensors=values, tensor_results=types, pendings=constant("pendings", pendings))
    return tl.tuple(results) if isinstance(inp, list) else results[0]
