"""Runs a contest on the GPU, in the child process."""

import os
from unittest import mock

from bench.harness.workers import watch

from support.gpu.harness import COMPILE_SECONDS, start


def accumulate(problem, config, count):
    """Each launch's schedule, and how many elements differ from what as many launches of stock's kernel leave."""
    import torch
    from examples.kernels import tensors

    import warpweave

    start()
    watch(f"tuning {problem}", COMPILE_SECONDS)
    inputs = tensors.allocate(problem)
    tuned, stock = tensors.fresh(problem, inputs), tensors.fresh(problem, inputs)
    schedules = []
    with mock.patch.dict(os.environ, WARPWEAVE_FORCE="0"), warpweave.enabled(strict=True, tune=True):
        for _ in range(count):
            schedules.append(getattr(problem.launch(tuned, config)().metadata, "warpweave_schedule", "default"))
            problem.launch(stock, config)(warpweave=False)
            torch.cuda.synchronize()
    return schedules, int(tensors.differences(problem, tuned, stock))
