"""Calls to libdevice and to AMD's OCML."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..execution.handlers import Flow, handler
from ..ir.module import Op
from ..numerics import unsigned, widen
from .arithmetic import FLOATING

if TYPE_CHECKING:
    from ..execution.partition import Partition

_SAME_NAME = ("tan", "sinh", "cosh", "log10", "log1p", "expm1", "cbrt", "hypot", "rint", "fmod", "fmin", "fmax", "fabs")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name.removeprefix("math."): function for name, function in FLOATING.items() if name.startswith("math.")},
    **{name: getattr(np, name) for name in (*_SAME_NAME, "abs", "copysign", "isnan", "isinf", "isfinite", "signbit")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    **dict.fromkeys(("pow", "powi", "pown"), np.power),
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("finite", "isfinited"), np.isfinite),
    **dict.fromkeys(("fdivide", "fdiv_rn"), np.divide),
    **dict.fromkeys(("popc", "popcll"), lambda x: np.vectorize(int.bit_count, "l")(unsigned(x).astype(object))),
    "isnand": np.isnan,
    "isinfd": np.isinf,
    "nextafter": np.nextafter,
    "ldexp": np.ldexp,
    "frcp_rn": np.reciprocal,
    "fsqrt_rn": np.sqrt,
    "exp10": lambda x: np.power(x.dtype.type(10), x),
    "round": lambda x: np.copysign(np.floor(np.abs(x.astype(np.float64)) + 0.5), x),
    "erfc": np.vectorize(math.erfc, otypes=[np.float64]),
}


@handler("tt.extern_elementwise", flow=Flow.ELEMENTWISE)
def call_library(partition: Partition, op: Op, *operands: Any) -> Any:
    symbol = op.attrs["symbol"]
    name = re.sub(r"^__(nv|ocml|triton_hip)_(fast_)?|_f(16|32|64)$", "", symbol)
    function = _FUNCTIONS.get(name) or _FUNCTIONS.get(name.removesuffix("f"))
    if function is None:
        raise partition.fault(f"the simulator does not know the library function {symbol}")
    return np.asarray(function(*(x if x.dtype.kind == "i" else widen(x) for x in operands))).astype(op.type.dtype)[()]
