"""Generated kernels that rely on stock's accidents, on grids that fill the GPU: there, warps drift apart."""

import dataclasses

import pytest
from support.generator.recipes import ONCE_WRONG, Recipe

CASES = {
    **{name: recipe for name, recipe in ONCE_WRONG.items() if name.startswith(("the output", "a guessed", "programs"))},
    "a cooperative launch": Recipe(waits="cooperative", n=128, step_bytes=128),
    "a lock": Recipe(waits="lock", n=128, step_bytes=128),
}


def wrong_runs(recipe):
    import torch
    from bench.harness.workers import watch
    from support.generator.comparison import differences, run_on_gpu
    from support.generator.loops import Generated
    from support.gpu import harness
    from support.harness import describe, launches

    from warpweave._compiler.nvidia.cubin import Cubin

    harness.start()
    watch("compiling and running", harness.COMPILE_SECONDS)
    with launches(run=False):
        stock = (case := Generated(recipe)).launch(case.arrays(), describe, warpweave=False)
    ctas = Cubin(stock.kernel, stock.name).ctas_per_sm(stock.metadata.num_warps, stock.metadata.shared)
    case = Generated(
        dataclasses.replace(recipe, grid=(ctas * torch.cuda.get_device_properties().multi_processor_count,))
    )
    wanted = run_on_gpu(case, warpweave=False)
    return [names for _ in range(5) if (names := differences(run_on_gpu(case, warpweave=True), wanted))]


@pytest.mark.parametrize("name", CASES)
def test_stocks_bits_on_a_full_grid(name, gpu_worker):
    assert gpu_worker.call(wrong_runs, CASES[name]) == []
