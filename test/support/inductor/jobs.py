"""Programs that use `torch.compile`, each for a process of its own. The last line printed says what each step did."""

import json
import os
import sys
from pathlib import Path

import torch
import triton
import triton.language as tl
from torch._dynamo.utils import counters
from torch._inductor import config
from torch._inductor.async_compile import AsyncCompile

from support import stub_gpu
from support.inductor import gpu

steps = {}
compiled_here = []


def product(a, b):
    return (a @ b).relu()


@triton.jit
def users_kernel(a, b, out, K: tl.constexpr):
    rows, depth = tl.arange(0, 128), tl.arange(0, 64)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + rows[:, None] * K + k + depth[None, :])
        acc = tl.dot(left, tl.load(b + (k + depth[:, None]) * 128 + rows[None, :]), acc)
    tl.store(out + rows[:, None] * 128 + rows[None, :], tl.maximum(acc, 0).to(tl.float16))


def users_product(a, b):
    out = a.new_empty(128, 128)
    users_kernel[(1,)](a, b, out, a.shape[1], num_warps=8)
    return out


def operands(depth, grad=False):
    """Small integers, so that any order of summing gives the same result."""
    return [torch.randint(-2, 3, shape).half().requires_grad_(grad) for shape in ((128, depth), (depth, 128))]


def note(name):
    steps[name] = {
        "launches": list(gpu.launches),
        "compiled_here": len(compiled_here),
        "frames": counters["stats"]["unique_graphs"],
        "aot_hits": counters["aot_autograd"]["autograd_cache_hit"],
        "fx_hits": counters["inductor"]["fxgraph_cache_hit"],
        "fx_misses": counters["inductor"]["fxgraph_cache_miss"],
    }
    for record in (gpu.launches, compiled_here, counters):
        record.clear()


def step(name, function=product, depth=256, **options):
    a, b = operands(depth)
    assert torch.equal(torch.compile(function, dynamic=False, options=options)(a, b), product(a, b))
    note(name)


def train(name, block):
    a, b = operands(128, grad=True)
    with block:
        out = torch.compile(torch.mm, dynamic=False)(a, b)
    seed = operands(128)[0]
    for got, expected in zip(*(torch.autograd.grad(y, (a, b), seed) for y in (out, a @ b)), strict=True):
        assert torch.equal(got, expected)
    note(name)


def start_workers():
    config.compile_threads = 2
    AsyncCompile.warm_pool()
    AsyncCompile.wakeup()
    AsyncCompile.wait_pool_ready(600)


def stock_rank():
    """Compiles before anything has imported warpweave."""
    a, b = operands(256)
    gpu.simulates = False
    torch.compile(product, dynamic=False, options={})(a, b)
    assert "warpweave" not in sys.modules
    note("stock rank")


def environment_rank():
    """Started with the passes on, as are its workers."""
    start_workers()
    step("environment rank")
    import warpweave

    warpweave.disable()
    step("disabled, workers on", depth=192)


def switching():
    """Finds the two ranks' caches. Its workers start with the passes off."""
    import warpweave

    def on():
        return warpweave.enabled(strict=True)

    for visit in ("cached", "again"):
        step(f"off, {visit}")
        with on():
            step(f"on, {visit}")
    torch._dynamo.reset()
    with torch._functorch.config.patch(enable_autograd_cache=False):
        step("off, FX cache")
        with on():
            step("on, FX cache")
    with warpweave.enabled(["membar"], strict=True):
        step("one pass")
    train("backward after the block", on())
    train("backward, off", warpweave.enabled([]))
    with on():
        step("user's kernel", users_product)
        compile_fx = sys.modules["torch._inductor.compile_fx"]
        compile_fx.fx_compile_mode = compile_fx.FxCompileMode.SUBPROCESS
        step("codegen elsewhere", depth=448)
        compile_fx.fx_compile_mode = compile_fx.FxCompileMode.NORMAL
    start_workers()
    with on():
        step("enabled, workers off", depth=320)
        step("Triton's launcher", depth=384, use_static_cuda_launcher=False)
        one_choice = {"name": "warpweave", "desc": "BLOCK_N=128"}  # so that nothing is compiled here to be timed
        step("our template", depth=512, **{f"test_configs.autotune_choice_{x}_regex": y for x, y in one_choice.items()})
        from support.inductor.tlx import tlx_double
    torch._dynamo.reset()
    step("off, after TLX")
    x = operands(64)[0]
    assert torch.equal(torch.compile(tlx_double)(x), 2 * x)
    note("TLX, off")


def _steps_with_a_producer(state):
    import warpweave

    warpweave.enable()
    step(f"{state}, one choice")
    two_choices = {"name": "triton_mm|warpweave", "desc": "BLOCK_N=128"}
    options = {f"test_configs.autotune_choice_{x}_regex": y for x, y in two_choices.items()}
    step(f"{state}, timed", depth=128, **options)
    cache = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
    timings = [path for pattern in ("cache/*", "*/*.kernel_perf", "*/*.best_config") for path in cache.glob(pattern)]
    steps[f"{state}, timed"]["stored timings"] = len(timings)


def failing():
    os.environ[gpu.FAILS] = "1"
    start_workers()
    _steps_with_a_producer("failed")


def recovered():
    _steps_with_a_producer("recovered")


def _tuned_steps(count):
    """With a clock by which Triton's own schedule is the fastest."""
    clock = stub_gpu.Gpu(gpu.kernels)
    clock.cost = lambda launch: 1.0 if stub_gpu.schedule_of(launch[0].metadata) == "triton" else 2.0
    vars(triton.runtime.driver.active).update(get_device_interface=lambda: clock, get_current_stream=lambda _: 0)
    a, b = operands(256)
    compiled = torch.compile(product, dynamic=False, options={})
    for _ in range(count):
        assert torch.equal(compiled(a, b), product(a, b))
    note(sys.argv[1])
    steps[sys.argv[1]]["events"] = clock.events


def warm_up():
    start_workers()
    _tuned_steps(3)


def server():
    _tuned_steps(4)


if __name__ == "__main__":
    gpu.install()
    config.compile_threads = 1
    config.test_configs.autotune_choice_name_regex = "triton_mm"
    torch.manual_seed(0)
    triton.knobs.compilation.listener = lambda *, cache_hit, **_: cache_hit or compiled_here.append(True)
    globals()[sys.argv[1]]()
    print(json.dumps(steps))
