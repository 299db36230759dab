"""A launch that is too short for a kernel's producer gets Triton's schedule."""

import sys
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl
from support import stub_gpu
from support.small_kernels import SM90, matmul
from triton.compiler import ASTSource

import warpweave
from warpweave._runtime import facts, origins

HALF = triton.MockTensor(tl.float16)
SMS = 132
PRODUCER, SHORT = "default", "short-launch"


@triton.jit
def experts(pair, live, BLOCK: tl.constexpr, one, K, out, FIXED: tl.constexpr = None):
    """A program may have no work, so a CTA runs only one."""
    if tl.program_id(0) >= tl.load(live):
        return
    rows, terms = tl.arange(0, 128), tl.arange(0, BLOCK)
    total = tl.zeros((128, 128), tl.float32)
    for k in range(tl.cdiv(K if FIXED is None else FIXED, BLOCK)):
        a = tl.load(pair[0] + rows[:, None] * 8192 + (k * BLOCK + terms)[None, :] * one)
        b = tl.load(pair[1] + (k * BLOCK + terms)[:, None] * 128 + rows[None, :])
        total = tl.dot(a, b, total)
    tl.store(out + rows[:, None] * 128 + rows[None, :], total.to(tl.float16))


def gemm(programs, depth, **options):
    return matmul[(programs,)](HALF, HALF, HALF, depth, num_warps=8, **options)


def moe(depth, **options):
    return experts[(5000,)]((HALF, HALF), triton.MockTensor(tl.int32), 64, 1, depth, HALF, num_warps=8, **options)


def reasons(compiled):
    return " ".join(decision.reason for decision in warpweave.report(compiled))


@pytest.fixture
def ran(stub_driver):
    """Gives the schedules of the launches since it was last called."""

    def take():
        names = list(map(stub_gpu.schedule_of, stub_driver.launches))
        stub_driver.launches.clear()
        return names

    warpweave.enable(strict=True)
    yield take
    matmul.device_caches.clear()
    experts.device_caches.clear()


def test_a_persistent_kernel_is_short_in_one_wave_of_a_short_sum(ran):
    for programs, depth in (SMS, 1024), (SMS + 1, 1024), (SMS, 2048), (1, 2016):
        compiled = gemm(programs, depth)
    assert ran() == [SHORT, PRODUCER, PRODUCER, SHORT]
    assert "a launch with `K` under 2017 and a single wave of programs" in reasons(compiled)


def test_any_other_is_short_in_any_grid(ran, stub_driver):
    moe(768), moe(2048), moe(768)
    assert [metadata.num_warps for metadata in stub_driver.launches] == [8, 12, 8]
    assert "sums under 2048 terms" in str(stub_driver.launches[0].warpweave_report)


@pytest.mark.spread
def test_a_constant_sum_is_judged_in_the_compile(ran):
    assert "a CTA sums only 768 terms, where it takes 2048" in reasons(moe(0, FIXED=768))
    assert type(moe(0, FIXED=4096)) is triton.compiler.CompiledKernel


@pytest.mark.spread
def test_a_hook_is_told_of_the_kernel_that_runs(ran, stub_driver, monkeypatch):
    told, handles = [], iter(range(1, 99))
    stub_driver.utils.load_binary = lambda *_: (None, next(handles), 0, 0, 1024)
    stub_driver.launcher_cls = lambda *_: lambda *args: told.append(args[4] == args[6].get()["function"])
    monkeypatch.setattr(triton.knobs.runtime.launch_enter_hook, "calls", [print])
    monkeypatch.setattr(origins.Origin, "compile", lambda *_: other)
    other = SimpleNamespace(function=-1, packed_metadata=(), _run=stub_driver.launcher_cls())
    other.launch_metadata = lambda *_: SimpleNamespace(get=lambda: {"function": -1})
    gemm(1, 64), gemm(1, 4096)
    assert told == [True, True]


@pytest.mark.spread
def test_a_named_schedule_stands(ran):
    gemm(1, 64, warpweave_schedule="producer"), gemm(1, 64, warpweave_schedule="default")
    assert ran() == ["producer", SHORT]


@pytest.mark.spread
def test_nothing_is_compiled_while_a_graph_is_captured(ran, stub_driver, monkeypatch):
    gpu = stub_gpu.Gpu(stub_driver.launches)
    stub_driver.get_device_interface = lambda: gpu
    monkeypatch.setitem(sys.modules, "torch.cuda.graphs", sys.modules.get("torch.cuda.graphs", SimpleNamespace()))
    monkeypatch.setattr(facts.ChoosingKernel, "launch_metadata", lambda *_: None)  # It would load the stub's anew.
    for gpu.capturing in True, False, True:
        gemm(1, 64)
    assert ran() == [PRODUCER, SHORT, SHORT]


@pytest.mark.spread
def test_the_producer_runs_if_tritons_schedule_does_not_fit(ran):
    gemm(1, 64, num_stages=16)
    assert ran() == [PRODUCER]


@pytest.mark.spread
def test_the_producer_runs_if_the_second_compile_fails(ran, monkeypatch):
    monkeypatch.setattr(origins.Origin, "compile", lambda *_: 1 / 0)
    with warpweave.enabled(strict=False), pytest.warns(RuntimeWarning, match="without its schedule short-launch"):
        gemm(1, 64)
    assert ran() == [PRODUCER]


@pytest.mark.spread
def test_a_kept_kernel_chooses_too(ran):
    signature = {"K": "i32", **dict.fromkeys(matmul.arg_names[:3], "*fp16")}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    compiled = triton.compile(ASTSource(matmul, signature, attrs=aligned), SM90, {"num_warps": 8})
    for depth in 64, 4096:
        compiled[(1, 1, 1)](depth, HALF, HALF, HALF)
    assert ran() == [SHORT, PRODUCER]


def test_parameters_that_a_launch_gives_as_one():
    kinds = {"a": "tensordesc<fp16[128, 64]>", "B": "constexpr", "t": ("i32", "constexpr", "*fp16"), "K": "i32"}
    source = SimpleNamespace(fn=SimpleNamespace(arg_names=list(kinds)), signature=kinds, constants={})
    assert [facts._position_of(parameter, source) for parameter in range(9)] == [None] * 7 + [3, None]
