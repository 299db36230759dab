# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Tiles of 16-bit elements: their layouts, and their descriptors for TDM."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd.gfx1250 import tdm

LDS_BYTES = 320 * 1024

_HAS_REINTERPRET = gl.constexpr(hasattr(gl.shared_memory_descriptor, "reinterpret"))  # Triton 3.9 renamed it.


@gluon.constexpr_function
def accumulator_layout(down, across):
    """For a grid of `down` by `across` waves."""
    bases = [[0, 1 << bit] for bit in range(across.bit_length() - 1)]
    bases += [[1 << bit, 0] for bit in range(down.bit_length() - 1)]
    return gl.amd.AMDWMMALayout(3, transposed=True, warp_bases=bases, instr_shape=[16, 16, 32])


@gluon.constexpr_function
def operand_layout(index, accumulator):
    return gl.DotOperandLayout(index, accumulator, 8)


@gluon.constexpr_function
def padding(columns, read_across):
    """The elements after each row that spread a read's lanes over the banks."""
    return columns // 8 if read_across else 8


@gluon.constexpr_function
def lds_layout(rows, columns, read_across):
    """`read_across` is for a tile that the transposing read takes."""
    return gl.PaddedSharedLayout.with_identity_for([[columns, padding(columns, read_across)]], [rows, columns], [1, 0])


@gluon.jit
def cut_rows(tile, PARTS: gl.constexpr, READ_ACROSS: gl.constexpr):
    """The tile as an array of that many. Triton 3.7 has no transposing read for a slice."""
    shape: gl.constexpr = (PARTS, tile.shape[0] // PARTS, tile.shape[1])
    layout: gl.constexpr = lds_layout(shape[1], shape[2], READ_ACROSS)
    if _HAS_REINTERPRET:
        return tile.reinterpret(tile.dtype, shape, layout)
    else:
        return tile._reinterpret(tile.dtype, shape, layout)


@gluon.jit
def window(matrix, row, column, tile):
    """A descriptor of the matrix from that element on, with blocks like `tile`. Its address is found in 64 bits."""
    pointer, rows, columns, stride = matrix
    start = pointer + gl.to_tensor(row).to(gl.int64) * stride + column
    left = gl.maximum(rows - row, 0), gl.maximum(columns - column, 0)
    return tdm.make_tensor_descriptor(start, left, (stride, 1), tile.shape, tile.layout)
