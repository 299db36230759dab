"""Times `warpweave.kernels` beside NVIDIA's libraries, Inductor and, with --fork, Meta's tutorials on their fork."""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from . import accuracy
from .kernel_cases import META, TABLES, UNCHECKED
from .tlx import choose_compiler
from .tlx_cases import CASES, TUTORIALS, kernel_of
from .workers import Worker, WorkerError, run_all, watch

_timers: dict[str, Any] = {}


def _start_timers(calls: dict[str, Any]) -> list[str]:
    from .timing import OPERATOR_HEAD_START, Timer

    _timers.clear()
    _timers.update({name: Timer([call]) for name, call in calls.items()})
    for timer in _timers.values():  # The first estimate includes the host's time.
        timer.estimate = timer.burst(0, OPERATOR_HEAD_START)
    return list(calls)


def _prepare_ours(name: str, size: tuple[int, ...]) -> list[str]:
    watch("compiling and checking", 300)
    calls = TABLES[name].calls(*size)
    for ours, peer in TABLES[name].ratios:
        # A side whose peer has other inputs is checked against the first, which has been by then.
        reference = TABLES[name].ratios[0][0] if peer in UNCHECKED else peer
        if not (error := accuracy.error(calls[ours](), calls[reference]())) < accuracy.TOLERANCE:
            raise RuntimeError(f"{ours} differs from {reference} by {error:.2g} of the largest value")
    return _start_timers(calls)


def _prepare_fork(fork: Path, name: str, size: tuple[int, ...]) -> list[str]:
    watch("compiling and checking", 300)
    device = choose_compiler("fork", fork)
    in_bf16 = device._replace(normal=lambda shape, dtype: device.normal(shape, dtype.replace("float16", "bfloat16")))
    calls = {}
    for case, its_size in TABLES[name].tutorials(*size).items():
        launch, kernel = CASES[case].launch(in_bf16, *its_size), kernel_of(CASES[case], fork)
        calls[case] = lambda launch=launch, kernel=kernel: kernel[launch.grid](*launch.args, **launch.kwargs)
        calls[case]()
        if not (error := launch.error()) < accuracy.TOLERANCE:
            raise RuntimeError(f"{case} is wrong by {error:.2g} of the largest value")
    return _start_timers(calls)


def _prepare(side: str, fork: Path, name: str, size: tuple[int, ...]) -> list[str]:
    return _prepare_fork(fork, name, size) if side == "fork" else _prepare_ours(name, size)


def _burst(name: str, seconds: float) -> float:
    watch("timing", 30)
    from .timing import OPERATOR_HEAD_START

    return float(_timers[name].burst(seconds, OPERATOR_HEAD_START))


def _measure(workers: dict[str, Worker], name: str, size: tuple[int, ...], options: Any) -> dict[str, float]:
    """Each side's median time."""
    for side, worker in workers.items():
        worker.submit(_prepare, side, options.fork, name, size)
    timers = [(worker, timer) for worker in workers.values() for timer in worker.result()]
    times: dict[str, list[float]] = {timer: [] for _, timer in timers}
    for turn in range(options.rounds):
        for worker, timer in timers[turn:] + timers[:turn]:
            time.sleep(options.rest)
            times[timer].append(worker.call(_burst, timer, options.burst))
    medians = {timer: statistics.median(rounds) for timer, rounds in times.items()}
    tutorials = [seconds for timer, seconds in medians.items() if timer in CASES]
    return {**medians, META: min(tutorials)} if tutorials else medians


def _print_table(workers: dict[str, Worker], name: str, options: Any) -> None:
    table = TABLES[name]
    ratios: dict[tuple[str, str], list[float]] = {pair: [] for pair in table.ratios}
    print(f"\n| {name} | {table.unit} |", *(f"/ {peer} |" for _, peer in ratios))
    print("|---" * (2 + len(ratios)) + "|")
    for size in table.sizes:
        times, cells = _measure(workers, name, size, options), []
        for (ours, peer), found in ratios.items():
            found += [times[peer] / times[ours]] if peer in times else []
            cells.append(f"{found[-1]:.3f} |" if peer in times else "|")
        print(f"| {', '.join(map(str, size))} | {table.work(*size) / times['warpweave']:.0f} |", *cells, flush=True)
    print(
        "| geomean | |", *(f"{statistics.geometric_mean(found):.3f} |" if found else "|" for found in ratios.values())
    )


def _parse() -> Any:
    parser = argparse.ArgumentParser(prog="python -m bench.kernels", description=__doc__)
    parser.add_argument("--only", action="append", choices=TABLES, help="one table; may be repeated")
    parser.add_argument("--fork", type=lambda text: Path(text).resolve(), help="the folder with fbtriton 3.7.4")
    parser.add_argument("--rounds", type=int, default=3, help="timings of each kernel (default 3)")
    parser.add_argument("--burst", type=float, default=0.008, help="seconds of work in a timing (default 0.008)")
    parser.add_argument("--rest", type=float, default=0.06, help="seconds ahead of each timing (default 0.06)")
    options = parser.parse_args()
    if options.fork and not (options.fork / TUTORIALS).is_dir():
        parser.error(f"{options.fork} has no {TUTORIALS}")
    if options.rounds < 1 or options.burst <= 0 or options.rest < 0:
        parser.error("--rounds and --burst must be positive, and --rest must not be negative")
    if not Path("/dev/nvidiactl").exists():
        parser.error("this needs a Hopper GPU")
    return options


def main() -> int:
    options = _parse()
    import torch  # noqa: F401  (Once, for all the processes. It loads neither Triton nor CUDA.)

    names, sides = options.only or list(TABLES), ["ours", *(["fork"] if options.fork else [])]
    # Fills the caches in parallel, with each size that needs a kernel of its own. A failure shows again below.
    for side in sides:
        sizes = {name: TABLES[name].sizes[:: 1 if name == "layer-norm" else 5] for name in names}
        jobs = [(side, options.fork, name, size) for name in names for size in sizes[name]]
        jobs = [job for job in jobs if side == "ours" or TABLES[job[2]].tutorials(*job[3])]
        list(run_all(_prepare, jobs, min(len(jobs), os.cpu_count() or 1)))
    workers = {side: Worker() for side in sides}
    try:
        for name in names:
            _print_table(workers, name, options)
    except WorkerError as error:
        print(error, file=sys.stderr)
        return 1
    finally:
        for worker in workers.values():
            worker.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())
