"""libdevice and inline PTX. `test/gpu/test_scalars.py` compares the same kernels with the hardware."""

import math

import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import launches, on_ends, spread, without_code_generation
from support.simulator import scalars
from support.simulator.scalars import COUNT

from warpweave import RaceError, UnsupportedError


@pytest.fixture(autouse=True)
def _quickly():
    with without_code_generation():
        yield


@on_ends
def test_all_of_libdevice():
    symbols, x = list(scalars.overloads()), scalars.library_operands()
    assert len(symbols) > 250
    out = np.full((len(symbols), COUNT), np.nan)
    with launches():
        scalars.library_kernel(symbols)[(1,)](x, out)
    assert np.isfinite(out).any(1).all()
    rows = {symbol.removeprefix("__nv_"): row for symbol, row in zip(symbols, out, strict=True)}
    inside, single = np.abs(x[0]) < 1, x.astype(np.float32).astype(np.float64)
    np.testing.assert_allclose([*map(math.erf, rows["erfinv"][inside])], x[0][inside], 1e-12)
    np.testing.assert_allclose(rows["sinpi"], np.sin(np.pi * x[0]), atol=1e-14)
    assert rows["round"][:4].tolist() == [1, -1, 2, 3] and rows["float2int_rn"][:4].tolist() == [0, 0, 2, 2]
    assert (rows["fmul_rd"] <= single[0] * single[1]).all() and (single[0] * single[1] <= rows["fmul_ru"]).all()
    assert (np.nextafter(rows["fmul_rd"].astype(np.float32), np.float32(np.inf)) >= rows["fmul_ru"]).all()
    assert rows["clz"].tolist() == [32 - int(n).bit_length() for n in x[4]]


@spread
@pytest.mark.parametrize("table", ["BITS", "FLOATS", "BLACKWELL"])
def test_instructions(table):
    wanted = getattr(scalars, table)
    out = np.zeros((len(wanted), COUNT), np.int32)
    with launches("sm_100"):
        scalars.assembly_kernel(wanted)[(1,)](scalars.assembly_operands(table != "BITS"), out)
    got = dict(zip(wanted, map(hex, out[:, 0].view(np.uint32).tolist()), strict=True))
    assert got == {text: hex(scalars.as_bits(value)) for text, value in wanted.items()}


@spread
def test_a_pack_is_a_threads_neighbouring_elements():
    @triton.jit
    def reverse(x):
        at = tl.arange(0, 1024)
        tl.store(
            x + at,
            tl.inline_asm_elementwise("prmt.b32 $0, $1, 0, 0x0123;", "=r,r", [tl.load(x + at)], tl.int8, True, 4),
        )

    x = np.arange(1024).astype(np.int8)
    want = x.reshape(-1, 4)[:, ::-1].flatten()
    with launches():
        reverse[(1,)](x)
    np.testing.assert_array_equal(x, want)


@triton.jit
def hand_over(data, flag, WRITE: tl.constexpr, READ: tl.constexpr):
    if tl.program_id(0) == 1:
        tl.store(data, 7)
        tl.inline_asm_elementwise(WRITE, "=r,l", [flag], tl.int32, False, 1)
    else:
        while tl.inline_asm_elementwise(READ, "=r,l", [flag], tl.int32, False, 1) == 0:
            pass
        tl.store(data + 1, tl.load(data))


@spread
@pytest.mark.parametrize("write", ["st.release.gpu.global.u32 [$1], 1;", "red.release.sys.global.add.u32 [$1], 1;"])
def test_accesses_to_global_memory(write):
    data = np.zeros(2, np.int32)
    with launches():
        hand_over[(2,)](data, np.zeros(1, np.int32), write, "ld.acquire.gpu.global.u32 $0, [$1];")
        assert data.tolist() == [7, 7]
        with pytest.raises(RaceError, match="relaxed"):
            hand_over[(2,)](data * 0, np.zeros(1, np.int32), write, "ld.relaxed.gpu.global.u32 $0, [$1];")
        with pytest.raises(UnsupportedError, match=r"inline assembly `shfl\.sync"):
            hand_over[(1,)](data, np.zeros(1, np.int32), write, "shfl.sync.idx.b32 $0, 1, 0, 31, -1;")
