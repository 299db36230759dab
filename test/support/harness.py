"""Launches kernels into the simulator, with NumPy arrays for tensors."""

import contextlib
import itertools
import os
import re
import tempfile
from typing import Any, NamedTuple
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from triton._C.libtriton import llvm
from triton.backends import backends
from triton.tools.tensor_descriptor import TensorDescriptor

import warpweave
from warpweave._compat.versions import triton_minor
from warpweave._compiler.nvidia import fusion, ptxas, sass, wgmma_faults
from warpweave._compiler.nvidia.cubin import Cubin
from warpweave._runtime.facts import chosen_for
from warpweave._runtime.plans import admitted
from warpweave._simulator.driver import HostTensor, simulating

MINOR = triton_minor()
# A slow case runs on one version of Triton, which `conftest.py` picks; with `WARPWEAVE_TEST_ALL=1`, on each.
spread = pytest.mark.spread
on_ends = pytest.mark.on_ends

DTYPES = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "tf32": np.float32,
    "fp8": ml_dtypes.float8_e4m3fn,
    "int8": np.int8,
    "int32": np.int32,
}


class Call(NamedTuple):
    compiled: Any
    grid: tuple
    args: tuple


@contextlib.contextmanager
def launches(device="sm_90", *, run=True, chooses=False, **options):
    """Simulates each launch in the block, and lists it. `options` are those of `simulate`.

    The kernel that a launch returns is the one that runs; or with `chooses`, the one that would on a GPU.
    """
    calls = []

    def runner(compiled, grid, args):
        compiled = (chosen_for if chooses else admitted)(compiled, grid, args)
        calls.append(Call(compiled, grid, args))
        if run:
            warpweave.simulate(compiled, grid, *args, **options)

    with simulating(device, runner):
        yield calls


@contextlib.contextmanager
def without_code_generation():
    """Skips LLVM and ptxas, which take most of a compile and whose output the simulator does not read."""
    backend = backends["nvidia"].compiler

    def make_ptx(self, llir, metadata, *_):
        metadata["name"] = re.search(r"define .*@(\w+)\(", llir)[1]
        return ""

    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, TRITON_CACHE_DIR=cache),
        mock.patch.object(llvm, "optimize_module"),
        mock.patch.object(backend, "make_ptx", make_ptx),
        mock.patch.object(backend, "make_cubin", return_value=b""),
        mock.patch.object(ptxas, "assemble", return_value=(b"", ptxas.Log(""))),
        mock.patch.object(fusion, "_arithmetic_of", return_value={}),
    ):
        yield


def integers(shape, dtype="fp16", seed=0, most=2):
    """Small whole numbers, whose sums and products are exact in any order and in every format."""
    return np.random.default_rng(seed).integers(-most, most + 1, shape).astype(DTYPES[dtype])


def normal(shape, dtype="fp32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(DTYPES[dtype])


def wide(array):
    return array.astype(np.float64)


def describe(array, block):
    return TensorDescriptor.from_tensor(HostTensor(array), list(block))


def attention(q, k, v, scale, causal=False):
    """The output, and each row's natural log-sum-exp."""
    scores = wide(q) @ wide(k).swapaxes(-1, -2) * scale
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores)
    total = weights.sum(-1, keepdims=True)
    return weights @ wide(v) / total, np.log(total[..., 0])


def is_pipelined(compiled):
    return any(decision.applied for decision in warpweave.report(compiled) if decision.pass_name == "warp-pipeline")


def machine_code_faults(compiled):
    """No kernel of the tests computes its descriptors, but a flattened loop leaves some undefined."""
    faults = wgmma_faults.find(sass.blocks_of(Cubin(compiled.kernel, compiled.name)))
    is_undefined = wgmma_faults.Kind.UNSET_DESCRIPTOR in wgmma_faults.doubts(compiled.asm["ptx"])
    return [str(fault) for fault in faults if not is_undefined or fault.kind == wgmma_faults.Kind.REUSED_OPERAND]


def pairwise(cases):
    """Enough of these cases to have each pair of their settings' values; with `WARPWEAVE_TEST_ALL=1`, all."""
    cases = list(cases)
    if os.environ.get("WARPWEAVE_TEST_ALL") == "1":
        return cases

    def pairs(settings):
        """Those that are drawn from a wide range come as they will."""
        items = [(name, value) for name, value in settings.items() if name not in ("stages", "block")]
        items += [(f"block[{axis}]", size) for axis, size in enumerate(settings["block"])]
        return set(itertools.combinations(items, 2))

    left, chosen = [pairs(case.values[-1]) for case in cases], []
    while any(left):
        best = max(range(len(cases)), key=lambda at: len(left[at]))
        chosen.append(cases[best])
        left = [mine - left[best] for mine in left]
    return chosen
