"""A kernel for Meta's fork of Triton, for `torch.compile` to take in."""

import torch
import triton
import triton.language as tl
import triton.language.extra.tlx as tlx


@triton.jit
def double(x, out):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    buffers = tlx.local_alloc((1024,), tl.float16, 1)
    tlx.local_store(buffers[0], tl.load(x + offsets))
    tl.store(out + offsets, 2 * tlx.local_load(buffers[0]))


def tlx_double(x):
    out = torch.empty_like(x)
    double[(x.numel() // 1024,)](x, out)
    return out
