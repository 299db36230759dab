"""Sets a process up for one of the two compilers, each of which is a package named `triton`."""

import os
import sys
from pathlib import Path

from .cases import Device


def choose_compiler(compiler: str, fork: Path) -> Device:
    if compiler == "fork" and "triton" not in sys.modules:
        os.environ["WARPWEAVE"] = "0"
        sys.path.insert(0, str(fork))
    import torch
    import triton
    from triton.tools.tensor_descriptor import TensorDescriptor

    if Path(triton.__file__).is_relative_to(fork) != (compiler == "fork"):
        raise RuntimeError(f"the process for {compiler} has imported {triton.__file__}")
    if compiler == "warpweave":
        import warpweave

        warpweave.enable(strict=True)
    torch.manual_seed(0)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    return Device(
        torch,
        torch.cuda.get_device_properties(0).multi_processor_count,
        lambda shape, dtype: torch.randn(shape, dtype=getattr(torch, dtype), device="cuda"),
        TensorDescriptor.from_tensor,
        lambda tensor: tensor.float(),
    )
