"""Makes Inductor take the CPU for an H100: it generates, compiles, caches and launches kernels as it does for one.

This module does not import warpweave until a kernel runs, so that a worker process has to find warpweave on its own.
"""

import contextlib
import functools
import importlib
import itertools
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
import triton
from torch._inductor.runtime import triton_helpers
from torch._inductor.runtime.hints import DeviceProperties
from triton.backends.compiler import GPUTarget

# Of each launch: the kernel's name and settings, the launcher, and the warps that it started beyond `num_warps`.
launches = []
# Each launch's compiled kernel and grid.
kernels = []
# Of each kernel that this process has timed, whether it is from our template.
timed = []
# Whether launches run. They are still checked and recorded.
simulates = True
zero_fill = False

_MOST_SHARED_BYTES = 227 * 1024
_PROCESSORS = "WARPWEAVE_TEST_PROCESSORS"
# With this variable set, `warp-pipeline` fails in each process that loads a kernel.
FAILS = "WARPWEAVE_TEST_FAILS"


def set_processors(count):
    """Few of them give each CTA of a small product several tiles."""
    os.environ[_PROCESSORS] = str(count)


def loaded_device():
    """Loading a kernel's source calls this, so a process that Inductor starts to time kernels gets the GPU too."""
    if sys.argv[0].endswith("__autotune_main__.py"):
        install()
    if os.environ.get(FAILS):
        _plant_failure()
    return device()


@functools.cache
def _plant_failure():
    from warpweave import _C

    def run(text, pipeline, *rest, stock=_C.run):
        if pipeline.startswith("warp-pipeline"):
            raise _C.Error("planted failure")
        return stock(text, pipeline, *rest)

    _C.run = run


def device():
    triton_helpers.set_driver_to_gpu = triton_helpers.set_driver_to_cpu = lambda: None
    return DeviceProperties("cuda", 0, int(os.environ.get(_PROCESSORS, 132)), 90, 9, 65536, 2048, 1024, 32)


class _Device(DeviceProperties):
    def __repr__(self):  # Runs wherever a kernel's source is loaded.
        return f"__import__('importlib').import_module('{__name__}').loaded_device()"


def _record(compiled, launcher, warps, shared):
    threads = int(re.search(r"\.(?:reqntid|maxntid) (\d+)", compiled.asm["ptx"])[1])
    assert (32 * warps, shared) == (threads, compiled.metadata.shared)
    assert shared <= _MOST_SHARED_BYTES
    settings = getattr(compiled.metadata, "warpweave", "off")
    asked = int(re.search(r'"ttg.num-warps" = (\d+)', compiled.asm["ttgir"])[1])
    launches.append({"name": compiled.name, "settings": settings, "launcher": launcher, "added": warps - asked})


def _simulate(compiled, grid, arguments):
    kernels.append((compiled, grid))
    if simulates:
        import warpweave

        warpweave.simulate(compiled, grid, *arguments, zero_fill=zero_fill)


def _time(_, fn, fn_args=None, fn_kwargs=None, **__):
    """Runs it twice, to see that it can be run again. A kernel with tasks of its own is the fastest."""
    first_launch, first_kernel = len(launches), len(kernels)
    for simulate in (simulates, False):
        with mock.patch.object(sys.modules[__name__], "simulates", simulate):
            fn(*fn_args or (), **fn_kwargs or {})
    is_ours = any(hasattr(compiled.metadata, "ctas_per_cga") for compiled, _ in kernels[first_kernel:])
    timed.append(is_ours)
    count = len(kernels) - first_kernel
    del launches[first_launch:], kernels[first_kernel:]
    return count * (1.0 if is_ours else 2.0)


class _StaticLauncher:
    """Stands in for `torch._C._StaticCudaLauncher`, which gets nothing but a cubin's path and some numbers."""

    kernels = {}  # noqa: RUF012

    @classmethod
    def _load_kernel(cls, path, name, shared, device):
        group = {file.name: str(file) for file in Path(path).parent.glob(f"{name}.*")}
        compiled = triton.compiler.CompiledKernel(None, group, Path(path).parent.name)
        cls.kernels[id(compiled)] = compiled
        handles = (id(compiled), 64, 0)
        return (None, *handles) if hasattr(_static_class(), "close") else handles

    @classmethod
    def _unload_kernel(cls, module):
        pass

    @classmethod
    def _launch_kernel(cls, function, x, y, z, warps, shared, types, arguments, stream):
        compiled = cls.kernels[function]
        _record(compiled, "static", warps, shared)
        _simulate(compiled, (x, y, z), arguments[:-2])  # Less the two scratch buffers.


def _fast_launcher(function, warps, shared, types, scratch):
    """Stands in for `torch._C._FastCudaLauncher`, which takes over from a kernel's second launch."""

    def launch(x, y, z, stream, *arguments):
        assert (len(arguments), scratch) == (len(types), 2)
        _record(_StaticLauncher.kernels[function], "fast", warps, shared)
        _simulate(_StaticLauncher.kernels[function], (x, y, z), arguments)

    return launch


def _static_class():
    from torch._inductor.runtime import triton_heuristics

    return triton_heuristics.StaticallyLaunchedCudaKernel


