"""Times fused products, FlexAttention and a transformer block under `torch.compile`, with warpweave off and on."""

import argparse
import functools
import statistics
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention.flex_attention import flex_attention

import warpweave

from . import accuracy, inductor_cases
from .timing import OPERATOR_HEAD_START, Schedule, Timer, interleave
from .workers import Worker, WorkerError, watch

FLOOR = 1.10
BLOCK = "transformer block"
FLEX = {"FlexAttention": 3, "FlexAttention and backward": 4}  # with the tensors that each takes
_MAX_AUTOTUNE = {"max_autotune": True, "coordinate_descent_tuning": True}  # the mode "max-autotune-no-cudagraphs"
_NO_AUTOTUNING = dict.fromkeys(_MAX_AUTOTUNE, False)
# A block takes minutes to tune in full. Inductor's own template loses each of its products to cuBLAS, and is left out.
_QUICKER = {"coordinate_descent_tuning": False, "test_configs.autotune_choice_name_regex": "^(?!triton_mm)"}


def _normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) / 8


def compiled(function: Any, on: bool, options: Mapping[str, Any] = {}) -> Callable[..., Any]:
    """The settings are one of Dynamo's guards, so they must be in force at each call."""
    optimised = torch.compile(function, dynamic=False, options={**_MAX_AUTOTUNE, **options})
    return warpweave.enabled(None if on else [], strict=True)(optimised)


def _flex_calls(tensors: Any) -> dict[str, Callable[[], Any]]:
    """Causal attention with Inductor's default tiles. The eager side is PyTorch's fused attention."""
    mask = inductor_cases.block_mask(inductor_cases.causal, tensors[0])
    forwards = {
        "eager": functools.partial(torch.nn.functional.scaled_dot_product_attention, is_causal=True),
        "off": functools.partial(compiled(flex_attention, False, _NO_AUTOTUNING), block_mask=mask),
        "on": functools.partial(compiled(flex_attention, True, _NO_AUTOTUNING), block_mask=mask),
    }
    return {side: functools.partial(inductor_cases.attend, forward, *tensors) for side, forward in forwards.items()}


def calls(name: str, alone: bool) -> dict[str, Callable[[], Any]]:
    """Eager PyTorch, and then the compiled function with the passes off and on."""
    if name in FLEX:
        return _flex_calls(_normal(FLEX[name], 2, 32, 4096, 128))
    if name == BLOCK:
        block = inductor_cases.Block(4096, 32).to("cuda", torch.bfloat16)
        inputs = block, *_normal(2, 2, 4096, 4096)
        forwards = {
            "eager": block,
            "off": compiled(block, False, _QUICKER),
            "on": compiled(block, True, _QUICKER),
        }
        return {side: functools.partial(inductor_cases.train, forward, *inputs) for side, forward in forwards.items()}
    case = {**inductor_cases.CASES, **inductor_cases.TEMPLATES}[name]
    off, on = (_NO_AUTOTUNING, inductor_cases.only_ours()) if alone else (case.options, case.options)
    functions = {
        "eager": case.function,
        "off": compiled(case.function, False, off),
        "on": compiled(case.function, True, on),
    }
    operands = case.inputs(_normal)
    return {side: functools.partial(function, *operands) for side, function in functions.items()}


def _time(name: str, rounds: int, alone: bool) -> dict[str, float]:
    watch("compiling and checking", 900)
    torch.compiler.reset()
    sides = calls(name, alone)
    wanted = sides["eager"]()
    margin = 0.05 if isinstance(wanted, list) else inductor_cases.tolerance(wanted)
    for side in "off", "on":
        if not (error := accuracy.error(sides[side](), wanted)) < margin:
            raise RuntimeError(f"with the passes {side}, it is wrong by {error:.2g} of the largest value")
    watch("timing", 60 + 10 * rounds)
    timers = {side: Timer([call]) for side, call in sides.items()}
    times = interleave(timers, Schedule(rounds, 0.01, 0.1, OPERATOR_HEAD_START))
    return {side: statistics.median(seconds) for side, seconds in times.items()}


def main() -> int:
    names = [*inductor_cases.CASES, *inductor_cases.TEMPLATES, *FLEX, BLOCK]
    parser = argparse.ArgumentParser(prog="python -m bench.inductor", description=__doc__)
    parser.add_argument("--only", action="append", choices=names, metavar="CASE", help="; ".join(names))
    parser.add_argument("--rounds", type=int, default=5, help="timings of each side (default 5)")
    parser.add_argument(
        "--alone", action="store_true", help="no autotuning: our template against cuBLAS and a second kernel"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be positive")
    if options.alone:
        names = list(inductor_cases.CASES)
        if not set(options.only or ()) <= set(names):
            parser.error("--alone takes only the fused products")
    if not Path("/dev/nvidiactl").exists():
        parser.error("this needs a Hopper GPU")
    print("| case | eager, µs | off, µs | on, µs | speed |\n|---|---|---|---|---|")
    worker, speeds, failed = Worker(), {}, False
    for name in options.only or names:
        try:
            times = worker.call(_time, name, options.rounds, options.alone)
        except WorkerError as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed = True
            continue
        speeds[name] = times["off"] / times["on"]
        print(f"| {name} |", *(f"{1e6 * time:.0f} |" for time in times.values()), f"{speeds[name]:.3f} |", flush=True)
    worker.close()
    if fused := [speed for name, speed in speeds.items() if name in inductor_cases.CASES]:
        mean = statistics.geometric_mean(fused)
        print(f"\nThe geometric mean of the fused products is {mean:.3f}; the floor is {FLOOR}.")
        failed |= mean < FLOOR
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
