"""A job for `torchrun`, whose ranks share one GPU and one cache. The rank that the argument names has the passes on."""

import json
import os
import sys
import tempfile

import torch

import warpweave

OPTIONS = {
    "max_autotune": True,
    "test_configs.autotune_choice_name_regex": "triton_mm",
    "test_configs.autotune_choice_desc_regex": "BLOCK_K=64, BLOCK_M=128, BLOCK_N=128,.*num_warps=8",
}


def threads_of(call):
    """Of the block of the one kernel that the call launches."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        call()
        torch.cuda.synchronize()
    with tempfile.NamedTemporaryFile("r", suffix=".json") as trace:
        profile.export_chrome_trace(trace.name)
        with open(trace.name) as file:
            (kernel,) = [event for event in json.load(file)["traceEvents"] if event.get("cat") == "kernel"]
    return kernel["args"]["block"][0]


if __name__ == "__main__":
    on = os.environ["RANK"] == sys.argv[1]
    warpweave.enable(None if on else [], strict=True)
    a, b = torch.randint(-1, 2, (2, 1024, 1024), device="cuda").half()
    compiled = torch.compile(torch.mm, dynamic=False, options=OPTIONS)
    assert torch.equal(compiled(a, b), a @ b)
    assert threads_of(lambda: compiled(a, b)) == (384 if on else 256)
