"""Launches the TLX GEMM as on a GPU. With none, run `warpweave check -m examples.tlx.check_gemm`."""

import torch
from triton.tools.tensor_descriptor import TensorDescriptor

from .gemm import gemm

a, b = (torch.randn(shape, device="cuda", dtype=torch.float16) for shape in ((256, 320), (320, 128)))
c = torch.empty(256, 128, device="cuda", dtype=torch.float16)
tiles = map(TensorDescriptor.from_tensor, (a, b, c), ([64, 64], [64, 128], [64, 128]))
gemm[(2, 1)](*tiles, 320, BM=128, BN=128, BK=64, SLOTS=3)
torch.testing.assert_close(c, a @ b, atol=0.05, rtol=0.01)
