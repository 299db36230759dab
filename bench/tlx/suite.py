"""Times Meta's TLX tutorials, unchanged, as warpweave compiles them and as Meta's fork of Triton does.

    pip install --no-deps --target FORK fbtriton==3.7.4
    python -m bench tlx FORK

Each compiler has a process of its own, as each is a package named `triton`. Their timings alternate.
"""

import fnmatch
import os
import statistics
import time
from pathlib import Path
from typing import Any

from ..harness.machine import describe_gpu
from ..harness.options import add_sampling, check_sampling, make_parser, require_gpu
from ..harness.report import Report
from ..harness.workers import Worker, WorkerError, run_all, watch
from . import blackwell_cases, cases
from .cases import TUTORIALS, kernel_of
from .compilers import choose_compiler

CASES = {**cases.CASES, **blackwell_cases.CASES}
TARGETS = {name: "sm_90" if name in cases.CASES else "sm_100" for name in CASES}
FLOOR = 0.98
TOLERANCE = 5e-3  # of the largest value; fp16 rounds by up to 5e-4

_COMPILERS = ("warpweave", "fork")
_timer: Any = None


def _prepare(compiler: str, fork: Path, name: str, size: tuple[int, ...]) -> float:
    """Compiles and checks a case, and makes it the one that `_burst` times. Returns its error."""
    global _timer
    watch("compiling", 300)
    _timer = None
    launch = CASES[name].launch(choose_compiler(compiler, fork), *size)
    kernel = kernel_of(CASES[name], fork)
    kernel.warmup(*launch.args, grid=launch.grid, **launch.kwargs)
    watch("running", 30)
    from ..harness.timing import Timer

    _timer = Timer([lambda: kernel[launch.grid](*launch.args, **launch.kwargs)])
    return launch.error()


def _burst(seconds: float) -> float:
    watch("timing", 30)
    return float(_timer.burst(seconds))


def _measure(workers: dict[str, Worker], name: str, size: tuple[int, ...], options: Any) -> list[float]:
    """Each compiler's median time. Raises `WorkerError` if a kernel fails or is wrong."""
    for compiler, worker in workers.items():
        if not (error := worker.call(_prepare, compiler, options.fork, name, size)) < TOLERANCE:
            raise WorkerError(f"{compiler} is wrong by {error:.2g} of the largest value")
    times: dict[str, list[float]] = {compiler: [] for compiler in workers}
    for round_ in range(options.rounds):
        for compiler in _COMPILERS[:: 1 if round_ % 2 else -1]:
            time.sleep(options.rest)
            times[compiler].append(workers[compiler].call(_burst, options.burst))
    return [statistics.median(times[compiler]) for compiler in _COMPILERS]


def _parse() -> Any:
    parser = make_parser(__doc__)
    parser.add_argument("fork", type=lambda text: Path(text).resolve(), help="the folder that fbtriton is installed in")
    parser.add_argument("--target", default="sm_90", choices=("sm_90", "sm_100"), help="the GPU's (default sm_90)")
    parser.add_argument("--only", default="*", help=f"a pattern for some of: {', '.join(CASES)}")
    add_sampling(parser, rounds=7, burst=0.01, rest=0.1)
    options = parser.parse_args()
    options.names = [name for name in fnmatch.filter(CASES, options.only) if TARGETS[name] == options.target]
    if not (options.fork / TUTORIALS).is_dir():
        parser.error(
            f"{options.fork} has no {TUTORIALS}; run pip install --no-deps --target {options.fork} fbtriton==3.7.4"
        )
    if not options.names:
        parser.error(f"no case for {options.target} matches {options.only!r}; the cases are {', '.join(CASES)}")
    check_sampling(parser, options)
    require_gpu(parser)
    return options


def main() -> int:
    options = _parse()
    import torch  # noqa: F401  (Once, for all the processes. It loads neither Triton nor CUDA.)

    for compiler in _COMPILERS:  # Fills Triton's cache, in parallel. A failure shows again below.
        jobs = [(compiler, options.fork, name, CASES[name].sizes[0]) for name in options.names]
        list(run_all(_prepare, jobs, min(len(jobs), os.cpu_count() or 1)))
    workers, ratios = {compiler: Worker() for compiler in _COMPILERS}, []
    report = Report("tlx", options.json, describe_gpu(), partial=options.only != "*")
    bursts = f"Medians of {options.rounds} alternating bursts of {1e3 * options.burst:g} ms"
    columns = {"kernel": "", "size": "", "warpweave, µs": ".0f", "fork, µs": ".0f", "speed": ".2f"}
    report.start(options.target, columns, f"In fp16. {bursts}, {1e3 * options.rest:g} ms apart.")
    for name in options.names:
        for size in CASES[name].sizes:
            try:
                ours, theirs = _measure(workers, name, size, options)
            except WorkerError as error:
                report.fail(f"{name}, {size}: {error}")
                continue
            ratios.append(theirs / ours)
            report.add(name, " × ".join(map(str, size)), ours * 1e6, theirs * 1e6, ratios[-1])
    for worker in workers.values():
        worker.close()
    if ratios:
        report.summarise(f"The geomean is {statistics.geometric_mean(ratios):.3f}, and the least {min(ratios):.2f}.")
        print(f"The floor of each is {FLOOR}.")
    return report.finish() or int(min(ratios) < FLOOR)
