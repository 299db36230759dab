"""Elementwise arithmetic, comparisons and casts."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import numerics
from ..execution.handlers import Flow, handler
from ..execution.partition import Partition
from ..ir.module import Op
from ..ir.syntax import parse_constant
from ..numerics import as_unsigned, unsigned, widen

# Functions whose result has the operands' type as it is.
_EXACT: dict[str, Callable[..., Any]] = {
    "arith.addi": lambda a, b: a ^ b if a.dtype == np.bool_ else a + b,
    "arith.subi": lambda a, b: a ^ b if a.dtype == np.bool_ else a - b,
    "arith.muli": operator.mul,
    "arith.divsi": numerics.divide_towards_zero,
    "arith.divui": as_unsigned(np.floor_divide),
    "arith.floordivsi": np.floor_divide,
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.ceildivui": as_unsigned(lambda a, b: a // b + (a % b != 0)),
    "arith.remsi": np.fmod,
    "arith.remui": as_unsigned(np.remainder),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": as_unsigned(np.right_shift),
    "arith.minsi": np.minimum,
    "arith.maxsi": np.maximum,
    "arith.minui": as_unsigned(np.minimum),
    "arith.maxui": as_unsigned(np.maximum),
    "math.absi": np.abs,
    "tt.mulhiui": as_unsigned(numerics.multiply_high),
}

# Functions that are computed in fp32 or fp64, and rounded to the result's type.
FLOATING: dict[str, Callable[..., Any]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    **dict.fromkeys(("arith.divf", "tt.precise_divf", "tt.approx_divf"), np.divide),
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.minimumf": np.minimum,
    "arith.maximumf": np.maximum,
    "arith.minnumf": np.fmin,
    "arith.maxnumf": np.fmax,
    "math.absf": np.abs,
    "math.fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "math.erf": np.vectorize(math.erf, otypes=[np.float64]),
    "math.rsqrt": lambda a: 1 / np.sqrt(a),
    "tt.precise_sqrt": np.sqrt,
    **{f"math.{name}": getattr(np, name) for name in ("exp", "exp2", "log", "log2", "sin", "cos", "tanh", "sqrt")},
    **{f"math.{name}": getattr(np, name) for name in ("floor", "ceil", "trunc")},
}


@handler(*_EXACT, flow=Flow.ELEMENTWISE)
def exact(partition: Partition, op: Op, *operands: Any) -> Any:
    return _EXACT[op.name](*operands)


@handler(*FLOATING, flow=Flow.ELEMENTWISE)
def floating(partition: Partition, op: Op, *operands: Any) -> Any:
    return FLOATING[op.name](*map(widen, operands)).astype(op.type.dtype, copy=False)[()]


@handler("arith.constant", "llvm.mlir.constant", flow=Flow.MIX)
def constant(partition: Partition, op: Op) -> Any:
    if op.memo is None:
        op.memo = parse_constant(op.attrs["value"], op.type)
    return op.memo


@handler("ub.poison", "llvm.mlir.undef", "llvm.mlir.poison", flow=Flow.MIX)
def poison(partition: Partition, op: Op) -> Any:
    return np.zeros(op.type.shape, op.type.dtype)[()] if op.type.kind in ("scalar", "tensor") else None


@handler("arith.select", flow=Flow.ELEMENTWISE)
def select(partition: Partition, op: Op, condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b) if condition.ndim else a if condition else b


_ORDER = (operator.lt, operator.le, operator.gt, operator.ge)


@handler("arith.cmpi", flow=Flow.ELEMENTWISE)
def compare_integers(partition: Partition, op: Op, a: Any, b: Any) -> Any:
    predicate = op.attrs["predicate"]
    if predicate >= 6:
        a, b = unsigned(a), unsigned(b)
    elif a.dtype == np.bool_:  # as a signed number, true is -1
        a, b = b, a
    return (operator.eq, operator.ne, *_ORDER, *_ORDER)[predicate](a, b)


@handler("arith.cmpf", flow=Flow.ELEMENTWISE)
def compare_floats(partition: Partition, op: Op, a: Any, b: Any) -> Any:
    a, b, predicate = widen(a), widen(b), op.attrs["predicate"]
    unordered = np.isnan(a) | np.isnan(b)
    if predicate in (0, 7, 14, 15):
        return {0: unordered & False, 7: ~unordered, 14: unordered, 15: unordered | True}[predicate]
    holds = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)[(predicate - 1) % 7](a, b)
    return holds | unordered if predicate > 7 else holds & ~unordered


@handler("tt.clampf", flow=Flow.ELEMENTWISE)
def clamp(partition: Partition, op: Op, x: Any, low: Any, high: Any) -> Any:
    least, most = (np.minimum, np.maximum) if op.attrs["propagateNan"] else (np.fmin, np.fmax)
    return least(most(widen(x), widen(low)), widen(high)).astype(x.dtype)


@handler("arith.extsi", "arith.sitofp", "arith.index_cast", flow=Flow.ELEMENTWISE)
def from_signed(partition: Partition, op: Op, x: Any) -> Any:
    return (-x.astype(np.int8) if x.dtype == np.bool_ else x).astype(op.type.dtype)


@handler("arith.extui", "arith.uitofp", "arith.index_castui", flow=Flow.ELEMENTWISE)
def from_unsigned(partition: Partition, op: Op, x: Any) -> Any:
    return unsigned(x).astype(op.type.dtype)


@handler("arith.trunci", flow=Flow.ELEMENTWISE)
def truncate(partition: Partition, op: Op, x: Any) -> Any:
    return (x & 1 if op.type.element == "i1" else x).astype(op.type.dtype)


@handler("arith.fptosi", flow=Flow.ELEMENTWISE)
def to_signed(partition: Partition, op: Op, x: Any) -> Any:
    return numerics.to_integer(x, op.type.dtype)


@handler("arith.fptoui", flow=Flow.ELEMENTWISE)
def to_unsigned(partition: Partition, op: Op, x: Any) -> Any:
    dtype = op.type.dtype
    return numerics.to_integer(x, dtype if dtype == np.bool_ else np.dtype(f"u{dtype.itemsize}")).view(dtype)


@handler("arith.extf", "arith.truncf", "tt.fp_to_fp", flow=Flow.ELEMENTWISE)
def convert_float(partition: Partition, op: Op, x: Any) -> Any:
    return numerics.to_float(x, op.type.dtype, towards_zero=op.attrs.get("rounding") == 0)


@handler("arith.bitcast", "tt.bitcast", "tt.int_to_ptr", flow=Flow.ELEMENTWISE)
def bitcast(partition: Partition, op: Op, x: Any) -> Any:
    return x.view(op.type.dtype)


def spread_over_pairs(op: Op, values: list[Any], tags: list[Any]) -> Any:
    return np.repeat(tags[0], 2, op.attrs["axis"])


@handler("ttg.fp4_to_fp", flow=Flow.MIX, spread=spread_over_pairs)
def fp4_to_fp(partition: Partition, op: Op, packed: Any) -> Any:
    return numerics.unpack_fp4(packed, op.attrs["axis"]).astype(op.type.dtype)
