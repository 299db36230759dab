"""Times a function of `warpweave.kernels` under several settings, beside PyTorch's."""

import argparse
import functools
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

from . import accuracy
from .machine import describe_gpu
from .options import positive
from .report import Report
from .workers import Worker, WorkerError, watch

Settings = dict[str, Any]


class Problem(NamedTuple):
    ours: Callable[..., Any]  # takes the settings
    library: Callable[[], Any]
    flops: int


def title(settings: Settings) -> str:
    return "`" + ", ".join(f"{name}={value!r}" for name, value in settings.items()) + "`"


def make_problem(function: str, size: int) -> Problem:
    """In bf16: `a @ b.T` with all sides of that size, or attention of depth 128 and that length."""
    import torch

    from warpweave import kernels

    def normal(*shape: int) -> Any:
        return torch.randn(shape, device="cuda", dtype=torch.bfloat16)

    if function == "matmul":
        a, b = normal(size, size), normal(size, size).T
        return Problem(functools.partial(kernels.matmul, a, b), lambda: a @ b, 2 * size**3)
    heads = max(size // 64, 1)
    tensors = [normal(1, heads, size, 128) for _ in "qkv"]
    library = functools.partial(torch.nn.functional.scaled_dot_product_attention, *tensors)
    return Problem(functools.partial(kernels.attention, *tensors), library, 4 * heads * size**2 * 128)


def checked(problem: Problem, settings: Settings) -> Callable[[], Any]:
    call, wanted = functools.partial(problem.ours, **settings), problem.library()
    if not (error := accuracy.error(call(), wanted)) < accuracy.TOLERANCE:
        raise RuntimeError(f"wrong by {error:.2g} of the largest value")
    return call


def _time(arch: str, function: str, cases: list[Settings], size: int, rounds: int) -> dict[str, float]:
    """The median TFLOP/s of each case, once it is found right, and of PyTorch."""
    watch("starting", 120)
    import torch

    from warpweave.kernels._torch.tensors import architecture

    from .timing import OPERATOR_HEAD_START, Sampling, Timer, interleave

    if not torch.cuda.is_available() or architecture(torch.device("cuda", 0)) != arch:
        raise RuntimeError(f"--time needs a {arch} GPU")
    problem = make_problem(function, size)
    timers = {"PyTorch": Timer([problem.library])}
    for settings in cases:
        watch(f"compiling and checking {title(settings)}", 120)
        timers[title(settings)] = Timer([checked(problem, settings)])
    watch("timing", 60 + 10 * rounds)
    times = interleave(timers, Sampling(rounds, 0.01, 0.1, OPERATOR_HEAD_START))
    return {name: 1e-12 * problem.flops / statistics.median(seconds) for name, seconds in times.items()}


def report_times(suite: str, arch: str, functions: dict[str, list[Settings]], options: Any) -> int:
    worker, report = Worker(), Report(suite, options.json)
    try:
        for function, cases in functions.items():
            for size in options.size:
                rates = worker.call(_time, arch, function, cases, size, options.rounds)
                report.hardware = report.hardware or describe_gpu()
                columns = {f"{function}, {size}": "", "TFLOP/s": ".0f", "/ PyTorch": ".3f"}
                report.start(f"{function}-{size}", columns, f"In bf16. Medians of {options.rounds} interleaved bursts.")
                for name, rate in rates.items():
                    report.add(name, rate, rate / rates["PyTorch"])
    except WorkerError as error:
        report.fail(str(error).splitlines()[0])
    finally:
        worker.close()
    return report.finish()


def parse(parser: argparse.ArgumentParser) -> Any:
    """The command line, with the options for timing."""
    add = parser.add_argument
    add("--time", action="store_true", help="check and time each of the settings in bf16, beside PyTorch")
    add("--size", type=positive, nargs="+", default=[4096, 8192], help="sides and lengths (default 4096 8192)")
    add("--rounds", type=positive, default=5, help="timings of each kernel (default 5)")
    return parser.parse_args()
