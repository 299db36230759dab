"""`warpweave.simulate` on what `triton.compile` returns: the forms of its arguments, and bad ones."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from examples.kernels import Config
from numpy.testing import assert_array_equal
from support.harness import spread
from support.simulator.examples import allocate, bind, run_example, shrink
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import warpweave
from warpweave._simulator.execution.program import load
from warpweave._simulator.lowering.steps import Barrier

HOPPER = GPUTarget("cuda", 90, 32)


@triton.jit
def scale(x, factor, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, factor * tl.load(x + at, at < size), at < size)


def compile_scale(target=HOPPER):
    signature = {"x": "*fp32", "factor": "fp32", "size": "i32", "BLOCK": "constexpr"}
    return triton.compile(ASTSource(scale, signature, {"BLOCK": 16}, {(2,): [["tt.divisibility", 16]]}), target=target)


@pytest.mark.parametrize(("grid", "constants"), [(2, ()), ((2,), (16,)), ([2, 1, 1], ())])
def test_grids_and_constants_in_each_form(grid, constants):
    x = np.ones(48, np.float32)
    warpweave.simulate(compile_scale(), grid, x, 3, 32, *constants)
    assert x.tolist() == [3] * 32 + [1] * 16


def test_cpu_tensors_are_changed_in_place():
    torch = pytest.importorskip("torch")
    x = torch.ones(48)
    warpweave.simulate(compile_scale(), 2, x[16:], 3.0, 32)
    assert x.tolist() == [1] * 16 + [3] * 32


@pytest.mark.parametrize(
    ("grid", "change", "error", "words"),
    [
        (-1, list, ValueError, "grid must be one to three integers, none negative, not -1"),
        ((1, 1, 1, 1), list, ValueError, "grid must be"),
        (2, lambda a: a[:2], TypeError, r"takes 3 run-time arguments \(x, factor, size\), not 2"),
        (2, lambda a: [[1.0], *a[1:]], TypeError, "x must be a NumPy array or a CPU tensor, not list"),
        (2, lambda a: [a[0].astype(np.float64), *a[1:]], TypeError, r"x must hold f32.*float64"),
        (2, lambda a: [*a[:2], 1.5], TypeError, "size must be a number that fits i32"),
        (2, lambda a: [*a[:2], 2**40], ValueError, "does not fit i32"),
        (2, lambda a: [*a[:2], 31], ValueError, "compiled for size being a multiple of 16; it is 31"),
        (2, lambda a: [*a, 8], ValueError, "compiled for BLOCK = 16, not 8"),
        (2, lambda a: [np.frombuffer(a[0].tobytes(), np.float32), *a[1:]], warpweave.BoundsError, "read-only"),
    ],
)
def test_bad_arguments(grid, change, error, words):
    x = np.ones(32, np.float32)
    with pytest.raises(error, match=words):
        warpweave.simulate(compile_scale(), grid, *change([x, 3.0, 32]))
    assert_array_equal(x, 1)


def test_what_cannot_be_simulated_is_named():
    with pytest.raises(TypeError, match=r"takes what triton.compile or a launch returns, not JITFunction"):
        warpweave.simulate(scale, 1)
    with pytest.raises(warpweave.SimulationError, match=r"knows sm_80.*but not sm_75"):
        warpweave.simulate(compile_scale(GPUTarget("cuda", 75, 32)), 1)


@spread
def test_a_kernel_compiled_from_edited_ttgir(tmp_path, forced):
    config = Config(128, 128, 64, warps=8)
    call, want = run_example("gemm_nn", config=config, warpweave=True)

    def run(text):
        (tmp_path / "kernel.ttgir").write_text(text)
        compiled = triton.compile(str(tmp_path / "kernel.ttgir"), target=HOPPER, options={"warpweave": True})
        arrays = allocate(problem := shrink("gemm_nn"))
        # The IR has no parameter for the strides of 1.
        args = [arg for arg in bind("gemm_nn", problem, arrays, config).args if arg != 1]
        warpweave.simulate(compiled, call.grid, *args)
        return arrays["c"]

    text = call.compiled.asm["ttgir"]
    assert_array_equal(run(text), want["c"])
    with pytest.raises((warpweave.RaceError, warpweave.DeadlockError)):
        run(re.sub(r".*ttng.wait_barrier.*\n", "", text, count=1))


@pytest.mark.parametrize("passes", [False, True])
def test_the_simulator_has_as_many_barriers_as_the_ptx(passes):
    @triton.jit
    def kernel(x):
        at = x + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)[None, :]
        product = tl.dot(tl.load(at), tl.load(at + 16384))
        product = tl.dot(tl.load(at + 32768), (product - tl.sum(product, 0)[None, :]).to(tl.float16))
        tl.store(at, product.T)

    source = ASTSource(kernel, {"x": "*fp16"}, {}, {(0,): [["tt.divisibility", 16]]})
    compiled = triton.compile(source, target=HOPPER, options={"num_warps": 8, "warpweave": passes})
    steps = [step for op in load(compiled).module.walk() for step in (*op.before, *op.after)]
    in_ptx = len(re.findall(r"\bbar(?:rier)?(?:\.cta)?\.sync(?:\.aligned)?\s+0;", compiled.asm["ptx"]))
    assert sum(isinstance(step, Barrier) for step in steps) == in_ptx > 3
