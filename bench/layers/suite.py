"""Times whole layers with the passes off, and on with `exact` and `fast` numerics."""

import functools
import os
import statistics
from collections.abc import Callable
from typing import Any

import torch

from ..harness import accuracy
from ..harness.machine import describe_gpu
from ..harness.options import make_parser, require_gpu
from ..harness.packages.case import Case, missing, model
from ..harness.report import Report
from ..harness.timing import OPERATOR_HEAD_START, Sampling, Timer, interleave
from ..harness.workers import WorkerError, in_child, run_all, watch
from ..serving.vllm_calls import VLLM
from . import decoder, experts

SIDES = ["off", "exact", "fast"]
_SAMPLING = Sampling(5, 0.01, 0.05, OPERATOR_HEAD_START)
_STEPS = {"prefill of 2 × 4096": (2, 4096, 0), "decode of 64 after 4095": (64, 1, 4095)}
# Each call takes `model` or `small`, and some of the sides.
CASES = {
    **{
        f"vLLM, {dtype}, {step}": Case(VLLM, functools.partial(experts.sides, *size, dtype == "fp8"))
        for dtype in ("bf16", "fp8")
        for step, size in _STEPS.items()
    },
    "Hugging Face, forward": Case(decoder.TRANSFORMERS, functools.partial(decoder.sides, False)),
    "Hugging Face, and backward": Case(decoder.TRANSFORMERS, functools.partial(decoder.sides, True)),
}


def _run_once(name: str, sides: list[str]) -> tuple[dict[str, Callable[[], Any]], dict[str, Any]]:
    watch("compiling", 600)
    torch.set_default_device("cuda")
    torch.manual_seed(0)
    make: Any = CASES[name].call
    calls = make(model, sides)
    torch.set_default_device(None)  # It would slow each of PyTorch's calls.
    return calls, {side: call() for side, call in calls.items()}


def _compile(name: str, side: str) -> None:
    _run_once(name, [side])


def _compile_in_child(name: str, side: str) -> None:
    """Only a new process can import vLLM's files in isolation."""
    watch("compiling", 900)
    in_child(_compile, name, side)


def _time(name: str) -> list[float]:
    calls, results = _run_once(name, SIDES)
    for side in SIDES[1:]:
        # Inductor times its configs anew for each side, and so may sum in another order.
        margin = 0 if side == "exact" and CASES[name].package == VLLM else 0.05
        if not (error := accuracy.error(results[side], results["off"])) <= margin:
            raise RuntimeError(f"with {side} numerics, it differs by {error:.2g} of the largest value")
    watch("timing", 60)
    times = interleave({side: Timer([call]) for side, call in calls.items()}, _SAMPLING)
    return [statistics.median(seconds) for seconds in times.values()]


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--only", action="append", choices=CASES, metavar="CASE", help=f"of: {'; '.join(CASES)}")
    options = parser.parse_args()
    names = options.only or list(CASES)
    if advice := missing(CASES[name] for name in names):
        parser.error(advice)
    require_gpu(parser)
    # Fills the caches in parallel. A failure shows again below.
    jobs = [(name, side) for name in reversed(names) for side in SIDES]
    list(run_all(_compile_in_child, jobs, min(len(jobs), os.cpu_count() or 1)))
    report = Report("layers", options.json, describe_gpu(), partial=bool(options.only))
    report.start("speed", {"layer": "", "off, µs": ".0f", "`exact`": ".2f", "`fast`": ".2f"}, str(_SAMPLING))
    for name in names:
        try:
            off, *on = in_child(_time, name)
        except WorkerError as error:
            report.fail(f"{name}: {error}")
        else:
            report.add(name, 1e6 * off, *(off / each for each in on))
    return report.finish()
