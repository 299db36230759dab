"""Graphs whose launches take a launch plan. They run in a child process, on a GPU or in the simulator."""

import os
from unittest import mock

import torch
from bench.inductor import cases

import warpweave
from support.inductor import products
from warpweave._compiler.cost import rows as row_costs
from warpweave._runtime import plans

_TEMPLATE = {
    "max_autotune": True,
    "test_configs.autotune_choice_name_regex": "triton_mm",
    "test_configs.autotune_choice_desc_regex": "(?=.*BLOCK_K=64)(?=.*BLOCK_M=128)(?=.*BLOCK_N=128).*num_warps=8",
}


def _cases(make, scale):
    def norm(x, gain):
        return torch.nn.functional.layer_norm(x, gain.shape, gain)

    product = make(256 * scale, 8192), make(8192, 256 * scale)
    return {
        "rows": (norm, (make(2 * scale, 65536), make(65536)), {"max_autotune": False, "split_reductions": False}),
        "product": (torch.mm, product, {**_TEMPLATE, "max_autotune_gemm_backends": "TRITON"}),
    }


@mock.patch.dict(os.environ, WARPWEAVE_FORCE="0")
@mock.patch.object(row_costs, "_LEAST_PLANNED_MICROSECONDS", 0)
def taken(name, device, scale=1, overlaps=False):
    """The plans of three calls, which must give the bits of the passes off. On a GPU the last is a graph's replay."""
    products.start()
    function, inputs, options = _cases(products.whole_numbers(device), scale)[name]
    compiled = torch.compile(function, dynamic=False, options={**options, "triton.cudagraphs": device != "cpu"})
    with warpweave.enabled([]):
        wanted = compiled(*inputs).clone()
    found, prepare = [], plans._Planner.prepare

    def noting(planner, *args):
        result = prepare(planner, *args)
        found.append("descriptors" if planner._plan.descriptors else "apart")
        return result

    storage_of = (lambda _: range(1)) if overlaps else plans.storage_of
    with mock.patch.object(plans._Planner, "prepare", noting), mock.patch.object(plans, "storage_of", storage_of):
        for _ in range(3):
            torch.compiler.cudagraph_mark_step_begin()
            assert torch.equal(compiled(*inputs), wanted)
    return found


@mock.patch.dict(os.environ, WARPWEAVE_FORCE="0")
def reduction_keeps_bits(name, rows, length):
    """In fp32, where each rounding shows. On a GPU: Inductor has no online softmax for the simulator's device."""
    products.start()
    x, other = 8 * torch.randn(2, rows, length, device="cuda")
    inputs = x, other, other[0], other[1], torch.randint(length, (rows,), device="cuda")
    options = dict.fromkeys(cases.MAX_AUTOTUNE, False)
    off, on = (cases.compiled(cases.REDUCTIONS[name], is_on, options) for is_on in (False, True))
    wanted = off(*inputs)
    return all(torch.equal(on(*inputs), wanted) for _ in range(3))
