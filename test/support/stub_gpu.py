"""A driver that records its launches, and a GPU whose clock is the test's."""

import sys
from types import ModuleType, SimpleNamespace


class StubDriver:
    """An H100 that runs nothing. `launches` has the metadata of each kernel launched, in order."""

    def __init__(self):
        from triton.backends.compiler import GPUTarget

        self.target = GPUTarget("cuda", 90, 32)
        self.launches = []
        self.utils = SimpleNamespace(
            get_device_properties=lambda device: {"max_shared_mem": 227 * 1024, "multiprocessor_count": 132},
            # No module handle, so that Triton does not try to unload it through a real driver.
            load_binary=lambda name, binary, shared, device: (None, None, 0, 0, 1024),
        )

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return self.target

    def launcher_cls(self, source, metadata):
        return lambda *arguments: self.launches.append(metadata)


def schedule_of(metadata):
    return getattr(metadata, "warpweave_schedule", "default")


class Gpu:
    """Stands for `torch.cuda`. Each launch takes as long as `cost` says, and each spin a hundred milliseconds."""

    def __init__(self, launches):
        self.launches, self.name = launches, "H100"
        self.capturing = self.busy = False
        self.capturing_elsewhere = False
        self.cost = lambda metadata: {"triton": 1.0}.get(schedule_of(metadata), 2.0)
        self.spins = self.events = 0

    def Event(gpu, enable_timing):
        class Event:
            def record(self):
                assert enable_timing and not gpu.capturing
                self.at, self.spins = len(gpu.launches), gpu.spins
                gpu.events += 1

            def query(self):
                assert not gpu.capturing and not gpu.capturing_elsewhere
                return not gpu.busy

            def elapsed_time(self, end):
                assert self.query()
                return sum(map(gpu.cost, gpu.launches[self.at : end.at])) + 100.0 * (end.spins - self.spins)

        return Event()

    def _sleep(self, cycles):
        assert not self.capturing
        self.spins += 1

    def get_device_name(self):
        return self.name

    def is_current_stream_capturing(self):
        return self.capturing


def install():
    """For a process of its own: a stub driver with such a GPU, and PyTorch's module of CUDA graphs."""

    class CUDAGraph:
        def capture_begin(self, pool=None):
            gpu.capturing = True

        def capture_end(self):
            gpu.capturing = False

        def replay(self):
            pass

    graphs = sys.modules["torch.cuda.graphs"] = ModuleType("torch.cuda.graphs")
    graphs.CUDAGraph = CUDAGraph
    import triton

    stub = StubDriver()
    gpu = Gpu(stub.launches)
    gpu.CUDAGraph, stub.get_device_interface = CUDAGraph, lambda: gpu
    triton.runtime.driver.set_active(stub)
    return gpu
