"""The cases that test/tlx runs in the simulator give the same values on the GPU."""

import numpy as np
import pytest
from bench.harness.workers import watch
from support.tlx.cases import Block, all_cases

REPEATS = 50


def launch(kernel, grid, *args, **kwargs):
    """Every launch starts from the same arrays, and must leave the same."""
    import torch
    import triton
    from triton.tools.tensor_descriptor import TensorDescriptor

    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    arrays = {at: arg.array if isinstance(arg, Block) else arg for at, arg in enumerate(args)}
    arrays = {at: array for at, array in arrays.items() if isinstance(array, np.ndarray)}
    first = None
    for _ in range(REPEATS):
        watch("launching", 15 if first else 120)
        tensors = {at: torch.from_numpy(array).cuda() for at, array in arrays.items()}
        given = [
            TensorDescriptor.from_tensor(tensors[at], list(arg.shape))
            if isinstance(arg, Block)
            else tensors.get(at, arg)
            for at, arg in enumerate(args)
        ]
        compiled = kernel[grid](*given, **kwargs)
        first = first or tensors
        assert all(torch.equal(first[at], tensors[at]) for at in tensors), "two launches gave different values"
    for at, array in arrays.items():
        array[...] = first[at].cpu().numpy()
    return compiled


def run_case(name):
    all_cases()[name](launch)


@pytest.mark.parametrize("name", all_cases())
def test_case(name, gpu_worker):
    gpu_worker.call(run_case, name)
