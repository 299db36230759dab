"""Lets `torch.compile` generate its kernels for the simulated GPU, and launch them through Triton."""

from __future__ import annotations

import warnings
from typing import Any

import torch

from . import traced_autograd


def install() -> None:
    from torch._dynamo import device_interface
    from torch._inductor import compile_fx, config
    from torch._inductor.runtime import benchmarking, triton_helpers

    torch._subclasses.FakeTensorMode.avoid_device_init = True
    traced_autograd.install()
    interface = device_interface.CudaInterface
    for name in "current_device", "set_device", "device_count", "stream", "current_stream", "set_stream", "synchronize":
        setattr(interface, name, staticmethod(getattr(torch.cuda, name)))
    interface.exchange_device = interface.maybe_exchange_device = staticmethod(torch.cuda._exchange_device)
    interface.get_raw_stream = staticmethod(torch._C._cuda_getCurrentRawStream)
    triton_helpers.set_driver_to_gpu = lambda: None
    torch._C._dynamo.guards._empty_strided_cuda = lambda *layout: torch.empty_strided(
        *layout[:2], dtype=layout[2], device="cuda"
    )

    def run_once(_: Any, function: Any, *args: Any, **kwargs: Any) -> float:
        function()
        return 1.0

    for benchmarker in benchmarking.Benchmarker, type(benchmarking.benchmarker):
        benchmarker.benchmark_gpu = run_once
    warnings.filterwarnings("ignore", "dynamo_pgo force disabled")  # by `private_caches`
    compile_fx.cudagraphify = lambda model, *_, **__: model  # Its graphs rest on CUDA's own allocator.
    torch._C._cuda_cudaCachingAllocator_is_enabled = lambda: True
    config.compile_threads = 1
    config.use_static_cuda_launcher = False
