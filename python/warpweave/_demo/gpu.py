"""Checks and times a case on the GPU."""

from __future__ import annotations

import functools
import importlib.util
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from .cases import Case

# Of the largest value: a few units in bf16's last place.
TOLERANCE = 2**-6


class Measurement(NamedTuple):
    # Stock's, then warpweave's: the largest difference from the library's result, as a share of its largest value.
    errors: list[float]
    # Stock's, warpweave's and the library's, in TFLOP/s.
    speeds: list[float]


def why_unavailable() -> str | None:
    if importlib.util.find_spec("torch") is None:
        return "PyTorch is not installed"
    import torch

    if not torch.cuda.is_available():
        return "PyTorch sees no GPU"
    if torch.version.hip or torch.cuda.get_device_capability() != (9, 0):
        return f"{torch.cuda.get_device_name()} is not a Hopper GPU"
    return None


def measure(case: Case) -> Measurement:
    import torch

    torch.manual_seed(0)
    inputs = [torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in case.input_shapes]
    expected = case.library(*inputs).float()
    errors = []
    runs: list[Callable[[], Any]] = []
    for on in (False, True):
        out = torch.full_like(inputs[0], float("nan"))
        runs.append(functools.partial(case.launch, inputs, out, on))
        runs[-1]()
        errors.append(((out.float() - expected).abs().max() / expected.abs().max()).item())
    runs.append(functools.partial(case.library, *inputs))
    # Interleaved, because the card's clock drifts with its power draw.
    rounds = [[_milliseconds(run) for run in runs] for _ in range(5)]
    return Measurement(errors, [case.flops / statistics.median(times) / 1e9 for times in zip(*rounds, strict=True)])


def _milliseconds(run: Callable[[], Any]) -> float:
    from triton.testing import do_bench

    time.sleep(0.25)  # Lets the card recover from the last timing.
    return float(do_bench(run, warmup=5, rep=25, return_mode="median"))
