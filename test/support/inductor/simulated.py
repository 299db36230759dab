"""Checks of the template that need the stand-in for a GPU. They run in a child process."""

import contextlib
import io
import os
import re
from unittest import mock

import torch
from bench.inductor import cases as inductor_cases
from torch._inductor import config, select_algorithm
from torch._inductor.codecache import CudaKernelParamCache
from torch._inductor.runtime.hints import DeviceProperties

import warpweave
from support.inductor import flex, gpu, products
from warpweave._compiler.nvidia import ptxas


def run(function, *args, processors=2, simulates=True):
    """What the function returns, and the launches that it made."""
    gpu.install()
    gpu.set_processors(processors)
    gpu.simulates = simulates
    gpu.launches.clear()
    gpu.kernels.clear()
    config.compile_threads = 1
    return function(*args), gpu.launches


def flex_error(name):
    gpu.allow_flex_attention()
    with mock.patch.object(gpu, "zero_fill", flex.VARIANTS[name].zero_fill):
        return flex.error(name, "cpu")


def binary(name):
    """Of a case of the benchmark, at full size: the grid, `ptxas`'s verdict and the accesses to global memory."""
    products.start()
    case = inductor_cases.CASES[name]
    inputs = case.inputs(lambda *shape: torch.empty(shape, dtype=torch.bfloat16))
    printed = io.StringIO()
    with mock.patch.dict(os.environ, TRITON_DUMP_PTXAS_LOG="1"), contextlib.redirect_stdout(printed):
        torch.compile(case.function, dynamic=False, options=products.only_ours())(*inputs)
    ((compiled, grid),) = gpu.kernels
    log, ptx = ptxas.Log(printed.getvalue()), compiled.asm["ptx"]
    return {
        "grid": grid,
        "registers": int(re.search(r"Used (\d+) registers", log.text)[1]),
        "spilled": log.spilled_bytes,
        "serialized": log.serialization,
        "cluster": re.findall(r"\.reqnctapercluster (.*)", ptx),
        "scratch": compiled.metadata.global_scratch_size,
        "stages": compiled.metadata.num_stages,
        "stores": set(re.findall(r"st\.global\S*", ptx)),
        "loads": set(re.findall(r"ld\.global\S*?(?:\.v\d)?\.b\d+", ptx)),
        "conversions": re.findall(r"ttg.convert_layout \S+ : tensor<(\w+)", compiled.asm["ttgir"]),
        "lanes along a row": set(
            re.findall(r"threadsPerWarp = \[\d+, (\d+)\].*order = \[1, 0\]", compiled.asm["ttgir"])
        ),
    }


def cpp_launch():
    """The warps and the shared memory that Inductor records for its C++ wrapper and for AOTInductor."""
    products.start()
    options = {"test_configs.autotune_choice_name_regex": "triton_mm", "triton.store_cubin": True}
    make = products.whole_numbers("cpu")
    with mock.patch.object(CudaKernelParamCache, "set") as record:
        torch.compile(torch.mm, dynamic=False, options={**options, "use_static_cuda_launcher": False})(
            make(128, 256), make(256, 128)
        )
    launch = record.call_args.args[1]
    return launch["num_warps"], launch["shared_mem"] == gpu.kernels[-1][0].metadata.shared


class _Offered(Exception):
    pass


def _other_chip():
    device = gpu.device()._replace(cc=80, major=8)
    return mock.patch.object(DeviceProperties, "create", lambda _: device)


def _selected(a, b):
    return a[a[:, 0] > 0] @ b


def _dynamic(tensor, dimension):
    torch._dynamo.mark_dynamic(tensor, dimension)
    return tensor


def _situations():
    """Each has a function, its inputs, and what is in force."""
    make, nothing = products.whole_numbers("cpu"), contextlib.nullcontext()
    a, b = make(256, 64), make(64, 128)
    return {
        "mm": (torch.mm, [a, b], nothing),
        "addmm": (torch.addmm, [b[0], a, b], nothing),
        "bmm": (torch.bmm, [make(2, 256, 64), make(2, 64, 128)], nothing),
        "one row of tiles": (torch.mm, [a[:128], b], nothing),
        "dynamic rows": (torch.mm, [_dynamic(make(256, 64), 0), b], nothing),
        "off": (torch.mm, [a, b], warpweave.enabled([])),
        "another pass": (torch.mm, [a, b], warpweave.enabled(["membar"])),
        "another chip": (torch.mm, [a, b], _other_chip()),
        "no max-autotune": (
            torch.bmm,
            [make(2, 256, 64), make(2, 64, 128)],
            config.patch(max_autotune=False, max_autotune_gemm_backends="ATEN,TRITON"),
        ),
        "no Triton templates": (torch.mm, [a, b], config.patch(max_autotune_gemm_backends="ATEN")),
        "the C++ wrapper": (torch.mm, [a, b], config.patch(cpp_wrapper=True)),
        "several kernels": (torch.mm, [a, b], config.patch(multi_kernel_hints=[64])),
        "fp32": (torch.mm, [a.float(), b.float()], nothing),
        "a view of another type": (lambda a, b: a.view(torch.bfloat16) @ b, [a.half(), b], nothing),
        "alpha of 0": (lambda a, b: torch.addmm(b[0], a, b, alpha=0), [a, b], nothing),
        "unaligned rows": (torch.mm, [make(256, 60), b[:60]], nothing),
        "an unaligned input": (torch.mm, [make(256, 72)[:, 4:68], b], nothing),
        "an unaligned slice": (lambda a, b: a[:, 4:68] @ b, [make(256, 72), b], nothing),
        "unaligned batches": (torch.bmm, [make(2, 16388)[:, :16384].view(2, 256, 64), make(2, 64, 128)], nothing),
        "repeated rows": (torch.mm, [a[:1].expand(256, 64), b], nothing),
        "a dynamic stride": (torch.mm, [a, _dynamic(make(64, 128), 1)], nothing),
        "a size from data": (_selected, [a, b], torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)),
    }


def offers():
    """In each situation, how many of Inductor's choices are ours. The compile is stopped there."""
    counts = {}
    for name, (function, inputs, context) in _situations().items():

        def stop(_, choices, *args, name=name, **kwargs):
            counts[name] = sum("warpweave" in choice.name for choice in choices)
            raise _Offered

        products.start()
        with (
            context,
            mock.patch.object(select_algorithm, "get_algorithm_selector_cache", lambda stop=stop: stop),
            contextlib.suppress(torch._dynamo.exc.BackendCompilerFailed, torch._inductor.exc.InductorError),
        ):
            torch.compile(function, fullgraph=True)(*inputs)
    return counts


def compete(options):
    """The choices are timed, and the best is timed again with its epilogue."""
    products.start()
    case = inductor_cases.CASES["bias, residual"]
    gpu.timed.clear()
    inputs = case.inputs(products.whole_numbers("cpu"), (136, 136, 72 + 8 * len(options)))
    two_choices = {"test_configs.autotune_choice_desc_regex": "BLOCK_N=128,(?!.*WARPWEAVE_CLUSTER=2)"}
    compiled = torch.compile(case.function, dynamic=False, options={**two_choices, **options})
    compiled(*inputs)
    gpu.launches.clear()  # of the timings
    assert torch.equal(compiled(*inputs), case.function(*inputs))
    return gpu.timed
