"""Elementwise arithmetic, comparisons and casts."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import numerics
from ..ir import Op
from ..meanings import Flow, meaning
from ..numerics import as_unsigned, unsigned, widen
from ..syntax import parse_constant

if TYPE_CHECKING:
    from ..team import Team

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


@meaning(*_EXACT, flow=Flow.ELEMENTWISE)
def exact(team: Team, op: Op, *operands: Any) -> Any:
    return _EXACT[op.name](*operands)


@meaning(*FLOATING, flow=Flow.ELEMENTWISE)
def floating(team: Team, op: Op, *operands: Any) -> Any:
    return FLOATING[op.name](*map(widen, operands)).astype(op.type.dtype, copy=False)[()]


@meaning("arith.constant", "llvm.mlir.constant", flow=Flow.MIX)
def constant(team: Team, op: Op) -> Any:
    if op.memo is None:
        op.memo = parse_constant(op.attrs["value"], op.type)
    return op.memo


@meaning("ub.poison", "llvm.mlir.undef", "llvm.mlir.poison", flow=Flow.MIX)
def poison(team: Team, op: Op) -> Any:
    return np.zeros(op.type.shape, op.type.dtype)[()] if op.type.kind in ("scalar", "tensor") else None


@meaning("arith.select", flow=Flow.ELEMENTWISE)
def select(team: Team, op: Op, condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b) if condition.ndim else a if condition else b


_ORDER = (operator.lt, operator.le, operator.gt, operator.ge)


@meaning("arith.cmpi", flow=Flow.ELEMENTWISE)
def compare_integers(team: Team, op: Op, a: Any, b: Any) -> Any:
    predicate = op.attrs["predicate"]
    if predicate >= 6:
        a, b = unsigned(a), unsigned(b)
    elif a.dtype == np.bool_:  # as a signed number, true is -1
        a, b = b, a
    return (operator.eq, operator.ne, *_ORDER, *_ORDER)[predicate](a, b)


@meaning("arith.cmpf", flow=Flow.ELEMENTWISE)
def compare_floats(team: Team, op: Op, a: Any, b: Any) -> Any:
    a, b, predicate = widen(a), widen(b), op.attrs["predicate"]
    unordered = np.isnan(a) | np.isnan(b)
    if predicate in (0, 7, 14, 15):
        return {0: unordered & False, 7: ~unordered, 14: unordered, 15: unordered | True}[predicate]
    holds = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)[(predicate - 1) % 7](a, b)
    return holds | unordered if predicate > 7 else holds & ~unordered


@meaning("tt.clampf", flow=Flow.ELEMENTWISE)
def clamp(team: Team, op: Op, x: Any, low: Any, high: Any) -> Any:
    least, most = (np.minimum, np.maximum) if op.attrs["propagateNan"] else (np.fmin, np.fmax)
    return least(most(widen(x), widen(low)), widen(high)).astype(x.dtype)


@meaning("arith.extsi", "arith.sitofp", "arith.index_cast", flow=Flow.ELEMENTWISE)
def from_signed(team: Team, op: Op, x: Any) -> Any:
    return (-x.astype(np.int8) if x.dtype == np.bool_ else x).astype(op.type.dtype)


@meaning("arith.extui", "arith.uitofp", "arith.index_castui", flow=Flow.ELEMENTWISE)
def from_unsigned(team: Team, op: Op, x: Any) -> Any:
    return unsigned(x).astype(op.type.dtype)


@meaning("arith.trunci", flow=Flow.ELEMENTWISE)
def truncate(team: Team, op: Op, x: Any) -> Any:
    return (x & 1 if op.type.element == "i1" else x).astype(op.type.dtype)


@meaning("arith.fptosi", flow=Flow.ELEMENTWISE)
def to_signed(team: Team, op: Op, x: Any) -> Any:
    return numerics.to_integer(x, op.type.dtype)


@meaning("arith.fptoui", flow=Flow.ELEMENTWISE)
def to_unsigned(team: Team, op: Op, x: Any) -> Any:
    dtype = op.type.dtype
    return numerics.to_integer(x, dtype if dtype == np.bool_ else np.dtype(f"u{dtype.itemsize}")).view(dtype)


@meaning("arith.extf", "arith.truncf", "tt.fp_to_fp", flow=Flow.ELEMENTWISE)
def convert_float(team: Team, op: Op, x: Any) -> Any:
    return numerics.to_float(x, op.type.dtype, towards_zero=op.attrs.get("rounding") == 0)


@meaning("arith.bitcast", "tt.bitcast", "tt.int_to_ptr", flow=Flow.ELEMENTWISE)
def bitcast(team: Team, op: Op, x: Any) -> Any:
    return x.view(op.type.dtype)


@meaning("ttg.fp4_to_fp", flow=Flow.MIX)
def fp4_to_fp(team: Team, op: Op, packed: Any) -> Any:
    return numerics.unpack_fp4(packed, op.attrs["axis"]).astype(op.type.dtype)
