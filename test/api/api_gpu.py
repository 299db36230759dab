"""A GPU whose clock is the test's, for a driver that records its launches."""

import sys
from types import ModuleType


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
    from conftest import StubDriver

    stub = StubDriver()
    gpu = Gpu(stub.launches)
    gpu.CUDAGraph, stub.get_device_interface = CUDAGraph, lambda: gpu
    triton.runtime.driver.set_active(stub)
    return gpu
