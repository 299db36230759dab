"""Times fused products and a transformer block under `torch.compile`'s max-autotune, with warpweave off and on."""

import argparse
import functools
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

import warpweave

from . import inductor_cases
from .timing import OPERATOR_HEAD_START, Schedule, Timer, interleave
from .turns import Turns
from .workers import WorkerError, run_all, watch

FLOOR = 1.10
BLOCK = "transformer block"
_MAX_AUTOTUNE = {"max_autotune": True, "coordinate_descent_tuning": True}  # the mode "max-autotune-no-cudagraphs"


def _normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) / 8


def _compiled(function: Any, on: bool, options: Mapping[str, Any] = {}) -> Callable[..., Any]:
    """The settings are one of Dynamo's guards, so they must be in force at each call."""
    compiled = torch.compile(function, dynamic=False, options={**_MAX_AUTOTUNE, **options})
    return warpweave.enabled(None if on else [], strict=True)(compiled)


def calls(name: str) -> dict[str, Callable[[], Any]]:
    """Eager PyTorch, and then the compiled function with the passes off and on."""
    if name == BLOCK:
        block = inductor_cases.Block(4096, 32).to("cuda", torch.bfloat16)
        inputs = block, *_normal(2, 2, 4096, 4096)
        forwards = {"eager": block, "off": _compiled(block, False), "on": _compiled(block, True)}
        return {side: functools.partial(inductor_cases.train, forward, *inputs) for side, forward in forwards.items()}
    case = {**inductor_cases.CASES, **inductor_cases.TEMPLATES}[name]
    functions = {side: _compiled(case.function, side == "on", case.options) for side in ("off", "on")}
    functions = {"eager": case.function, **functions}
    operands = case.inputs(_normal)
    return {side: functools.partial(function, *operands) for side, function in functions.items()}


def _time(name: str, rounds: int, folder: str) -> dict[str, float]:
    watch("compiling", 1800)
    from torch._inductor.runtime.benchmarking import benchmarker  # It starts CUDA, which a fork does not survive.

    turns = Turns(folder)
    benchmarker.benchmark_gpu = functools.partial(_in_turn, turns, benchmarker.benchmark_gpu)
    sides = calls(name)
    for side in "off", "on":
        sides[side]()
    with turns.gpu():
        wanted = sides["eager"]()
        margin = 0.05 if name == BLOCK else inductor_cases.tolerance(wanted)
        for side in "off", "on":
            if not (error := inductor_cases.error(sides[side](), wanted)) < margin:
                raise RuntimeError(f"with the passes {side}, it is wrong by {error:.2g} of the largest value")
        watch("timing", 60 + 10 * rounds)
        timers = {side: Timer([call]) for side, call in sides.items()}
        times = interleave(timers, Schedule(rounds, 0.01, 0.1, OPERATOR_HEAD_START))
    return {side: statistics.median(seconds) for side, seconds in times.items()}


def _in_turn(turns: Turns, benchmark: Any, *args: Any, **kwargs: Any) -> Any:
    with turns.gpu():
        return benchmark(*args, **kwargs)


def main() -> int:
    names = [*inductor_cases.CASES, *inductor_cases.TEMPLATES, BLOCK]
    parser = argparse.ArgumentParser(prog="python -m bench.inductor", description=__doc__)
    parser.add_argument("--only", action="append", choices=names, metavar="CASE", help="; ".join(names))
    parser.add_argument("--rounds", type=int, default=5, help="timings of each side (default 5)")
    parser.add_argument("--jobs", type=int, default=1, help="cases that compile at once (default 1)")
    options = parser.parse_args()
    if min(options.rounds, options.jobs) < 1:
        parser.error("--rounds and --jobs must be positive")
    if not Path("/dev/nvidiactl").exists():
        parser.error("this needs a Hopper GPU")
    print("| case | eager, µs | off, µs | on, µs | speed |\n|---|---|---|---|---|")
    names, speeds, failed = options.only or names, {}, False
    with tempfile.TemporaryDirectory() as folder:
        jobs = [(name, options.rounds, folder) for name in names]
        for index, times in run_all(_time, jobs, options.jobs, reuse=False):
            name = names[index]
            if isinstance(times, WorkerError):
                print(f"{name}: {times}", file=sys.stderr)
                failed = True
                continue
            speeds[name] = times["off"] / times["on"]
            cells = [name, *(f"{1e6 * time:.0f}" for time in times.values()), f"{speeds[name]:.3f}"]
            print(f"| {' | '.join(cells)} |", flush=True)
    if fused := [speed for name, speed in speeds.items() if name in inductor_cases.CASES]:
        mean = statistics.geometric_mean(fused)
        print(f"\nThe geometric mean of the fused products is {mean:.3f}; the floor is {FLOOR}.")
        failed |= mean < FLOOR
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
