"""Asynchronous matrix products."""

from __future__ import annotations

from typing import Any

import triton.language as tl

from .._compat import versions
from ._clusters import is_paired
from ._trace import Trace, choice, constant, describe, flag, given, operation, plain
from ._values import in_tensor_memory, one_barrier, one_buffer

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

    On Blackwell, A is a buffer too, and `acc` is one in tensor memory that takes the result. The dot arrives on each of
    `mBarriers` when it is done; with neither those nor `force_async`, the call waits for it.
    """
    if getattr(A, "dtype", None) == tl.float32 and input_precision is not None:
        choice("input_precision of an asynchronous fp32 dot", input_precision, "tf32")
    if trace.is_blackwell:
        return _dot_in_tensor_memory(trace, A, B, acc, use_acc, pred, plain(mBarriers), two_ctas, force_async)
    for name in given(pred=pred, mBarriers=mBarriers, two_ctas=two_ctas):
        trace.require_blackwell(f"async_dot({name}=...)")
    in_registers = isinstance(A, tl.tensor)
    a, b = A if in_registers else one_buffer(trace, "A", A), one_buffer(trace, "B", B)
    shape, allowed = _product_shape(a, b), _ACCUMULATORS[a.dtype.name]
    if acc is None:
        acc = trace.semantic.full(shape, 0, tl.int32 if a.dtype.is_int() else out_dtype)
    if not isinstance(acc, tl.tensor) or plain(acc.shape) != shape or acc.dtype not in allowed:
        raise TypeError(f"acc must be a {' or '.join(map(str, allowed))} tensor of shape {shape}, not {describe(acc)}")
    operands = [b.handle, trace.predicate(use_acc, "use_acc"), *([] if in_registers else [a.handle])]
    return trace.emit("dot", *operands, tensors=[a, acc] if in_registers else [acc], tensor_results=[acc.type])[0]


def _dot_in_tensor_memory(
    trace: Trace, A: Any, B: Any, acc: Any, use_acc: Any, pred: Any, barriers: Any, two_ctas: Any, force_async: Any
) -> Any:
    if not in_tensor_memory(acc):
        raise TypeError(
            f"on sm_100, acc must be a buffer from local_alloc(..., storage_kind.tmem), not {describe(acc)}"
        )
    if not isinstance(barriers, list):
        raise TypeError(f"mBarriers must be a list of mbarriers, not {describe(barriers)}")
    a, b = one_buffer(trace, "A", A, may_be_tmem=True), one_buffer(trace, "B", B)
    acc, paired = one_buffer(trace, "acc", acc, may_be_tmem=True), is_paired(trace, two_ctas)
    is_async = flag("force_async", force_async) or bool(barriers)
    rows, columns = _product_shape(a, b)
    shape, dtype = [rows, columns * 2 if paired else columns], _ACCUMULATORS[a.dtype.name][0]
    if list(acc.type.shape) != shape or acc.dtype != dtype:
        halves = ", since B is half of the pair's columns" * paired
        raise TypeError(f"acc must be {dtype}{shape}{halves}, and is {describe(acc)}")
    if dtype.is_int() and not versions.has_integer_tcgen05_dots():
        raise NotImplementedError(f"an int8 dot on sm_100 needs Triton 3.8 or later, not {versions.triton_version()}")
    if paired and rows != 128:
        raise ValueError(f"a two_ctas dot has 128 rows in each CTA, not {rows}")
    if paired and not is_async:
        raise ValueError("a two_ctas dot cannot wait for itself: give it mBarriers, or force_async and a commit")
    operands = [a.handle, b.handle, acc.handle, trace.predicate(use_acc, "use_acc"), trace.predicate(pred)]
    signalled = [_signalled(trace, "each of mBarriers", barrier) for barrier in barriers]
    trace.emit("mma", *operands, *signalled, is_async=is_async, paired=paired)
    return acc


def _signalled(trace: Trace, name: str, barrier: Any) -> Any:
    barrier = one_barrier(trace, name, barrier)
    if barrier.type.per_thread:
        raise TypeError(f"a dot arrives once, so {name} must come from alloc_barriers, not alloc_warp_barrier")
    return barrier.handle


@operation
def tcgen05_commit(trace: Trace, mBarrier: Any, two_ctas: Any = False) -> None:
    """Arrives on `mBarrier` once the task's earlier dots are done; with `two_ctas`, in both CTAs of the pair."""
    trace.require_blackwell("tlx.tcgen05_commit")
    trace.emit("commit_dots", _signalled(trace, "mBarrier", mBarrier), paired=is_paired(trace, two_ctas))


@operation
def async_dot_wait(trace: Trace, pendings: Any, inp: Any) -> Any:
    """Waits until at most the newest `pendings` dots are in flight. Returns `inp`, a dot's result or several."""
    if trace.is_blackwell:
        raise NotImplementedError("async_dot_wait needs a Hopper GPU: on sm_100, wait on one of the dot's mBarriers")
    values = inp if isinstance(inp, list) else [inp]
    if not values or not all(isinstance(value, tl.tensor) and value.type.is_block() for value in values):
        raise TypeError(f"inp must be what tlx.async_dot returned, or a tuple of such, not {describe(inp)}")
    types = [value.type for value in values]
    results = trace.emit("wait_dots", tensors=values, tensor_results=types, pendings=constant("pendings", pendings))
    return tl.tuple(results) if isinstance(inp, list) else results[0]
