"""Calls to libdevice and to AMD's OCML."""

from __future__ import annotations

import ctypes
import math
import operator
import re
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import numerics
from ..execution.handlers import Flow, handler
from ..execution.partition import Partition
from ..ir.module import Op
from ..numerics import as_unsigned, unsigned
from .arithmetic import FLOATING

_LIBM = ctypes.CDLL("libm.so.6")


def _each(function: Callable[..., float]) -> Callable[..., Any]:
    return np.vectorize(function, otypes=[np.float64])


def _from_libm(name: str, *before: Any, result: Any = ctypes.c_double) -> Callable[..., Any]:
    """`before` are the types of its arguments ahead of the last, which is a double."""
    return _each(ctypes.CFUNCTYPE(result, *before, ctypes.c_double)((name, _LIBM)))


@_each
def _normal_quantile(p: float) -> float:
    return statistics.NormalDist().inv_cdf(p) if 0 < p < 1 else {0: -math.inf, 1: math.inf}.get(p, math.nan)  # type: ignore[call-overload]


def _erfinv(y: Any) -> Any:
    """Near 0 the quantile has lost the argument's low bits, and the series is exact."""
    series = math.sqrt(math.pi) / 2 * y * (1 + math.pi / 12 * y**2 + 7 * math.pi**2 / 480 * y**4)
    return np.where(np.abs(y) < 1e-3, series, np.copysign(_normal_quantile((1 - np.abs(y)) / 2), y) / math.sqrt(2))


def _erfcx(x: Any) -> Any:
    series = (1 - 1 / (2 * x**2) + 3 / (4 * x**4) - 15 / (8 * x**6)) / (x * math.sqrt(math.pi))
    return np.where(x > 25, series, np.exp(x * x) * _each(math.erfc)(x))


def _bessel_i1(x: Any) -> Any:
    term = total = x / 2
    for k in range(1, 600):
        term = term * (x * x / 4) / (k * (k + 1))
        total = total + term
    return total


def _norm(*values: Any) -> Any:
    return np.hypot.reduce(np.broadcast_arrays(*values))


def _round_away(x: Any) -> Any:
    return np.trunc(x) + np.copysign(np.abs(x - np.trunc(x)) >= 0.5, x)


def _wide(function: Callable[..., Any], is_unsigned: bool = False) -> Callable[..., Any]:
    return lambda *values: function(*((unsigned(x) if is_unsigned else x).astype(np.int64) for x in values))


