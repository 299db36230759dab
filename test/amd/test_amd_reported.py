"""Kernels that went wrong for people compiling Triton for AMD GPUs."""

import re

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import MINOR, integers, launches, wide

import warpweave
from warpweave._compiler.amd import amdgcn


@triton.jit
def wrapped_matmul(a, b, c, SIZE: tl.constexpr):
    rows = (tl.program_id(0) * 128 + tl.arange(0, 128)) % SIZE
    cols = (tl.program_id(1) * 128 + tl.arange(0, 128)) % SIZE
    acc = tl.zeros((128, 128), tl.float32)
    for step in range(SIZE // 64):
        k = step * 64 + tl.arange(0, 64)
        acc = tl.dot(
            tl.load(a + rows[:, None] * SIZE + k[None, :]), tl.load(b + k[:, None] * SIZE + cols[None, :]), acc
        )
    tl.store(c + rows[:, None] * SIZE + cols[None, :], acc)


def test_ping_pong_does_not_overwrite_lds_that_is_being_read():
    a, b, c = integers((256, 256), "fp32"), integers((256, 256), "fp32", 1), np.zeros((256, 256), np.float32)
    options = {"num_warps": 8, "num_stages": 2, "kpack": 1}
    with launches("gfx942"):
        if MINOR < 9:
            with pytest.raises(warpweave.RaceError):
                wrapped_matmul[(2, 2)](a, b, c, 256, warpweave=False, **options)
        compiled = wrapped_matmul[(2, 2)](a, b, c, 256, warpweave=True, **options)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))
    assert "cond_barrier" in compiled.asm["ttgir"]
    loop = "\n".join(max(amdgcn.loops(compiled.asm["amdgcn"]), key=len))
    stretches = loop.split("s_barrier")
    assert len(stretches) == 5
    for stretch in stretches:
        assert "ds_read" not in stretch or "lgkmcnt(0)" in stretch.rpartition("ds_read")[2]


@triton.jit
def _transpose(source, target, unit, SIZE: tl.constexpr):
    rows, cols = tl.program_id(0) * 128 + tl.arange(0, 128), tl.program_id(1) * 128 + tl.arange(0, 128)
    tile = tl.load(source + rows[:, None] * SIZE + cols[None, :])
    tl.store(target + cols[:, None] * SIZE * unit + rows[None, :] * unit, tl.trans(tile))


@triton.jit
def stride_annotated(source, target, unit: int, SIZE: tl.constexpr):
    _transpose(source, target, unit, SIZE)


@triton.jit
def stride_plain(source, target, unit, SIZE: tl.constexpr):
    _transpose(source, target, unit, SIZE)


@triton.jit
def stride_constant(source, target, unit: tl.constexpr, SIZE: tl.constexpr):
    _transpose(source, target, unit, SIZE)


@pytest.mark.parametrize(
    ("kernel", "unit", "store"),
    [
        (stride_plain, 1, "dwordx4"),
        (stride_constant, 1, "dwordx4"),
        (stride_annotated, 1, "byte"),
        (stride_annotated, 3, "byte"),
    ],
    ids=["plain", "constant", "annotated", "annotated and not 1"],
)
def test_an_fp8_transposition_is_exact_and_wide_only_on_a_proved_stride(kernel, unit, store):
    source = np.random.default_rng(0).integers(0, 256, (256, 256), np.uint8)
    target = np.zeros((256, 256, unit), np.uint8)
    with launches("gfx942"):
        tensors = [array.view(ml_dtypes.float8_e4m3fn) for array in (source, target)]
        stock, ours = (kernel[(2, 2)](*tensors, unit, 256, warpweave=on) for on in (False, True))
    np.testing.assert_array_equal(target[:, :, 0], source.T)
    assert not target[:, :, 1:].any()
    assert set(re.findall(r"(?:buffer|global)_store_([a-z]+\d?)", ours.asm["amdgcn"])) == {store}
    assert all(np.less_equal(amdgcn.cost(ours.asm["amdgcn"]), amdgcn.cost(stock.asm["amdgcn"])))
