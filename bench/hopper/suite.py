"""Time stock Triton, warpweave and the vendor's library on a Hopper GPU. Exits with 1 if a case fails or is wrong."""

import argparse
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import warpweave
from warpweave._table import format_table

from ..harness.machine import describe_gpu
from ..harness.options import make_parser, positive, require_gpu
from ..harness.report import Report
from ..harness.timing import Sampling
from ..harness.workers import Worker, WorkerError
from . import tables
from .cases import SUITES, Case
from .measure import Plan, blank_result, measure, start_gpu
from .precompile import precompile
from .results import Result

PLANS = {
    "headline": Plan(pick=Sampling(3, 3e-3, 0.01), final=Sampling(3, 15e-3, 0.25)),
    "sweep": Plan(pick=Sampling(5, 2e-3, 0.005), final=Sampling(5, 4e-3, 0.02)),
}
QUICK = Plan(pick=Sampling(2, 2e-3, 0.005), final=Sampling(3, 4e-3, 0.02))


def run(jobs: Sequence[tuple[Case, Plan]]) -> Iterator[Result]:
    """Compile, check and time each case, printing as it goes.

    The calling process must not have used CUDA, as the workers are forked from it.
    """
    began = time.monotonic()
    gpu = Worker()
    with warpweave.enabled(strict=True):
        try:
            gpu.submit(start_gpu)
            errors = precompile(case for case, _ in jobs)
            print(f"compiled after {time.monotonic() - began:.0f} s", flush=True)
            gpu.result()
            for case, plan in jobs:
                try:
                    result = gpu.call(measure, case, plan, errors.get(case.name, {}))
                except WorkerError as error:
                    result = blank_result(case)
                    result.failure = str(error)
                print(f"[{time.monotonic() - began:.0f} s] {tables.details(result)}", flush=True)
                yield result
        finally:
            gpu.close()


def _record(report: Report, jobs: Sequence[tuple[Case, Plan]], results: Sequence[Result]) -> None:
    plans = {case.name: plan for case, plan in jobs}
    for suite, cases in SUITES.items():
        if own := [r for r in results if not r.failures() and any(r.name == case.name for case in cases)]:
            report.tables[suite] = tables.for_manual(suite, own, report.hardware, str(plans[own[0].name].final))
    report.details = {result.name: result.as_json() for result in results}
    report.failures = [f"{result.name}: {text}" for result in results for text in result.failures()]
    report.save()


def _parser() -> argparse.ArgumentParser:
    parser = make_parser(__doc__)
    parser.add_argument("suite", nargs="?", choices=[*SUITES, "all"], default="headline")
    parser.add_argument("--only", action="append", metavar="SUBSTRING", help="cases whose name has this; repeatable")
    parser.add_argument("--quick", action="store_true", help="fewer rounds and shorter rests")
    parser.add_argument("--rounds", type=positive, metavar="N", help="rounds of the final timing")
    parser.add_argument("--list", action="store_true", help="print the cases and stop")
    return parser


def _select(args: Any) -> list[tuple[Case, Plan]]:
    jobs = []
    for suite in SUITES if args.suite == "all" else [args.suite]:
        plan = QUICK if args.quick else PLANS[suite]
        if args.rounds:
            plan = plan._replace(final=plan.final._replace(rounds=args.rounds))
        jobs += [(case, plan) for case in SUITES[suite] if any(part in case.name for part in args.only or [""])]
    return jobs


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    if not (jobs := _select(args)):
        parser.error(f"no case in the suite {args.suite!r} matches {args.only}; --list shows the names")
    if args.list:
        print(format_table([(case.name, repr(case.problem), " ".join(map(str, case.configs))) for case, _ in jobs]))
        return 0

    require_gpu(parser)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # under `timeout`, still print what there is
    report = Report("hopper", args.json, partial=bool(args.only))
    results: list[Result] = []
    try:
        report.hardware = describe_gpu()
        print(report.hardware, flush=True)
        for result in run(jobs):
            results.append(result)
            _record(report, jobs, results)
    except KeyboardInterrupt:
        report.fail(f"stopped after {len(results)} of {len(jobs)} cases")
    except WorkerError as error:
        sys.exit(str(error).splitlines()[0])
    print(f"\n{tables.summary(results)}")
    return report.finish()
