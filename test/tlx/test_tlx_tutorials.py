"""The kernels of Meta's tutorials, unchanged, are right in the simulator. See docs/tlx.md for where they come from."""

import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from bench.tlx.cases import Device, kernel_of
from bench.tlx.suite import CASES, TARGETS, TOLERANCE
from support.harness import MINOR, describe, launches, wide
from triton.language.extra import libdevice

import warpweave

FORK = os.environ.get("WARPWEAVE_TLX_FORK")
# Only the tutorials' host code needs these.
_UNUSED = "torch torch._inductor torch._inductor.runtime torch._inductor.runtime.triton_compat triton._internal_testing"


@pytest.mark.skipif(not FORK, reason="set WARPWEAVE_TLX_FORK to the folder that fbtriton 3.7.4 is installed in")
@pytest.mark.parametrize("name", CASES)
def test_tutorial(name, monkeypatch):
    if "grouped" in name and MINOR >= 9:
        pytest.skip("Triton refuses this tutorial's autotuner, whose key has a misspelt name")
    case, random = CASES[name], np.random.default_rng(0)
    device = Device(np, 4, lambda shape, dtype: random.standard_normal(shape).astype(dtype), describe, wide)
    stub = mock.MagicMock(
        libdevice=libdevice, **{"autograd.Function": object, "cuda.get_device_capability": lambda: (9, 0)}
    )
    with warpweave.enabled(strict=True), launches(TARGETS[name]):
        with monkeypatch.context() as patch:
            for module in _UNUSED.split():
                patch.setitem(sys.modules, module, stub)
            kernel = kernel_of(case, Path(FORK))
        launch = case.launch(device, *case.small)
        kernel[launch.grid](*launch.args, **launch.kwargs)
    assert launch.error() < TOLERANCE
