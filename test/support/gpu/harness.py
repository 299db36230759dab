"""Runs a kernel off and on and compares the results. Its functions run in the child process."""

import functools
import os
import tempfile
from typing import NamedTuple

from bench.harness.workers import watch

REPEATS = 100
COMPILE_SECONDS = 120
RUN_SECONDS = 15  # generous, as parallel test processes share the GPU


class Outcome(NamedTuple):
    faults: list[str]
    declined: list[str]  # warp-pipeline's reasons, for the kernels in which it rewrote nothing


@functools.cache
def start():
    """Whether there is a Hopper GPU."""
    import torch

    import warpweave

    # Test sizes are too small to pay for a rewrite. Kernels forced so must not reach the other tests' cache.
    os.environ["WARPWEAVE_FORCE"] = "1"
    os.environ["TRITON_CACHE_DIR"] = os.path.join(os.environ.get("TRITON_CACHE_DIR") or tempfile.mkdtemp(), "forced")
    warpweave.enable(strict=True)
    return torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)


def compare(problems, config, trust_stock):
    import warpweave

    start()
    faults, declined = [], {}
    for problem in problems:
        found, compiled = _compare_one(problem, config, trust_stock)
        faults += [f"{problem} {config}: {fault}" for fault in found]
        decisions = [decision for decision in warpweave.report(compiled) if decision.pass_name == "warp-pipeline"]
        if not any(decision.applied for decision in decisions):
            declined |= dict.fromkeys([decision.reason for decision in decisions] or ["nothing to work on"])
    return Outcome(faults, list(declined))


def _compare_one(problem, config, trust_stock):
    from examples.kernels import tensors

    watch(f"preparing {problem}", COMPILE_SECONDS)
    # Two sets take turns, or shared memory left by the last launch could pass for data that has not yet landed.
    sets = [tensors.allocate(problem) for _ in range(2)]
    references = [tensors.reference(problem, inputs) for inputs in sets]
    faults, firsts = [], {}
    for side in ("off", "on") if trust_stock else ("on",):
        firsts[side] = [tensors.fresh(problem, inputs) for inputs in sets]
        watch(f"compiling {problem} {config}, {side}", COMPILE_SECONDS)
        for outputs in firsts[side]:
            compiled = problem.launch(outputs, config)(warpweave=side == "on")
        _synchronize(f"{problem} {config}, {side}")
        error = max(map(tensors.error, firsts[side], references))
        if error > problem.tolerance:
            faults.append(f"with warpweave {side}, the error is {error:.2g}; at most {problem.tolerance} is right")

    baseline = "off" if trust_stock else "on"
    if wrong := [count for count in _repeat(problem, config, sets, firsts[baseline]) if count]:
        faults.append(
            f"{len(wrong)} of {REPEATS} runs differ from the first with warpweave {baseline}, "
            f"in {min(wrong)} to {max(wrong)} elements"
        )
    return faults, compiled


def _repeat(problem, config, sets, baselines):
    """How many elements differ from the baseline in each run."""
    import torch
    from examples.kernels import tensors

    counts = []
    watch(f"repeating {problem} {config}", RUN_SECONDS)
    for turn in range(REPEATS):
        outputs = tensors.fresh(problem, sets[turn % 2])
        if turn % 3 == 0:
            _cache_sized_buffer().zero_()  # a slow producer shows other races than a quick one
        problem.launch(outputs, config)(warpweave=True)
        counts.append(tensors.differences(problem, outputs, baselines[turn % 2]))
    return torch.stack(counts).tolist()


def _synchronize(what):
    import torch

    watch(f"running {what}", RUN_SECONDS)
    torch.cuda.synchronize()
    watch(f"checking {what}", COMPILE_SECONDS)


@functools.cache
def _cache_sized_buffer():
    import torch

    return torch.empty(64 << 20, dtype=torch.int8, device="cuda")
