"""Runs cases with no GPU, as on an H100. Of an autotuner's configs, the one with the largest tile is taken."""

import collections
import functools
import math
import os
import re
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from unittest import mock

import torch
import triton
from triton.runtime import Autotuner, JITFunction

import warpweave
from warpweave._compiler.schedules import chosen_in
from warpweave._runtime.plans import admitted
from warpweave._simulator import driver
from warpweave._simulator.host import pytorch

from ..report import Report
from . import case as cases_module
from .case import Case, Pick, environment, model, small
from .launches import FAST, STOCK, Labels, Launch, Snapshot, decision, fits, has_dot_loop, tolerance

SCHEDULES = "default", "producer"

_GPU_NAME = "NVIDIA H100 80GB HBM3"  # by which the packages find their configs

# Takes a launch's label and the launch, and returns a compiled kernel.
Handler = Callable[[str, Launch], Any]


def _largest_tile(configs: list[Any]) -> list[Any]:
    def size(config: Any) -> tuple[int, ...]:
        tile = math.prod(min(value, 256) for value in config.kwargs.values() if type(value) is int and value >= 16)
        return min(tile, 128 * 256 * 64), -tile, -abs(config.num_stages - 3), -abs(config.num_warps - 7)

    return [max(configs, key=size)]


@functools.cache
def _become_gpu() -> tempfile.TemporaryDirectory[str]:
    """Lasts for the rest of the process."""
    pytorch.redirect("sm_90")
    torch.set_default_device("cuda")
    torch.cuda.get_device_name = lambda *_, **__: _GPU_NAME
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8))
    records = tempfile.TemporaryDirectory()
    os.environ.update(environment(records.name))
    return records


def _call(case: Case, pick: Pick, handle: Handler, runner: driver.Runner) -> None:
    _become_gpu()
    torch.manual_seed(0)
    labels, prune = Labels(), Autotuner.prune_configs
    with warpweave.enabled([], strict=True), driver.simulating("sm_90", runner):
        run = JITFunction.run

        def intercept(kernel: Any, *args: Any, **kwargs: Any) -> Any:
            launch = Launch.of(run, kernel, args, kwargs)
            return launch(STOCK, warmup=True) if kwargs.get("warmup") else handle(labels.next(launch), launch)

        with (
            mock.patch.object(JITFunction, "run", intercept),
            mock.patch.object(Autotuner, "prune_configs", lambda *args: _largest_tile(prune(*args))),
            mock.patch.object(Autotuner, "_bench", lambda *_, **__: [1.0] * 3),
        ):
            case.call(pick)


def call_without_running(case: Case, handle: Handler) -> None:
    """Hands over each launch at the model's size."""
    with mock.patch.object(cases_module, "leaves_tensors_blank", True):
        _call(case, model, handle, lambda *_: None)


class _Outcome(NamedTuple):
    fault: str
    memory: Snapshot


class _Survey:
    """A table of the passes' decisions, with a row for each launch."""

    def __init__(self, report: Report, schedules: Sequence[str], every_launch: bool) -> None:
        self.case, self._report, self._schedules, self._every_launch = "", report, schedules, every_launch
        self._seen: set[str] = set()
        self._fault = ""
        self.loops: list[list[str]] = []  # the decisions for each launch with a dot in a loop

    def _add(self, label: str, built: list[Any], *more: str) -> None:
        stock, *ours = built
        decisions = [decision(compiled) if fits(compiled) else "too large for the GPU" for compiled in ours]
        self.loops += [decisions] * has_dot_loop(stock)
        cells = ["= " * (each.kernel == stock.kernel) + text for each, text in zip(ours, decisions, strict=True)]
        self._report.add(self.case, f"`{label}`", *cells, *more)

    def _is_new(self, launch: Launch) -> bool:
        is_new = self._every_launch or launch.name not in self._seen
        self._seen.add(launch.name)
        return is_new

    def compile(self, label: str, launch: Launch) -> Any:
        if self._is_new(launch):
            self._add(label, [launch.compiled(schedule) for schedule in (STOCK, *self._schedules)])
        return launch(STOCK, warmup=True)

    def simulate(self, compiled: Any, grid: tuple[int, ...], args: tuple[Any, ...]) -> None:
        try:
            warpweave.simulate(admitted(compiled, grid, args), grid, *args)
        except warpweave.SimulationError as error:
            self._fault = str(error).splitlines()[0].partition(": ")[2]

    def compare(self, label: str, launch: Launch) -> Any:
        if not self._is_new(launch):
            return launch(STOCK)
        before, built, outcomes = Snapshot(launch), [], dict[bytes, _Outcome]()
        for schedule in STOCK, *self._schedules:
            built.append(launch.compiled(schedule))
            if schedule not in (STOCK, self._schedules[0]) and not fits(built[-1]):  # The tuning mode drops it too.
                outcomes[built[-1].kernel] = outcomes[built[0].kernel]
            if built[-1].kernel not in outcomes:
                before.restore()
                self._fault = ""
                launch(schedule and FAST * schedule.startswith(FAST) + chosen_in(built[-1].metadata))
                outcomes[built[-1].kernel] = _Outcome(self._fault, Snapshot(launch))
        stock, *ours = (outcomes[compiled.kernel] for compiled in built)
        stock.memory.restore()
        share = tolerance(self._schedules[0])
        fault = next((outcome.fault for outcome in ours if outcome.fault), "")
        if stock.fault:
            remark = f"{'stock too' if fault else 'only stock'}: {stock.fault}"
        elif fault or not all(outcome.memory.holds(share) for outcome in ours):
            remark = f"FAILED: {fault or 'differs from stock'}"
            self._report.fail(f"{self.case}, {label}: {remark}")
        else:
            remark = f"within {share:.0%}" if share else "equal"
        self._add(label, built, remark)
        return built[0]


def survey(
    cases: Mapping[str, Case],
    report: Report,
    *,
    simulate: bool,
    every_launch: bool,
    schedules: Sequence[str] = SCHEDULES,
) -> None:
    """Compiles the launches at the models' sizes; or runs them at small ones, where each must leave stock's bytes."""
    found = _Survey(report, schedules, every_launch)
    report.hardware = f"Compiled for an H100 with Triton {triton.__version__}"
    name, method = ("simulated", "Simulated at small sizes") if simulate else ("decisions", "At the models' sizes")
    titles = "case", "kernel", *schedules, *["against stock"] * simulate
    report.start(name, dict.fromkeys(titles, ""), f"{method}; `=` marks stock's binary.")
    for found.case, case in cases.items():
        try:
            _call(case, small, found.compare, found.simulate) if simulate else call_without_running(case, found.compile)
        except Exception:
            report.fail(f"{found.case} stopped:\n{traceback.format_exc(-3)}")
    print(f"\n{len(report.tables[name].rows)} launches, {len(found.loops)} with a dot in a loop.")
    for schedule, decisions in zip(schedules, zip(*found.loops, strict=True), strict=False):
        print(f"{schedule}:")
        for reason, count in collections.Counter(re.sub(r"\d+", "N", text) for text in decisions).most_common():
            print(f"{count:4} {reason}")
