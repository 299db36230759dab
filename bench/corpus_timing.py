"""Checks and times other projects' kernels on a Hopper GPU, at a model's sizes and with their own configs."""

import argparse
import importlib.util
import json
import math
import os
import statistics
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import triton

import warpweave
from warpweave._compiler.schedules import DEFAULT, HOPPER

from . import corpus_cases
from .corpus_cases import CASES, PACKAGES
from .corpus_contest import STOCK_RUNS, Contest, Result, Row
from .turns import Turns
from .workers import Worker, WorkerError, run_all, watch

FLOOR, AIM, LEAST = 1.15, 1.25, 0.98
_CASES_AT_ONCE = 8


def _run_case(name: str, folder: str, schedules: list[str], fatal: list[str]) -> list[Row]:
    watch("importing", 300)
    os.environ.update(corpus_cases.environment(tempfile.mkdtemp(dir=folder)))
    importlib.import_module({"gems": "flag_gems"}.get(package := name.partition("_")[0], package))
    torch.set_default_device("cuda")
    torch.manual_seed(0)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda"))
    warpweave.enable([], strict=True)
    torch.autograd.set_multithreading_enabled(False)
    turns = Turns(folder)
    contest = Contest(turns, schedules, fatal)
    with turns.gpu(), contest.intercepting(), torch.cuda.stream(torch.cuda.Stream()):
        CASES[name].call(corpus_cases.model)
    return list(contest.rows.values())


def _run_past_crashes(*job: Any) -> list[Row]:
    """Each try has a new process: packages remember their tuning, and a CUDA error outlives its kernel."""
    watch("running", 3600)
    worker, fatal = Worker(), list[str]()
    while True:
        try:
            return list(worker.call(_run_case, *job, fatal))
        except WorkerError as error:
            if not str(error).startswith(STOCK_RUNS):
                raise
            print(f"Left out: {str(error).splitlines()[0]}", file=sys.stderr)
            fatal.append(str(error).partition(": ")[0])
        finally:
            worker.close()


def best(row: Row, schedules: Iterable[str | None]) -> Result:
    return min((result for result in row.finalists if result.schedule in schedules), key=lambda result: result.seconds)


def speed(row: Row, schedules: Iterable[str | None]) -> float:
    return best(row, [None]).seconds / best(row, schedules).seconds


def print_table(rows: dict[str, list[Row]], schedules: list[str]) -> None:
    """A kernel that several cases launch counts once, with the first of them."""
    sides = {"speed": schedules[:1], **({"tuned": schedules} if schedules[1:] else {})}
    heads = ["kernel", "stock, µs", *sides, "`warp-pipeline`, at our best config"]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    kernels: dict[str, tuple[Row, bool]] = {}
    for name, case in CASES.items():
        for row in rows.get(name, ()):
            if any(result.schedule == schedules[0] for result in row.finalists):
                kernels.setdefault(row.kernel, (row, case.compute_bound and row.has_dot_loop))
    for row, is_bound in kernels.values():
        if (ours := best(row, schedules[:1])).is_stock and not row.has_dot_loop:
            continue
        ratios = ["=" if best(row, side).is_stock else f"{speed(row, side):.2f}" for side in sides.values()]
        cells = [f"`{row.kernel}`" + " *" * is_bound, f"{1e6 * best(row, [None]).seconds:.0f}", *ratios, ours.decision]
        print(f"| {' | '.join(cells)} |")
    print(
        f"\n{len(kernels)} kernels. `=` is stock's binary; such kernels are listed only if they have a dot in a loop."
    )
    for title, side in sides.items():
        if bound := [speed(row, side) for row, is_bound in kernels.values() if is_bound]:
            mean = statistics.geometric_mean(bound)
            print(f"Geomean {title} of the {len(bound)} compute-bound (*): {mean:.3f}; floor {FLOOR}, aim {AIM}.")
    least = min((speed(row, schedules[:1]) for row, _ in kernels.values()), default=math.nan)
    print(f"Least speed: {least:.3f}; floor {LEAST}.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.corpus_timing", description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES, metavar="CASE", help=", ".join(CASES))
    others = list(HOPPER)[1:]
    parser.add_argument("--tune", nargs="*", choices=others, help="also time these schedules; if none is named, all")
    parser.add_argument("--json", type=Path, metavar="FILE", help="every timing, rewritten after each case")
    options = parser.parse_args()
    if not Path("/dev/nvidiactl").exists():
        parser.error("this needs a Hopper GPU; `python -m bench.corpus` needs none")
    if missing := [name for name in ("fla", "flag_gems", "conch", "torchao") if not importlib.util.find_spec(name)]:
        parser.error(f"{missing[0]} is missing. Run: {sys.executable} -m pip install --no-deps {PACKAGES}")
    schedules = [DEFAULT, *(() if options.tune is None else options.tune or others)]
    names, rows, faults = options.only or list(CASES), {}, []
    with tempfile.TemporaryDirectory() as folder:
        jobs = [(name, folder, schedules) for name in names]
        for index, outcome in run_all(_run_past_crashes, jobs, _CASES_AT_ONCE):
            if isinstance(outcome, WorkerError):
                found = [f"{names[index]}: {outcome}"]
            else:
                rows[names[index]], found = outcome, [fault for row in outcome for fault in row.faults]
            faults += found
            print(*found or [f"{names[index]} is done"], sep="\n", file=sys.stderr)
            if options.json:
                options.json.write_text(json.dumps(rows))
    print_table(rows, schedules)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
