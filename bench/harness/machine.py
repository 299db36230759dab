"""Names the hardware and the releases that a figure is from."""

import contextlib
import os
import platform
import re
from pathlib import Path

from .workers import in_child


def _gpu() -> str:
    import torch
    import triton

    parts = [torch.cuda.get_device_name(), f"Triton {triton.__version__}", f"PyTorch {torch.__version__}"]
    with contextlib.suppress(RuntimeError):  # A mismatched cuDNN stops only the cases that use it.
        if version := torch.backends.cudnn.version():
            parts.append(f"cuDNN {version // 10000}.{version // 100 % 100}")
    return ", ".join(parts[: 3 if torch.version.hip else 4])


def describe_gpu() -> str:
    """Keeps CUDA out of this process, from which the workers are forked."""
    return str(in_child(_gpu))


def describe_cpu() -> str:
    import triton

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {name}, Triton {triton.__version__}"
