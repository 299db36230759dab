"""Checks and then times one case on the GPU. Runs in a worker."""

import contextlib
import functools
import math
import statistics
from typing import Any, NamedTuple

import torch
import triton
from examples.kernels import Attention, Config, Gemm, Problem, tensors
from examples.kernels.problem import Tensors
from triton.runtime.cache import triton_key

import warpweave

from ..harness.compiling import COMPILE_SECONDS
from ..harness.timing import GRAPH_BELOW_SECONDS, Sampling, Timer, interleave
from ..harness.workers import watch
from .cases import Case
from .precompile import Errors, launched
from .results import SIDES, Build, Result, Trial

_LAUNCH_SECONDS = 4.0
_LIBRARY_SECONDS = 60.0  # cuDNN compiles at its first call
_MOST_SETS = 32


class Plan(NamedTuple):
    pick: Sampling  # every config on both sides
    final: Sampling  # the best of each side, and the library


@functools.cache
def start_gpu() -> None:
    """Set this process up for timing."""
    watch("starting the GPU", _LIBRARY_SECONDS)
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch sees no CUDA GPU")
    if torch.cuda.get_device_capability() != (9, 0):
        raise RuntimeError(f"this benchmark needs a Hopper GPU, not {torch.cuda.get_device_name()}")
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    torch.set_float32_matmul_precision("high")  # tf32, like Triton
    _load_libraries()


def _load_libraries() -> None:
    """Seconds of set-up, paid while the other processes compile."""
    triton.runtime.driver.active.get_current_target()
    triton_key()
    for problem in (Gemm(256, 256, 256), Attention(1, 1, 256)):
        with contextlib.suppress(RuntimeError):  # each case reports its own missing library
            problem.library(tensors.allocate(problem))()


def blank_result(case: Case) -> Result:
    nbytes = sum(spec.nbytes for spec in case.problem.specs().values())
    return Result(case.name, case.goals, repr(case.problem), case.problem.flops, nbytes)


def measure(case: Case, plan: Plan, errors: Errors) -> Result:
    start_gpu()
    result = blank_result(case)
    watch("running the library", _LIBRARY_SECONDS)
    inputs = tensors.allocate(case.problem)
    try:
        expected = case.problem.library(tensors.fresh(case.problem, inputs))()
        has_library = True
    except RuntimeError as error:
        result.notes.append(f"no library, so checked against float64: {str(error).strip().splitlines()[0]}")
        expected = tensors.reference(case.problem, inputs)
        has_library = False
    torch.cuda.synchronize()

    result.trials = [_check(case.problem, config, inputs, expected, errors) for config in case.configs]
    _time(case, plan, _rotation(inputs, result.nbytes), has_library, result)
    return result


def _check(problem: Problem, config: Config, inputs: Tensors, expected: Tensors, errors: Errors) -> Trial:
    trial = Trial(str(config), {side: Build(errors.get((config, side), "")) for side in SIDES})
    outputs, kernels = {}, {}
    for side, build in trial.builds.items():
        if not build.problem:
            outputs[side] = tensors.fresh(problem, inputs)
            kernels[side] = _run_once(problem, config, side, outputs[side], build)
        if not build.problem:
            build.error = tensors.error(outputs[side], expected)
            if build.error > 2 * problem.tolerance:  # the library rounds too
                build.problem = f"wrong result, with an error of {build.error:.2g}"

    off, on = kernels.get("stock"), kernels.get("warpweave")
    if on:
        report = warpweave.report(on)
        trial.pipelined = any(d.applied for d in report if d.pass_name == "warp-pipeline")
        lines = (f"{d.pass_name} {'applied' if d.applied else 'declined'}: {d.reason}" for d in report)
        trial.decisions = list(dict.fromkeys(lines))
    if on and off:
        trial.same_cubin = on.asm["cubin"] == off.asm["cubin"]
        trial.differing_elements = int(tensors.differences(problem, outputs["stock"], outputs["warpweave"]))
    return trial


def _run_once(problem: Problem, config: Config, side: str, t: Tensors, build: Build) -> Any:
    """The compiled kernel, or None if it does not fit on the GPU."""
    watch(f"loading {config} {side}", COMPILE_SECONDS)
    try:
        problem.launch(t, config)(warpweave=SIDES[side])
        compiled = launched(problem, config, side)
        compiled._init_handles()
    except triton.OutOfResources as error:
        build.problem, build.too_large = str(error), True
        return None
    watch(f"running {config} {side}", _LAUNCH_SECONDS)
    torch.cuda.synchronize()
    watch(f"checking {config} {side}", _LIBRARY_SECONDS)
    build.registers, build.spills, build.shared = compiled.n_regs, compiled.n_spills, compiled.metadata.shared
    return compiled


def _rotation(inputs: Tensors, nbytes: int) -> list[Tensors]:
    """Enough copies of the tensors that a launch does not find its own in L2."""
    count = min(
        _MOST_SETS, math.ceil(2 * torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size / nbytes)
    )
    return [inputs, *({name: tensor.clone() for name, tensor in inputs.items()} for _ in range(count - 1))]


def _time(case: Case, plan: Plan, sets: list[Tensors], has_library: bool, result: Result) -> None:
    timers = _triton_timers(case, sets, result.trials)
    if not timers:
        result.failure = "\n".join(result.failures()) or "no config fits on the GPU"
        return
    watch("preparing the timers", _LIBRARY_SECONDS)
    finalists = {"library": Timer([case.problem.library(t) for t in sets])} if has_library else {}
    distinct = {timer: timer for timer in timers.values()}
    result.graphs = min(timer.estimate for timer in (*distinct, *finalists.values())) < GRAPH_BELOW_SECONDS
    if result.graphs:
        watch("capturing graphs", 2 * _LAUNCH_SECONDS)
        for timer in (*distinct, *finalists.values()):
            timer.capture()

    watch("timing every config", _allowance(plan.pick, list(distinct)))
    picks = interleave(distinct, plan.pick)
    for side in SIDES:
        medians = {at: statistics.median(picks[timer]) for (at, its), timer in timers.items() if its == side}
        for at, seconds in medians.items():
            result.trials[at].builds[side].seconds = seconds
        if medians:
            best = min(medians, key=medians.__getitem__)
            result.best[side], finalists[side] = result.trials[best].config, timers[best, side]

    watch("timing the best configs", _allowance(plan.final, list(finalists.values())))
    result.rounds = interleave(finalists, plan.final)


def _triton_timers(case: Case, sets: list[Tensors], trials: list[Trial]) -> dict[tuple[int, str], Timer]:
    """A timer for each trial and side that gave the right result. Equal cubins share one."""
    timers: dict[tuple[int, str], Timer] = {}
    for at, (config, trial) in enumerate(zip(case.configs, trials, strict=True)):
        launches = [case.problem.launch(t, config) for t in sets]
        for side, option in SIDES.items():
            if trial.builds[side].problem:
                continue
            watch(f"warming up {config} {side}", _LAUNCH_SECONDS)
            shared = timers.get((at, "stock")) if trial.same_cubin else None
            timers[at, side] = shared or Timer([functools.partial(launch, warpweave=option) for launch in launches])
    return timers


def _allowance(sampling: Sampling, timers: list[Timer]) -> float:
    expected = sampling.rounds * sum(sampling.rest + sampling.burst + 3 * timer.estimate for timer in timers)
    return _LAUNCH_SECONDS + 2 * expected