_SAME_NAME = ("tan", "sinh", "cosh", "log10", "log1p", "expm1", "cbrt", "hypot", "rint", "fmod", "fmin", "fmax", "fabs")
# These get floats as fp64.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name.removeprefix("math."): function for name, function in FLOATING.items() if name.startswith("math.")},
    **{name: getattr(np, name) for name in (*_SAME_NAME, "copysign", "isnan", "isinf", "isfinite", "signbit")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    **{name: _from_libm(name) for name in ("erfc", "j0", "j1", "y0", "y1", "lgamma", "tgamma", "logb")},
    **{name: _from_libm(name, ctypes.c_int) for name in ("jn", "yn")},
    **{name: _from_libm(name, ctypes.c_double) for name in ("fdim", "remainder")},
    **dict.fromkeys(("abs", "llabs", "iabs"), np.abs),
    **dict.fromkeys(("pow", "powi", "pown"), np.power),
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("round", "llround"), _round_away),
    **dict.fromkeys(("ldexp", "scalbn"), np.ldexp),
    **dict.fromkeys(("i0", "cyl_bessel_i0"), np.i0),
    **dict.fromkeys(("i1", "cyl_bessel_i1"), _bessel_i1),
    **dict.fromkeys(("norm3d", "norm4d"), _norm),
    **dict.fromkeys(("rhypot", "rnorm3d", "rnorm4d"), lambda *values: 1 / _norm(*values)),
    **dict.fromkeys(("popc", "popcll", "popcount"), numerics.count_ones),
    **dict.fromkeys(("clz", "clzll"), numerics.leading_zeros),
    **dict.fromkeys(("brev", "brevll"), numerics.reverse_bits),
    **dict.fromkeys(("ffs", "ffsll"), lambda x: 8 * x.itemsize - numerics.leading_zeros(x & -x)),
    **dict.fromkeys(("mulhi", "mul64hi"), numerics.multiply_high),
    **dict.fromkeys(("umulhi", "umul64hi"), as_unsigned(numerics.multiply_high)),
    **{f"{u}hadd": _wide(lambda a, b: a + b >> 1, bool(u)) for u in ("", "u")},
    **{f"{u}rhadd": _wide(lambda a, b: a + b + 1 >> 1, bool(u)) for u in ("", "u")},
    **{f"{u}sad": _wide(lambda a, b, c: np.abs(a - b) + c, bool(u)) for u in ("", "u")},
    "mul24": lambda a, b: (a << 8 >> 8) * (b << 8 >> 8),
    "umul24": lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF),
    "byte_perm": lambda a, b, selector: numerics.permute_bytes(a, b, selector & 0x7777),
    "finite": np.isfinite,
    "fdivide": np.divide,
    "ilogb": lambda x: np.where(np.isnan(x), -(2**31), _from_libm("ilogb", result=ctypes.c_int)(x)),
    "exp10": lambda x: np.power(10.0, x),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rcp64h": lambda x: (np.asarray(1 / x).view(np.int64) & -1 << 32).view(np.float64),
    "frsqrt_rn": lambda x: 1 / np.sqrt(x),
    "sinpi": lambda x: np.sin(np.pi * (x - np.rint(x))) * (1 - 2 * (np.rint(x) % 2)),
    "cospi": lambda x: np.sin(np.pi * (0.5 - np.abs(x - np.rint(x)))) * (1 - 2 * (np.rint(x) % 2)),
    "saturate": numerics.saturate,
    "erfinv": _erfinv,
    "erfcinv": lambda y: -_normal_quantile(y / 2) / math.sqrt(2),
    "erfcx": _erfcx,
    "normcdf": lambda x: _each(math.erfc)(-x / math.sqrt(2)) / 2,
    "normcdfinv": _normal_quantile,
    "double2hiint": lambda x: x.view(np.int64) >> 32,
    "double2loint": lambda x: x.view(np.int64),
    "hiloint2double": lambda high, low: (high.astype(np.int64) << 32 | unsigned(low)).view(np.float64),
}
_ROUNDED: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "rcp": lambda x: 1 / x,
    "sqrt": numerics.square_root,
    "ma": lambda a, b, c: a * b + c,
}


def _call(name: str, operands: tuple[Any, ...], dtype: Any) -> Any:
    if "_as_" in name:
        return operands[0].view(dtype)
    if name in ("nextafter", "nextafterf"):
        return np.nextafter(*operands)
    if found := re.fullmatch(rf"[fd]({'|'.join(_ROUNDED)})f?_(r[nzdu])", name):
        return numerics.rounded(_ROUNDED[found[1]], operands, dtype, found[2])
    if found := re.fullmatch(r"(u?)[a-z]+2(u?)[a-z]+_(r[nzdu])", name):
        source = unsigned(operands[0]) if found[1] else operands[0]
        if dtype.kind != "i":
            return numerics.rounded(lambda x: x, [source], dtype, found[3])
        whole = numerics.TO_WHOLE[found[3]](source)
        return numerics.to_integer(whole, np.dtype(f"{found[2] or 'i'}{dtype.itemsize}")).view(dtype)
    function = _FUNCTIONS.get(name) or _FUNCTIONS.get(name[:-1] if name.endswith(("f", "d")) else name)
    return function and function(*(x if x.dtype.kind == "i" else x.astype(np.float64) for x in operands))


@handler("tt.extern_elementwise", flow=Flow.ELEMENTWISE)
def call_library(partition: Partition, op: Op, *operands: Any) -> Any:
    symbol = op.attrs["symbol"]
    name = re.sub(r"^__(nv|ocml|ockl|triton_hip)_(fast_)?|_[fu](16|32|64)$", "", symbol)
    if (result := _call(name, operands, op.type.dtype)) is None:
        raise partition.unsupported(f"the simulator does not know the library function {symbol}")
    return np.asarray(result).astype(op.type.dtype)[()]
