"""Time stock Triton, warpweave and the vendor's library on a Hopper GPU. Exits with 1 if a case fails or is wrong."""

import argparse
import importlib.util
import json
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

if not __package__:  # run as a script
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
if importlib.util.find_spec("torch") is None:
    sys.exit("this benchmark needs PyTorch, built for CUDA")

import warpweave
from bench import tables
from bench.cases import SUITES, Case
from bench.measure import Plan, blank_result, measure, start_gpu
from bench.precompile import precompile
from bench.results import Result
from bench.timing import Schedule
from bench.workers import Worker, WorkerError

PLANS = {
    "headline": Plan(pick=Schedule(3, 3e-3, 0.01), final=Schedule(3, 15e-3, 0.25)),
    "sweep": Plan(pick=Schedule(5, 2e-3, 0.005), final=Schedule(5, 4e-3, 0.02)),
}
QUICK = Plan(pick=Schedule(2, 2e-3, 0.005), final=Schedule(3, 4e-3, 0.02))


def run(jobs: Sequence[tuple[Case, Plan]], machine: dict[str, str] | None = None) -> Iterator[Result]:
    """Compile, check and time each case, printing as it goes. `machine` receives a description of the GPU.

    The calling process must not have used CUDA, as the workers are forked from it.
    """
    began = time.monotonic()
    gpu = Worker()
    with warpweave.enabled(strict=True):
        try:
            gpu.submit(start_gpu)
            errors = precompile(case for case, _ in jobs)
            print(f"compiled after {time.monotonic() - began:.0f} s", flush=True)
            description = gpu.result()
            if machine is not None:
                machine.update(description)
            print(", ".join(f"{name} {value}" for name, value in description.items()), flush=True)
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


def _save(path: Path, machine: dict[str, str], results: Sequence[Result]) -> None:
    suite_of = {case.name: suite for suite, cases in SUITES.items() for case in cases}
    cases = [{"suite": suite_of[result.name], **result.as_json()} for result in results]
    # Replaced whole, so that a kill never leaves half a file.
    draft = path.with_name(path.name + ".part")
    draft.write_text(json.dumps({"machine": machine, "cases": cases}, indent=1) + "\n")
    draft.replace(path)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", choices=[*SUITES, "all"], default="headline")
    parser.add_argument("--only", action="append", metavar="SUBSTRING", help="cases whose name has this; repeatable")
    parser.add_argument("--quick", action="store_true", help="fewer rounds and shorter rests")
    parser.add_argument("--rounds", type=int, metavar="N", help="rounds of the final timing")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results here, after each case")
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
    if args.rounds is not None and args.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {args.rounds}")
    if args.json and (args.json.is_dir() or not args.json.parent.is_dir()):
        parser.error(f"--json needs a file in a folder that exists, not {args.json}")
    if not (jobs := _select(args)):
        parser.error(f"no case in the suite {args.suite!r} matches {args.only}; --list shows the names")
    if args.list:
        print(tables.align([(case.name, repr(case.problem), " ".join(map(str, case.configs))) for case, _ in jobs]))
        return 0

    if not Path("/dev/nvidiactl").exists():  # asking CUDA itself would spoil the forks
        sys.exit("this benchmark needs an NVIDIA GPU, and there is no /dev/nvidiactl")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # under `timeout`, still print what there is
    machine: dict[str, str] = {}
    results: list[Result] = []
    try:
        for result in run(jobs, machine):
            results.append(result)
            if args.json:
                _save(args.json, machine, results)
    except KeyboardInterrupt:
        print(f"stopped after {len(results)} of {len(jobs)} cases")
    except WorkerError as error:
        sys.exit(str(error).splitlines()[0])
    print(f"\n{tables.summary(results)}")
    return int(len(results) < len(jobs) or any(result.failures() for result in results))


if __name__ == "__main__":
    sys.exit(main())
