"""Launches kernels on the GPU with NumPy arrays for tensors, as `support.harness.launches` does in the simulator."""

import contextlib
from unittest import mock

import numpy as np
from bench.harness.workers import watch
from triton.runtime import JITFunction

from support.gpu import harness


@contextlib.contextmanager
def on_gpu(device="sm_90", seed=None):
    import torch

    stock = JITFunction.run

    def upload(array):
        return torch.from_numpy(array.view(np.uint8)).cuda().view(getattr(torch, array.dtype.name))

    def run(self, *args, **options):
        watch(f"running {self.__name__}", harness.COMPILE_SECONDS)
        tensors = [upload(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        compiled = stock(self, *tensors, **options)
        for array, tensor in zip(args, tensors, strict=True):
            if isinstance(array, np.ndarray):
                array.view(np.uint8)[...] = tensor.view(torch.uint8).cpu().numpy()
        return compiled

    assert device == "sm_90"
    with mock.patch.object(JITFunction, "run", run):
        yield