def _launch(compiled, x, y, z, stream, function, packed, *rest):
    if planned := getattr(compiled, "planned", None):  # It may refuse. The simulator applies the plan.
        planned.planner.prepare((x, y, z), rest[3:], planned.is_optional)
    _record(compiled, "triton", packed[0], packed[2])
    kinds = compiled.src.signature.values()
    _simulate(compiled, (x, y, z), [value for value, kind in zip(rest[3:], kinds, strict=True) if kind != "constexpr"])


@functools.cache
def allow_flex_attention():
    """On a CPU it has no backward pass, and its forward pass is in C++. This gives it an H100's templates and tiles."""
    from torch._inductor.choices import CUDAConfigHeuristic, InductorChoices
    from torch.nn.attention import flex_attention

    lowering = importlib.import_module("torch._inductor.kernel.flex.flex_attention")

    def lower(query, key, value, scores, mask, scale, options, *rest):
        devices = itertools.chain([torch.device("cuda")], itertools.repeat(query.get_device()))
        options = {**options, "OUTPUT_LOGSUMEXP": True}
        with mock.patch.object(query, "get_device", side_effect=devices):
            return lowering.flex_attention.__wrapped__(query, key, value, scores, mask, scale, options, *rest)

    lowering.lower_cpu = lower
    flex_attention._validate_device = lambda *_: None
    for name in "get_flex_attention_fwd_configs", "get_flex_attention_bwd_configs":
        setattr(InductorChoices, name, _as_on_hopper(getattr(InductorChoices, name), CUDAConfigHeuristic))


def _as_on_hopper(method, heuristic):
    def configs(choices, *args):
        with (
            mock.patch.object(choices, "get_config_heuristics", lambda _: heuristic()),
            mock.patch.object(torch.cuda, "get_device_capability", lambda *_: (9, 0)),
        ):
            return method(choices, *args)

    return configs


def _merge_loops_after_fusing():
    """Inductor does so only for a GPU, and it changes which nodes seem to share data."""
    from torch._inductor import ir, scheduler

    for module, owner, name, answer in (
        (ir, ir.ComputedBuffer, "simplify_and_reorder", True),
        (scheduler, scheduler.SchedulerNode, "_compute_attrs", True),
        (scheduler, scheduler.Scheduler, "merge_loops", True),
        (scheduler, scheduler.Scheduler, "create_backend", False),
    ):
        setattr(owner, name, mock.patch.object(module, "is_gpu", lambda _, answer=answer: answer)(getattr(owner, name)))


@functools.cache
def install():
    from torch._dynamo.device_interface import CpuInterface, register_interface_for_device
    from torch._inductor import config, graph, utils
    from torch._inductor.codegen.cpu_device_op_overrides import CpuDeviceOpOverrides
    from torch._inductor.runtime.benchmarking import Benchmarker
    from torch._inductor.select_algorithm import TritonTemplate

    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
            get_current_device=lambda: 0,
            launcher_cls=lambda source, metadata: None,
            utils=SimpleNamespace(
                get_device_properties=lambda device: {"max_shared_mem": _MOST_SHARED_BYTES},
                load_binary=lambda *_: (None, None, 64, 0, 1024),
            ),
        )
    )
    triton.compiler.CompiledKernel.run = property(lambda compiled: lambda *arguments: _launch(compiled, *arguments))
    torch._C._StaticCudaLauncher, torch._C._FastCudaLauncher = _StaticLauncher, _fast_launcher
    device()
    _merge_loops_after_fusing()
    graph.should_assume_input_aligned = utils.tensor_is_aligned
    DeviceProperties.create = classmethod(lambda cls, _: _Device(*device()))

    class Interface(CpuInterface):
        exchange_device = maybe_exchange_device = staticmethod(lambda device: 0)
        current_device = staticmethod(lambda: 0)
        is_triton_capable = raise_if_triton_unavailable = staticmethod(lambda *_: True)
        Worker = SimpleNamespace(get_device_properties=lambda *_: device())

    torch._dynamo.device_interface.init_device_reg()
    register_interface_for_device("cuda", Interface)
    Benchmarker.benchmark = Benchmarker.benchmark_cpu = _time
    CpuInterface.device = contextlib.nullcontext
    Benchmarker.benchmark_gpu = _time
    # The CPU's own make the source that times a fusion invalid.
    CpuDeviceOpOverrides.device_guard = lambda *_: "__import__('contextlib').nullcontext()"
    CpuDeviceOpOverrides.import_get_raw_stream_as = lambda _, name: f"{name} = lambda _: 0"
    # The CPU's own tiles are too small for an MMA.
    tile = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64, "num_warps": 8, "num_stages": 3, "EVEN_K": False}
    append = TritonTemplate.maybe_append_choice
    TritonTemplate.maybe_append_choice = lambda self, choices, **options: append(
        self, choices, **{**options, **({} if re.search("warpweave|flex", self.name) else tile)}
    )
    config.max_autotune, config.max_autotune_gemm_backends, config.test_configs.max_mm_configs = True, "TRITON", 1
    config.cpu_backend = "triton"
    config.triton.autotune_pointwise = False
