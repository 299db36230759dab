"""The launchers that Inductor writes in C++. These checks need a Hopper GPU, a C++ compiler and CUDA's headers."""

import json
import tempfile
from pathlib import Path

import torch

from support.inductor import products

OPTIONS = {
    "max_autotune": True,
    "test_configs.autotune_choice_name_regex": "triton_mm",
    "test_configs.autotune_choice_desc_regex": "BLOCK_K=64, BLOCK_M=128, BLOCK_N=128,.*num_warps=8",
}


class _Layer(torch.nn.Module):
    def forward(self, a, b):
        return (a @ b).relu()


def _packaged(inputs, folder):
    exported = torch.export.export(_Layer(), inputs)
    path = torch._inductor.aoti_compile_and_package(
        exported, package_path=str(folder / "layer.pt2"), inductor_configs=dict(OPTIONS)
    )
    return torch._inductor.aoti_load_package(path)


def _with_cpp_wrapper(inputs, folder):
    return torch.compile(_Layer(), dynamic=False, options={**OPTIONS, "cpp_wrapper": True})


LAUNCHERS = {"AOTInductor": _packaged, "cpp_wrapper": _with_cpp_wrapper}


def launched_threads(launcher):
    """Checks the result, and gives the size of each CTA that a call launches."""
    products.start()
    make = products.whole_numbers("cuda", torch.float16)
    inputs = make(1024, 1024), make(1024, 1024)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        layer = LAUNCHERS[launcher](inputs, folder)
        assert torch.equal(layer(*inputs), _Layer()(*inputs))
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            layer(*inputs)
            torch.cuda.synchronize()
        profile.export_chrome_trace(str(folder / "trace.json"))
        events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    return [event["args"]["block"][0] for event in events if event.get("cat") == "kernel"]
