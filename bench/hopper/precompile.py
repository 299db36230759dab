"""Fills Triton's disk cache on every core, so that the GPU never waits for the compiler."""

import os
from collections.abc import Iterable
from typing import Any

from examples.kernels import Config, Problem, compile_launch
from examples.kernels.offline import specialize
from triton.runtime.cache import triton_key

from ..harness.compiling import COMPILE_SECONDS, as_launched, build_launcher
from ..harness.workers import WorkerError, run_all, watch
from .cases import Case
from .results import SIDES

Errors = dict[tuple[Config, str], str]
"""Why a config failed to compile on a side."""


def launched(problem: Problem, config: Config, side: str) -> Any:
    """The kernel that the launch runs."""
    launch = problem.launch(problem.specs(), config)
    arguments = {**dict(zip(launch.kernel.arg_names, launch.args, strict=False)), **launch.kwargs}

    def compile_(name: str | None) -> Any:
        return compile_launch(launch, warpweave=SIDES[side], **({"warpweave_schedule": name} if name else {}))

    return as_launched(compile_, launch.grid, arguments)


def _compile(problem: Problem, config: Config, side: str) -> None:
    watch("compiling", COMPILE_SECONDS)
    compiled = launched(problem, config, side)
    if side == "stock":  # both sides have one signature
        build_launcher(compiled)


def precompile(cases: Iterable[Case]) -> dict[str, Errors]:
    """Compile every config of every case on both sides, and return the failures by case."""
    triton_key()  # hashes Triton's library: once here, rather than once in each child
    users: dict[tuple[Any, ...], list[tuple[Case, Config, str]]] = {}
    for case in cases:
        for config in case.configs:
            source, _ = specialize(case.problem.launch(case.problem.specs(), config))
            for side in SIDES:
                users.setdefault((source.hash(), config, side), []).append((case, config, side))

    groups = list(users.values())
    jobs = [(case.problem, config, side) for (case, config, side), *_ in groups]
    errors: dict[str, Errors] = {}
    for index, outcome in run_all(_compile, jobs, len(os.sched_getaffinity(0))):
        if isinstance(outcome, WorkerError):
            for case, config, side in groups[index]:
                errors.setdefault(case.name, {})[config, side] = str(outcome)
    return errors
