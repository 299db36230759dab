"""Times `warpweave.kernels` beside NVIDIA's libraries, Inductor and, with --fork, Meta's tutorials on their fork."""

import os
import statistics
import time
from pathlib import Path
from typing import Any

from ..harness import accuracy
from ..harness.machine import describe_gpu
from ..harness.options import add_sampling, check_sampling, make_parser, require_gpu
from ..harness.report import Report
from ..harness.workers import Worker, WorkerError, run_all, watch
from ..tlx.cases import CASES, TUTORIALS, kernel_of
from ..tlx.compilers import choose_compiler
from .cases import META, TABLES, UNCHECKED

_timers: dict[str, Any] = {}


def _start_timers(calls: dict[str, Any]) -> list[str]:
    from ..harness.timing import OPERATOR_HEAD_START, Timer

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
    from ..harness.timing import OPERATOR_HEAD_START

    return float(_timers[name].burst(seconds, OPERATOR_HEAD_START))


def _measure(workers: dict[str, Worker], name: str, size: tuple[int, ...], options: Any) -> dict[str, float]:
    """Each side's median time."""
    for side, worker in workers.items():
        worker.submit(_prepare, side, options.fork, name, size)
    timers = [(worker, timer) for worker in workers.values() for timer in worker.result()]
    times: dict[str, list[float]] = {timer: [] for _, timer in timers}
    for round_ in range(options.rounds):
        for worker, timer in timers[round_:] + timers[:round_]:
            time.sleep(options.rest)
            times[timer].append(worker.call(_burst, timer, options.burst))
    medians = {timer: statistics.median(rounds) for timer, rounds in times.items()}
    tutorials = [seconds for timer, seconds in medians.items() if timer in CASES]
    return {**medians, META: min(tutorials)} if tutorials else medians


def _report_table(report: Report, workers: dict[str, Worker], name: str, options: Any) -> None:
    from ..harness.timing import Sampling

    table = TABLES[name]
    ratios: dict[tuple[str, str], list[float]] = {pair: [] for pair in table.ratios}
    columns = {table.title: "", table.unit: ".0f", **{f"/ {peer}": ".3f" for _, peer in ratios}}
    report.start(name, columns, f"In bf16. {Sampling(options.rounds, options.burst, options.rest)}")
    for size in table.sizes:
        times, cells = _measure(workers, name, size, options), []
        for (ours, peer), found in ratios.items():
            found += [times[peer] / times[ours]] if peer in times else []
            cells.append(found[-1] if peer in times else None)
        report.add(table.label(*size), table.work(*size) / times["warpweave"], *cells)
    report.add("geomean", None, *(statistics.geometric_mean(found) if found else None for found in ratios.values()))


def _parse() -> Any:
    parser = make_parser(__doc__)
    parser.add_argument("--only", action="append", choices=TABLES, help="one table; may be repeated")
    parser.add_argument("--fork", type=lambda text: Path(text).resolve(), help="the folder with fbtriton 3.7.4")
    add_sampling(parser, rounds=3, burst=0.008, rest=0.06)
    options = parser.parse_args()
    if options.fork and not (options.fork / TUTORIALS).is_dir():
        parser.error(f"{options.fork} has no {TUTORIALS}")
    check_sampling(parser, options)
    require_gpu(parser)
    return options


def main() -> int:
    options = _parse()
    import torch  # noqa: F401  (Once, for all the processes. It loads neither Triton nor CUDA.)

    names, sides = options.only or list(TABLES), ["ours", *(["fork"] if options.fork else [])]
    # Fills the caches in parallel, with each size that needs a kernel of its own. A failure shows again below.
    for side in sides:
        sizes = {name: TABLES[name].sizes[:: 1 if name.startswith("layer-norm") else 5] for name in names}
        jobs = [(side, options.fork, name, size) for name in names for size in sizes[name]]
        jobs = [job for job in jobs if side == "ours" or TABLES[job[2]].tutorials(*job[3])]
        list(run_all(_prepare, jobs, min(len(jobs), os.cpu_count() or 1)))
    report = Report("kernels", options.json, describe_gpu())
    workers = {side: Worker() for side in sides}
    try:
        for name in names:
            _report_table(report, workers, name, options)
    except WorkerError as error:
        report.fail(str(error))
    finally:
        for worker in workers.values():
            worker.close()
    return report.finish()
