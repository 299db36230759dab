"""`torch.cuda` for one simulated device, on which all work is done by the time that its call returns."""

from __future__ import annotations

import collections
import ctypes
import functools
import inspect
import itertools
import os
from types import SimpleNamespace
from typing import Any

import torch

from ...devices import DEVICES
from .. import graphs

DEVICE = torch.device("cuda", 0)
# What a build of PyTorch that lacks them reports.
_CUDA, _ROCM = "12.8", "7.0"


class Event:
    def __init__(self, *_: Any, **__: Any) -> None:
        self.device, self.cuda_event = DEVICE, 0

    def _nothing(self, *_: Any, **__: Any) -> None:
        pass

    record = wait = synchronize = _nothing

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: Event) -> float:
        return 1.0


class Stream:
    _numbers = itertools.count()
    current: Stream

    def __init__(self, device: Any = None, priority: int = 0, **_: Any) -> None:
        self.device, self.device_index, self.device_type, self.priority = DEVICE, 0, 1, priority
        self.cuda_stream = self.stream_id = next(self._numbers)
        self._outer: list[Stream] = []

    wait_event = wait_stream = synchronize = Event._nothing
    query = Event.query

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()

    def __enter__(self) -> Stream:
        self._outer.append(Stream.current)
        Stream.current = self
        return self

    def __exit__(self, *_: object) -> None:
        Stream.current = self._outer.pop()


class _Capture:
    def __init__(self, cuda_graph: graphs.CUDAGraph, *_: Any, **__: Any) -> None:
        self.cuda_graph = cuda_graph

    def __enter__(self) -> None:
        self.cuda_graph.capture_begin()

    def __exit__(self, *_: object) -> None:
        self.cuda_graph.capture_end()


def _generator_class() -> Any:
    stock = torch.Generator

    class AnyGenerator(type(stock)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, stock)

    class Generator(stock, metaclass=AnyGenerator):  # type: ignore[misc,valid-type]
        """It draws the CPU's numbers."""

        device, _offset = DEVICE, 0

        def __new__(cls, device: Any = "cpu") -> Any:
            return super().__new__(cls) if torch.device(device).type == "cuda" else stock(device)

        def get_offset(self) -> int:
            return self._offset

        def set_offset(self, offset: int) -> None:
            self._offset = offset

    return Generator


def _properties(name: str) -> Any:
    device = DEVICES[name]
    return SimpleNamespace(
        name=f"simulated {name}",
        gcnArchName=name,
        uuid=f"simulated-{name}",
        major=device.capability[0],
        minor=device.capability[1],
        multi_processor_count=device.num_sms,
        warp_size=device.lanes,
        total_memory=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        shared_memory_per_block=48 * 1024 if device.backend == "cuda" else device.shared_bytes,
        shared_memory_per_block_optin=device.shared_bytes,
        shared_memory_per_multiprocessor=device.sm.shared_bytes,
        regs_per_multiprocessor=65536,
        max_threads_per_multi_processor=device.lanes * device.sm.warps,
        max_threads_per_block=1024,
        L2_cache_size=device.l2_bytes,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _returning(answer: Any) -> Any:
    return lambda *_, **__: answer


def _in_place_of(stock: Any, function: Any) -> Any:
    """Dynamo tells functions apart by identity, and knows them by name."""
    return functools.wraps(stock)(lambda *args, **kwargs: function(*args, **kwargs))


def _allow_device_guards() -> None:
    """C++ switches to a device ahead of many ops, which needs a guard for CUDA that does nothing.

    PyTorch has one, but puts it only in the place of a guard that counts no devices, and a CPU build has none at all.
    So that gets one, whose every method returns 0.
    """
    if torch.backends.cuda.is_built():
        torch._C._ensureCUDADeviceGuardSet()
        return
    c10 = ctypes.CDLL(os.path.join(os.path.dirname(torch.__file__), "lib", "libc10.so"))
    guards = (ctypes.c_void_p * 2).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")  # the CPU's, and CUDA's
    method = ctypes.CFUNCTYPE(ctypes.c_int)
    methods = (method * 64)(*[method(int)] * 64)
    guards[1] = ctypes.addressof(guard := ctypes.pointer(methods))
    torch._C._ensureCUDADeviceGuardSet()
    if guards[1] == ctypes.addressof(guard):
        guards[1] = None


def install(name: str) -> None:
    _allow_device_guards()
    properties, default = _properties(name), Stream()
    Stream.current, torch.Generator = default, _generator_class()
    answers = {
        **dict.fromkeys(("is_available", "is_bf16_supported", "is_initialized"), True),
        **dict.fromkeys(("current_device", "current_device_index", "current_device_idx", "_get_device_index"), 0),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"), 0),
        **dict.fromkeys(("synchronize", "set_device", "set_device_index", "empty_cache", "ipc_collect", "_sleep")),
        **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_accumulated_memory_stats")),
        **dict.fromkeys(("_exchange_device", "_maybe_exchange_device"), 0),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), (properties.total_memory,) * 2),
        "device_count": 1,
        "current_accelerator": torch.device("cuda"),
        "default_stream": default,
        "get_device_name": properties.name,
        "get_device_capability": DEVICES[name].capability,
        "get_device_properties": properties,
        "graph_pool_handle": (0, 1),
        "memory_stats": collections.defaultdict(int),
    }
    replacements = {
        **{function: _returning(answer) for function, answer in answers.items()},
        "Event": Event,
        "Stream": Stream,
        "current_stream": lambda *_, **__: Stream.current,
        "set_stream": lambda stream: setattr(Stream, "current", stream),
        "CUDAGraph": graphs.CUDAGraph,
        "graph": _Capture,
        "is_current_stream_capturing": graphs.is_capturing,
        "_initialized": True,
        "default_generators": (torch.default_generator,),
    }
    for module in torch.cuda, torch.cuda.memory, torch.cuda.graphs, torch.cuda.random, torch.accelerator:
        for key in replacements.keys() & vars(module).keys():
            new = replacements[key]
            setattr(module, key, _in_place_of(getattr(module, key), new) if inspect.isfunction(new) else new)
    if DEVICES[name].backend == "cuda":
        torch.version.cuda, torch.version.hip = torch.version.cuda or _CUDA, None
    else:
        torch.version.cuda, torch.version.hip = None, torch.version.hip or _ROCM
    for function in "range_push", "range_pop", "mark":
        setattr(torch.cuda.nvtx, function, _returning(0))
    torch._C._cuda_getCurrentRawStream = lambda device: Stream.current.cuda_stream
    torch._C._get_accelerator = _returning(torch.device("cuda"))
    torch.get_device_module.cache_clear()
