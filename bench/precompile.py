"""Fills Triton's disk cache on every core, so that the GPU never waits for the compiler."""

import contextlib
import os
from collections.abc import Iterable
from typing import Any

from examples.kernels import Config, Problem, compile_launch
from examples.kernels.offline import specialize
from triton.backends.nvidia import driver
from triton.runtime.cache import triton_key

from .cases import Case
from .results import SIDES
from .workers import WorkerError, run_all, watch

COMPILE_SECONDS = 90.0

Errors = dict[tuple[Config, str], str]
"""Why a config failed to compile on a side."""


def build_launcher(compiled: Any) -> None:
    """Triton 3.6 compiles a C launcher for each signature at the first launch. That needs the driver, not the GPU."""
    if hasattr(driver, "make_launcher"):
        with contextlib.suppress(Exception):  # the launch itself will try again, and report
            driver.CudaLauncher(compiled.src, compiled.metadata)


def _compile(problem: Problem, config: Config, side: str) -> None:
    watch("compiling", COMPILE_SECONDS)
    compiled = compile_launch(problem.launch(problem.specs(), config), warpweave=SIDES[side])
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
