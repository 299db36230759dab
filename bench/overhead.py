"""Measure what warpweave adds to a compile and, with a GPU, to a launch."""

import functools
import importlib.util
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import triton
from examples.kernels import VARIANTS, Add, Config, Gemm, compile_variant

from .harness.machine import describe_cpu, describe_gpu
from .harness.options import make_parser, positive
from .harness.report import Report
from .harness.workers import Worker, WorkerError, in_child, watch

COMPILED = (
    "gemm_nt",
    "gemm_descriptor",
    "attention",
    "attention_descriptor_causal",
    "gemm_small_tile",
    "gemm_skinny",
    "softmax",
    "layer_norm",
)
# Over stock's time.
REWRITTEN_LIMIT = 1.5
UNTOUCHED_LIMIT = 1.05
LAUNCH_LIMIT = 1.1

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
    for round_ in range(rounds):
        for side in reversed(timers) if round_ % 2 else timers:
            times[side].append(timers[side]())
    return times


def _paired_ratio(ours: list[float], theirs: list[float]) -> float:
    """Neighbouring timings share the machine's state, so their ratio is steadier than that of two medians."""
    return statistics.median(a / b for a, b in zip(ours, theirs, strict=True))


def _compile_row(name: str, seconds: int) -> tuple[bool, float, float]:
    """Whether the cubin differs from stock's, stock's milliseconds, and the ratio."""
    import warpweave
    from warpweave._compiler import exchange

    def compiled(side: str) -> Any:
        exchange._latest = "", ""  # A user's next kernel is another one.
        return compile_variant(name, warpweave=side == "on")

    watch(f"compiling {name}", 120.0 + 3 * seconds)
    warpweave.enable(strict=True)
    triton.knobs.compilation.always_compile = True
    builds = {side: functools.partial(compiled, side) for side in ("off", "on")}
    rewritten = builds["off"]().asm["cubin"] != builds["on"]().asm["cubin"]  # also pays for the imports
    timers: dict[str, Callable[[], float]] = {side: functools.partial(_seconds, builds[side]) for side in builds}
    # A short compile needs many pairs to show a few percent.
    times = _alternate(timers, math.ceil(seconds / sum(timer() for timer in timers.values())))
    return rewritten, 1e3 * statistics.median(times["off"]), _paired_ratio(times["on"], times["off"])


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


def _report_launches(report: Report) -> None:
    """Importing warpweave patches Triton, so each side has a process of its own. Two of stock show the noise."""
    sides = {"stock": "stock", "stock again": "stock", "off": "off", "on": "on"}
    workers = {column: Worker() for column in sides}
    columns = {"launch": "", **{f"{column}, µs": ".2f" for column in sides}, "on / stock": ".3f"}
    report.start("launch", columns, f"The host's time. Medians of {_LAUNCH_ROUNDS} alternating rounds.")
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
            ratio = _paired_ratio(times["on"], times["stock"])
            report.add(name, *(1e6 * statistics.median(times[column]) for column in sides), ratio)
    finally:
        for worker in workers.values():
            worker.close()
    print(f"\nThe limit is {LAUNCH_LIMIT}.")


def _report_compiles(report: Report, names: list[str], seconds: int) -> None:
    method = f"Each ratio is the median over pairs of neighbouring compiles, for about {seconds} s."
    report.start("compile", {"kernel": "", "stock, ms": ".0f", "ratio": ".2f"}, method)
    missed = []
    with tempfile.TemporaryDirectory() as cache, triton.knobs.cache.scope():
        triton.knobs.cache.dir = cache
        for name in names:  # The children keep warpweave out of this process.
            rewritten, milliseconds, ratio = in_child(_compile_row, name, seconds)
            report.add(f"`{name}`" + ", untouched" * (not rewritten), milliseconds, ratio)
            missed += [name] * (ratio > (REWRITTEN_LIMIT if rewritten else UNTOUCHED_LIMIT))
    print(f"\nOver the limit of {REWRITTEN_LIMIT}, or {UNTOUCHED_LIMIT} if untouched: {', '.join(missed) or 'none'}.")


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("part", nargs="?", choices=["compile", "launch", "all"], default="all")
    parser.add_argument("--kernel", action="append", choices=VARIANTS, metavar="NAME", help="an example to compile")
    parser.add_argument("--seconds", type=positive, default=60, metavar="N", help="to spend on each kernel")
    args = parser.parse_args()
    report = Report("overhead", args.json, describe_cpu(), partial=bool(args.kernel))
    try:
        if args.part != "launch":
            _report_compiles(report, args.kernel or list(COMPILED), args.seconds)
        if args.part != "compile":
            if importlib.util.find_spec("torch"):
                importlib.import_module("torch")  # once, for every child
            if in_child(_has_gpu):
                report.hardware = describe_gpu()
                _report_launches(report)
            else:
                print("launch: not measured, for want of a GPU")
    except WorkerError as error:
        report.fail(str(error))
    return report.finish()
