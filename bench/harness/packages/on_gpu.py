"""Runs cases on the GPU, several at once, each in a child process under the watchdog."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence

import torch
import triton

import warpweave

from ..gpu_lock import GpuLock
from ..report import Report
from ..workers import WorkerError, in_child, run_all, watch
from .case import Case, environment, model
from .tuning_run import STOCK_RUNS, Row, TuningRun

_CASES_AT_ONCE = 8


def _run_case(
    case: Case, folder: str, kind: type[TuningRun], schedules: list[str], every_launch: bool, fatal: list[str]
) -> list[Row]:
    watch("importing", 300)
    os.environ.update(environment(tempfile.mkdtemp(dir=folder)))
    case.package.load()
    torch.set_default_device("cuda")
    torch.manual_seed(0)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda"))
    warpweave.enable([], strict=True)
    torch.autograd.set_multithreading_enabled(False)
    lock = GpuLock(folder)
    run = kind(lock, schedules, every_launch, fatal)
    with lock.held(), run.intercepting(), torch.cuda.stream(torch.cuda.Stream()):
        if case.library:
            run.compare_with(case.library(model))
        case.call(model)
    if not run.rows and kind is TuningRun:
        raise RuntimeError("the case launched no Triton kernel")
    return list(run.rows.values())


def _run_past_crashes(*job: object) -> list[Row]:
    """Each try has a new process: packages remember their tuning, and a CUDA error outlives its kernel."""
    watch("running", 3600)
    fatal = list[str]()
    while True:
        try:
            return list(in_child(_run_case, *job, fatal))
        except WorkerError as error:
            if not str(error).startswith(STOCK_RUNS):
                raise
            print(f"Left out: {str(error).splitlines()[0]}", file=sys.stderr)
            fatal.append(str(error).partition(": ")[0])


def measure(
    cases: Mapping[str, Case],
    schedules: Sequence[str],
    report: Report,
    *,
    every_launch: bool,
    kind: type[TuningRun] = TuningRun,
) -> dict[str, list[Row]]:
    """The rows of each case that ran to its end, in the cases' order. The report gets each timing and each fault."""
    names, rows = list(cases), {}
    with tempfile.TemporaryDirectory() as folder:
        jobs = [(case, folder, kind, list(schedules), every_launch) for case in cases.values()]
        for index, outcome in run_all(_run_past_crashes, jobs, _CASES_AT_ONCE):
            name = names[index]
            if isinstance(outcome, WorkerError):
                report.fail(f"{name}: {outcome}")
                continue
            rows[name], launches = outcome, [row.as_json() for row in outcome]
            report.details[name] = {"package": cases[name].package.module, "launches": launches}
            for row in outcome:
                for fault in row.faults:
                    report.fail(f"{name}: {fault}")
            report.save()
            print(f"{name} is done", file=sys.stderr, flush=True)
    return {name: rows[name] for name in names if name in rows}
