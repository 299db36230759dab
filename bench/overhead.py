"""Measure what warpweave adds to a compile and, with a GPU, to a launch."""

import argparse
import functools
import importlib.util
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

if not __package__:  # run as a script
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

import triton
from examples.kernels import VARIANTS, Add, Config, Gemm, compile_variant

from bench.tables import align
from bench.workers import Worker, WorkerError, watch

COMPILED = ("gemm_nt", "attention", "attention_descriptor_causal", "gemm_skinny", "softmax")
REWRITTEN_LIMIT = 1.3
UNTOUCHED_LIMIT = 1.05

LAUNCHED = {
    "add": (Add(1, 1024), Config(block_n=1024)),
    "gemm": (Gemm(128, 256, 64), Config(128, 256, 64, warps=8)),
}
_LAUNCHES = 200  # fewer than the driver can queue, so the host never waits for the GPU
_LAUNCH_ROUNDS = 60


def _seconds(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _alternate(timers: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {side: [] for side in timers}
    for turn in range(rounds):
        for side in reversed(timers) if turn % 2 else timers:
            times[side].append(timers[side]())
    return times


def _paired_ratio(ours: list[float], theirs: list[float]) -> float:
    """Neighbouring timings share the machine's state, so their ratio is steadier than that of two medians."""
    return statistics.median(a / b for a, b in zip(ours, theirs, strict=True))


def _compile_row(name: str, rounds: int) -> tuple[str, ...]:
    import warpweave

    watch(f"compiling {name}", 60.0 * (rounds + 1))
    warpweave.enable(strict=True)
    triton.knobs.compilation.always_compile = True
    builds = {side: functools.partial(compile_variant, name, warpweave=side == "on") for side in ("off", "on")}
    rewritten = builds["off"]().asm["cubin"] != builds["on"]().asm["cubin"]  # also pays for the imports
    times = _alternate({side: functools.partial(_seconds, build) for side, build in builds.items()}, rounds)
    ratio, limit = _paired_ratio(times["on"], times["off"]), REWRITTEN_LIMIT if rewritten else UNTOUCHED_LIMIT
    medians = (f"{statistics.median(times[side]) * 1e3:.0f}" for side in builds)
    verdict = f"{limit} {'met' if ratio <= limit else 'MISSED'}"
    return (name, "rewritten" if rewritten else "untouched", *medians, f"{ratio:.3f}", verdict)


def _has_gpu() -> bool:
    if importlib.util.find_spec("torch") is None:
        return False
    import torch

    return bool(torch.cuda.is_available())


@functools.cache
def _prepare_launch(name: str, side: str) -> Callable[[], Any]:
    from examples.kernels import tensors

    if side != "stock":
        import warpweave

        if side == "on":
            warpweave.enable(strict=True)
    elif "warpweave" in sys.modules:
        raise RuntimeError("stock's launch must be timed without warpweave; unset WARPWEAVE")
    problem, config = LAUNCHED[name]
    launch = problem.launch(tensors.allocate(problem), config)
    launch()
    return launch


def _launch_seconds(name: str, side: str) -> float:
    import torch

    watch(f"launching {name}, {side}", 60.0)
    launch = _prepare_launch(name, side)
    seconds = _seconds(lambda: [launch() for _ in range(_LAUNCHES)])
    torch.cuda.synchronize()
    return seconds / _LAUNCHES


def _launch_rows() -> list[tuple[str, ...]]:
    """Importing warpweave patches Triton, so each side has a process of its own. Two of stock show the noise."""
    sides = {"stock": "stock", "stock again": "stock", "off": "off", "on": "on"}
    workers = {column: Worker() for column in sides}
    rows: list[tuple[str, ...]] = [("launch", *(f"{column} us" for column in sides), "on / stock")]
    try:
        for name in LAUNCHED:
            for column, side in sides.items():  # start up and compile side by side
                workers[column].submit(_launch_seconds, name, side)
            for worker in workers.values():
                worker.result()
            timers: dict[str, Callable[[], float]] = {
                column: functools.partial(workers[column].call, _launch_seconds, name, side)
                for column, side in sides.items()
            }
            times = _alternate(timers, _LAUNCH_ROUNDS)
            medians = (f"{statistics.median(times[column]) * 1e6:.2f}" for column in sides)
            rows.append((name, *medians, f"{_paired_ratio(times['on'], times['stock']):.3f}"))
    finally:
        for worker in workers.values():
            worker.close()
    return rows


def _in_child(function: Callable[..., Any], *args: Any) -> Any:
    """Keeps both warpweave and CUDA out of this process, from which the others are forked."""
    worker = Worker()
    try:
        return worker.call(function, *args)
    finally:
        worker.close()


def _print_compiles(names: list[str], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as cache, triton.knobs.cache.scope():
        triton.knobs.cache.dir = cache
        rows = [_in_child(_compile_row, name, rounds) for name in names]
    print(align([("compile", "cubin", "off ms", "on ms", "on / off", "limit"), *rows]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["compile", "launch", "all"], default="all")
    parser.add_argument("--kernel", action="append", choices=VARIANTS, metavar="NAME", help="an example to compile")
    parser.add_argument("--rounds", type=int, default=7, metavar="N", help="compiles of each kernel on each side")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {args.rounds}")
    print(f"Triton {triton.__version__}, {len(os.sched_getaffinity(0))} cores", flush=True)
    try:
        if args.part != "launch":
            _print_compiles(args.kernel or list(COMPILED), args.rounds)
        if args.part != "compile":
            if importlib.util.find_spec("torch"):
                importlib.import_module("torch")  # once, for every child
            print(align(_launch_rows()) if _in_child(_has_gpu) else "launch: not measured, for want of a GPU")
    except WorkerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
