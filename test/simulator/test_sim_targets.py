"""The GPUs that have no passes, and programs of several CTAs."""

import subprocess

import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import MINOR, describe, integers, launches, spread, wide, without_code_generation
from support.simulator.examples import run_example
from triton.runtime.errors import OutOfResources

from warpweave import RaceError
from warpweave._simulator.execution.program import load
from warpweave._simulator.lowering.steps import Barrier


@spread
@pytest.mark.parametrize("target", ["sm_80", "sm_86", "sm_89", "sm_120"])
@pytest.mark.parametrize("descriptors", [False, True])
def test_a_pipelined_gemm(target, descriptors):
    run_gemm(target, 1, descriptors)


@triton.jit
def gemm(a, b, c, K, DESCRIPTORS: tl.constexpr):
    i, k = tl.arange(0, 128), tl.arange(0, 32)
    acc = tl.zeros((128, 128), tl.float32)
    for at in range(0, K, 32):
        if DESCRIPTORS:
            acc = tl.dot(a.load([0, at]), b.load([at, 0]), acc)
        else:
            acc = tl.dot(tl.load(a + i[:, None] * K + at + k), tl.load(b + (at + k[:, None]) * 128 + i), acc)
    tl.store(c + i[:, None] * 128 + i, acc)


def run_gemm(target, ctas, descriptors, **options):
    a, b, c = integers((128, 160)), integers((160, 128), seed=1), np.zeros((128, 128), np.float32)
    operands = (describe(a, (128, 32)), describe(b, (32, 128))) if descriptors else (a, b)
    with without_code_generation(), launches(target):
        compiled = gemm[(1,)](*operands, c, 160, descriptors, num_ctas=ctas, **options)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))
    return compiled


@pytest.mark.parametrize(
    ("target", "ctas", "descriptors"),
    [
        ("sm_90", 2, False),
        pytest.param("sm_90", 2, True, marks=spread),
        pytest.param("sm_90", 4, True, marks=spread),
        pytest.param("sm_100", 2, True, marks=spread),
    ],
)
def test_a_program_of_several_ctas(target, ctas, descriptors):
    assert run_gemm(target, ctas, descriptors).metadata.num_ctas == ctas


@spread
def test_the_barriers_of_such_a_program_are_checked():
    for op in load(run_gemm("sm_90", 2, False, num_stages=2)).entry.walk():
        op.before, op.after = (
            [step for step in side if not isinstance(step, Barrier)] for side in (op.before, op.after)
        )
    with pytest.raises(RaceError):
        run_gemm("sm_90", 2, False, num_stages=2)


@spread
def test_each_target_has_its_own_shared_memory():
    run_gemm("sm_80", 1, False, num_stages=8)
    with pytest.raises(OutOfResources):
        run_gemm("sm_89", 1, False, num_stages=8)


@spread
@pytest.mark.parametrize("limit", [None, 128])
def test_registers_and_spills_are_the_binarys(limit, tmp_path):
    compiled = run_example("gemm_nn", "sm_80", run=False, maxnreg=limit)[0].compiled
    (tmp_path / "kernel").write_bytes(compiled.kernel)
    command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "kernel"]
    assert f"REG:{compiled.n_regs} STACK:{4 * compiled.n_spills} " in subprocess.check_output(command, text=True)
    assert compiled.n_spills or not limit


@spread
def test_and_on_amd():
    @triton.jit
    def copy(x):
        tl.store(x + tl.arange(0, 16384), tl.cumsum(tl.load(x + tl.arange(0, 16384))))

    with launches("gfx942", run=False):
        compiled = copy[(1,)](np.zeros(16384, np.float32))
    assert f".vgpr_count:     {compiled.n_regs}\n" in compiled.asm["amdgcn"]


@pytest.mark.parametrize("kind", ["e4m3", pytest.param("e2m1", marks=spread)])
def test_scaled_operands_on_gfx950(kind):
    @triton.jit
    def scaled(a, scales, b, c, KIND: tl.constexpr, WIDTH: tl.constexpr):
        i, k = tl.arange(0, 32), tl.arange(0, 64)
        left = tl.load(a + i[:, None] * WIDTH + tl.arange(0, WIDTH))
        scale = tl.load(scales + i[:, None] * 2 + tl.arange(0, 2))
        result = tl.dot_scaled(left, scale, KIND, tl.load(b + k[:, None] * 32 + i), None, "bf16")
        tl.store(c + i[:, None] * 32 + i, result)

    values, b, c = integers((32, 64), "fp8"), integers((64, 32), "bf16"), np.zeros((32, 32), np.float32)
    codes = (2 * np.abs(wide(values)) + 8 * (wide(values) < 0)).astype(np.uint8)
    a = values if kind == "e4m3" else codes[:, ::2] | codes[:, 1::2] << 4
    scales = (integers((32, 2), "int32") + 127).astype(np.uint8)
    with launches("gfx950"):
        compiled = scaled[(1,)](a, scales, b, c, kind, a.shape[1])
    assert "scaled_upcast" in compiled.asm["ttgir"] or MINOR == 6
    np.testing.assert_array_equal(c, wide(values) * np.exp2(scales - 127.0).repeat(32, 1) @ wide(b))
