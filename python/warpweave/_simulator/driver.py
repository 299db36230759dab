"""A Triton driver whose device is the simulator, so that a script's own launches run on the CPU."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import triton
import triton.language as tl
from triton._C.libtriton import nvidia
from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime import Autotuner, JITFunction

from .._compat.patches import SIMULATOR, first_problem
from .._errors import UserError
from .._runtime import clock
from .._runtime.plans import storage_of
from .devices import DEVICES, usage_of
from .memory.extents import extent_of

# Takes a compiled kernel, a grid and the launch's arguments.
Runner = Callable[[Any, tuple[int, ...], tuple[Any, ...]], None]

_DTYPES = {
    "bool": "int1",
    "float8_e4m3fn": "float8e4nv",
    "float8_e4m3fnuz": "float8e4b8",
    "float8_e5m2": "float8e5",
    "float8_e5m2fnuz": "float8e5b16",
}


class HostTensor:
    """A NumPy array that Triton takes for a tensor."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self.array, self.shape = array, array.shape
        self.dtype = getattr(tl, _DTYPES.get(array.dtype.name, array.dtype.name), None)
        if self.dtype is None:
            raise TypeError(f"Triton has no type for an array of {array.dtype}")

    def data_ptr(self) -> int:
        return self.array.ctypes.data

    def element_size(self) -> int:
        return self.array.itemsize

    def new_empty(self, shape: tuple[int, ...]) -> HostTensor:
        return HostTensor(np.empty(shape, self.array.dtype))

    def stride(self) -> tuple[int, ...]:
        return tuple(stride // self.array.itemsize for stride in self.array.strides)


storage_of.register(HostTensor, lambda tensor: extent_of("an argument", tensor).memory.storage)


def _as_tensor(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_as_tensor, value))
    return HostTensor(value) if isinstance(value, np.ndarray) else value


def run_once(function: Callable[[], Any], *_: Any, quantiles: Any = None, **__: Any) -> Any:
    """Stands in for a benchmark. An autotuner so has each of its configs checked, and then takes the first."""
    function()
    return [1.0] * len(quantiles) if quantiles else 1.0


class _Blas:
    """Scripts compare their kernels with Triton's binding of cuBLAS. `b` is transposed."""

    def __init__(self, workspace: Any) -> None:
        pass

    def matmul(self, a: Any, b: Any, c: Any) -> None:
        import torch

        if a.element_size() == 1:
            c.copy_(a.float() @ b.float().T)
        else:
            torch.mm(a, b.T, out=c)

    def gemm(self, a: Any, b: Any, c: Any, d: Any, alpha: float, beta: float) -> None:
        d.copy_(alpha * (a.float() @ b.float().T) + beta * c.float())


class _Driver:
    def __init__(self, name: str) -> None:
        device = DEVICES[name]
        self._target = GPUTarget(device.backend, device.arch, device.lanes)
        # Triton files compiled kernels by device number, and a real device may have the low ones.
        self._number = 64 + list(DEVICES).index(name)
        properties = {
            "max_shared_mem": device.shared_bytes,
            "multiprocessor_count": device.num_sms,
            "max_num_regs": 65536,
            "warpSize": device.lanes,
            "max_threads_per_sm": device.lanes * device.sm.warps,
        }
        self.utils = SimpleNamespace(
            get_device_properties=lambda _: properties,
            load_binary=lambda name, binary, *_: (None, None, *usage_of(binary, name, device)),  # with no handles
        )

    def get_current_target(self) -> Any:
        return self._target

    def get_current_device(self) -> int:
        return self._number

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0) if torch.cuda.is_initialized() else torch.device("cpu")

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def set_current_device(self, device: Any) -> None:
        """There is only one."""

    def get_benchmarker(self) -> Any:
        return run_once

    def launcher_cls(self, source: Any, metadata: Any) -> None:
        """Unused: a launcher does not get the compiled kernel, so `CompiledKernel.run` is replaced instead."""


@contextlib.contextmanager
def simulating(device: str, runner: Runner) -> Iterator[None]:
    """Compiles the process's launches for `device`, and hands them to `runner`. They may take NumPy arrays."""
    if problem := first_problem(SIMULATOR):
        raise UserError(f"the simulator cannot take Triton's launches: {problem}")
    stock_run = JITFunction.run

    @functools.wraps(stock_run)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        return stock_run(self, *map(_as_tensor, args), **{name: _as_tensor(arg) for name, arg in kwargs.items()})

    @functools.wraps(Autotuner.check_disk_cache)
    def tune(self: Any, tuning_key: Any, configs: Any, bench_fn: Callable[[], None]) -> bool:
        bench_fn()  # every config runs, whatever is stored; and these times are made up
        return False

    def launch(compiled: Any, x: int, y: int, z: int, *rest: Any) -> None:
        compiled._init_handles()  # raises where the device would refuse the kernel
        runner(compiled, (x, y, z), rest[6:])  # after the stream, the function, two kinds of metadata and two hooks

    def is_within_2gb(tensor: Any) -> bool:  # stock's asks torch
        extent = extent_of("an argument", tensor)
        return extent.stop - extent.start < 1 << 31

    replacements = [
        (triton.runtime.driver, "_active", _Driver(device)),
        (clock, "is_simulated", True),
        (JITFunction, "run", run),
        (Autotuner, "check_disk_cache", tune),
        (CompiledKernel, "run", property(lambda compiled: functools.partial(launch, compiled))),
        (triton.testing, "do_bench", run_once),
        (triton.testing, "do_bench_cudagraph", run_once),
    ]
    if DEVICES[device].backend == "hip":
        replacements.append((backends["amd"].compiler, "is_within_2gb", staticmethod(is_within_2gb)))
    else:  # scripts make a handle as they start, to time their kernels against
        replacements.append((nvidia.cublas, "CublasLt", _Blas))
    with contextlib.ExitStack() as stack:
        for owner, name, value in replacements:
            stack.enter_context(mock.patch.object(owner, name, value))
        yield
