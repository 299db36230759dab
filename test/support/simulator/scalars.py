"""Kernels that apply libdevice's functions and PTX's instructions to rows of operands. The GPU tests run them too."""

import ast
import inspect
import linecache
import re

import numpy as np
import triton
import triton.language as tl
from triton.language.extra.cuda import libdevice

COUNT = 128
_DTYPES = {"fp32": "f4", "fp64": "f8", "int32": "i4", "int64": "i8", "uint32": "u4", "uint64": "u8"}


def _jit(name, lines):
    source = f"def {name}(x, out):\n    at = tl.arange(0, {COUNT})\n" + "".join(f"    {line}\n" for line in lines)
    file = f"<{name} {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    scope = {"tl": tl, "libdevice": libdevice, "__name__": __name__}
    exec(compile(source, file, "exec"), scope)
    return triton.jit(scope[name])


def overloads():
    """Each symbol of libdevice, with Triton's function for it and its operands' types."""
    found = {}
    for function in ast.parse(inspect.getsource(libdevice)).body:
        for table in (node for node in ast.walk(function) if isinstance(node, ast.Dict)):
            for types, (symbol, _) in ((key, value.elts) for key, value in zip(table.keys, table.values, strict=True)):
                found[symbol.value] = function.name, re.findall(r"dtype\('(\w+)'\)", ast.unparse(types))
    return {symbol: overload for symbol, overload in found.items() if set(overload[1]) <= set(_DTYPES)}


def library_kernel(symbols):
    """It leaves a row of fp64 for each symbol."""
    known, lines = overloads(), []
    for row, symbol in enumerate(symbols):
        name, types = known[symbol]
        operands = [
            f"tl.load(x + {COUNT * (at + 4 * ('int' in type_))} + at).to(tl.{type_})" for at, type_ in enumerate(types)
        ]
        lines.append(f"tl.store(out + {row * COUNT} + at, libdevice.{name}({', '.join(operands)}).to(tl.float64))")
    return _jit("library", [line.replace("tl.fp", "tl.float") for line in lines])


def library_operands():
    """Four rows for floats, and four for integers."""
    dice = np.random.default_rng(0)
    floats = dice.uniform(-1, 1, (4, COUNT)) * np.repeat([1, 4], COUNT // 2)
    floats[0, :8] = 0.5, -0.5, 1.5, 2.5, 1, 1e-5, 2, -2.5
    return np.concatenate([floats, dice.integers(0, 9, (4, COUNT))])


def _halves(operation):
    return f"{{ .reg .b16 low, high; {operation}; mov.b32 $0, {{low, high}}; }}"


# Each takes three registers. With the value that it has for `EXAMPLE`, by the PTX manual.
EXAMPLE = 0x8899AABB, 0x0000_5324, 0x0000_0008
BITS = {
    "prmt.b32 $0, $1, $2, 0x5140;": 0x53AA24BB,
    "prmt.b32 $0, $1, $2, $3;": 0xBBBBBBFF,
    "lop3.b32 $0, $1, 0x000f000f, 0x64006400, 0xEA;": 0x6409640B,
    "shf.l.wrap.b32 $0, $1, $2, $3;": 0x00532488,
    "shf.r.clamp.b32 $0, $1, $2, $3;": 0x248899AA,
    "bfe.u32 $0, $1, $3, 4;": 0xA,
    "bfe.s32 $0, $1, $3, 4;": 0xFFFFFFFA,
    "bfi.b32 $0, $2, $1, $3, 8;": 0x889924BB,
    "shr.s32 $0, $1, $3;": 0xFF8899AA,
    "shr.u32 $0, $1, $3;": 0x008899AA,
    "shl.b32 $0, $1, $3;": 0x99AABB00,
    "popc.b32 $0, $1;": 16,
    "clz.b32 $0, $2;": 17,
    "bfind.s32 $0, $1;": 30,
    "brev.b32 $0, $2;": 0x24CA0000,
    "mul.hi.u32 $0, $1, $3;": 4,
    "mad.hi.s32 $0, $1, $3, $3;": 4,
    "div.s32 $0, $2, -7;": -3040,
    "rem.u32 $0, $1, 1000;": 0x8899AABB % 1000,
    "min.u32 $0, $1, $2;": 0x5324,
    "{ .reg .pred p, q; setp.lo.u32 p|q, $1, $2; selp.b32 $0, 1, 2, q; }": 1,
    "cvt.sat.s8.s32 $0, $1;": -128,
    "cvt.rz.f32.u32 $0, $1;": 0x4F0899AA,
}
FLOAT_EXAMPLE = 1.5, -2.5, 0.25
FLOATS = {
    "fma.rn.f32 $0, $1, $2, 0f3F800000;": -2.75,
    "div.rz.f32 $0, $3, $1;": 0x3E2AAAAA,
    "add.sat.f32 $0, $1, 0.5;": 1.0,
    "max.NaN.xorsign.abs.f32 $0, $1, $2;": -2.5,
    "copysign.f32 $0, $2, $1;": -1.5,
    "cvt.rni.s32.f32 $0, $2;": -2,
    "cvt.rmi.f32.f32 $0, $2;": -3.0,
    "cvt.rna.tf32.f32 $0, $1;": 1.5,
    "{ .reg .pred p; setp.gtu.f32 p, $2, $1; selp.f32 $0, $1, $2, p; }": -2.5,
    "cvt.rn.f16x2.f32 $0, $1, $2;": 0x3E00C100,
    "cvt.rn.relu.bf16x2.f32 $0, $1, $2;": 0x3FC00000,
    "{ .reg .b32 t; cvt.rn.bf16x2.f32 t, $1, $2; fma.rn.bf16x2 $0, t, t, t; }": 0x40704070,
    "{ .reg .b32 t; cvt.rn.f16x2.f32 t, $1, $2; mul.f16x2 $0, t, t; }": 0x40804640,
    "{ .reg .b16 t; cvt.rn.satfinite.e4m3x2.f32 t, $1, $2; cvt.rn.f16x2.e4m3x2 $0, t; }": 0x3E00C100,
    _halves("cvt.rz.bf16.f32 low, $1; cvt.rn.satfinite.e5m2x2.f32 high, $2, $3"): 0xC1343FC0,
}
# Hopper lacks these.
BLACKWELL = {
    "{ .reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, $2, $3; cvt.rn.f16x2.e2m1x2 $0, t; }": 0xC0000000,
    _halves("cvt.rp.satfinite.ue8m0x2.f32 low, $1, $3; mov.b16 high, 0"): 0x807D,
}


def assembly_kernel(snippets):
    operands = ", ".join(f"tl.load(x + {at * COUNT} + at)" for at in range(3))
    call = f"tl.inline_asm_elementwise({{!r}}, '=r,r,r,r', [{operands}], tl.int32, True, 1)"
    return _jit(
        "assembly", [f"tl.store(out + {row * COUNT} + at, {call.format(text)})" for row, text in enumerate(snippets)]
    )


def assembly_operands(are_floats):
    """The first column is the example."""
    dice = np.random.default_rng(0)
    if are_floats:
        operands = (dice.standard_normal((3, COUNT)) * 2.0 ** dice.integers(-3, 4, COUNT)).astype(np.float32)
    else:
        operands = dice.integers(0, 2**32, (3, COUNT), np.uint32)
        operands[2] %= 40
    operands[:, 0] = FLOAT_EXAMPLE if are_floats else EXAMPLE
    return operands.view(np.int32)


def as_bits(value):
    return int(np.float32(value).view(np.uint32)) if isinstance(value, float) else value % 2**32
