"""Each launch gets the schedule that the cost model expects most of, and that schedule's launch plan."""

import sys
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl
from support import numerics, stub_gpu
from support.recurrence import scan
from support.small_kernels import SM90, compile_matmul, matmul
from triton.compiler import ASTSource

import warpweave
from warpweave._compiler.cost.choice import Chooser
from warpweave._runtime import facts, origins, parameters
from warpweave._runtime.choices import Offer

HALF = triton.MockTensor(tl.float16)
# A producer pays in a long loop with an SM to itself, and not among many CTAs.
OWN, PRODUCER, MANY = "default", "producer", 5000


class Tensor(triton.MockTensor):
    def __init__(self, start, size=1 << 20):
        super().__init__(tl.float16)
        self.untyped_storage = lambda: SimpleNamespace(data_ptr=lambda: start, nbytes=lambda: size)


def gemm(programs, depth=4096, **options):
    return matmul[(programs,)](HALF, HALF, HALF, depth, num_warps=8, **options)


@pytest.fixture
def ran(stub_driver):
    """Gives the schedules of the launches since it was last called."""

    def take():
        names = list(map(stub_gpu.schedule_of, stub_driver.launches))
        stub_driver.launches.clear()
        return names

    warpweave.enable(strict=True)
    yield take
    for kernel in matmul, scan, numerics.attend:
        kernel.device_caches.clear()


def test_the_grid_and_the_trip_count_decide(ran, stub_driver):
    gemm(MANY), gemm(1), gemm(1, 64), gemm(2, 4112), gemm(0)
    assert [metadata.num_warps for metadata in stub_driver.launches] == [8, 12, 8, 12, 8]
    assert ran() == ["tma+triton-4-stages", PRODUCER, OWN, PRODUCER, OWN]


@pytest.mark.spread
def test_only_a_launch_that_hides_the_hosts_work_gets_descriptors(ran):
    gemm(1), gemm(1, 32768)
    assert [name.startswith("tma") for name in ran()] == [False, True]


@pytest.mark.spread
def test_each_schedule_is_compiled_once_however_many_sizes_come(ran, monkeypatch):
    asked, stock = [], origins.Origin.compile
    monkeypatch.setattr(origins.Origin, "compile", lambda origin, name: asked.append(name) or stock(origin, name))
    compiled = gemm(MANY)
    monkeypatch.setattr(compiled, "_init_handles", lambda: None)  # It would load the stub's anew.
    for depth in range(2048, 4096, 16):
        gemm(1, depth)
    assert set(ran()[1:]) == {PRODUCER} and len(asked) == len(set(asked))


@pytest.mark.spread
def test_a_hook_is_told_of_the_kernel_that_runs(ran, stub_driver, monkeypatch):
    told, handles = [], iter(range(1, 99))
    stub_driver.utils.load_binary = lambda *_: (None, next(handles), 0, 0, 1024)
    stub_driver.launcher_cls = lambda *_: lambda *args: told.append(args[4] == args[6].get()["function"])
    monkeypatch.setattr(triton.knobs.runtime.launch_enter_hook, "calls", [print])
    other = SimpleNamespace(function=-1, packed_metadata=(), _run=stub_driver.launcher_cls())
    other.metadata = compile_matmul(warpweave_schedule=PRODUCER).metadata
    other.launch_metadata = lambda *_: told.append("asked") or SimpleNamespace(get=lambda: {"function": -1})
    monkeypatch.setattr(origins.Origin, "compile", lambda *_: other)
    gemm(1), gemm(MANY)
    assert told == ["asked", True, True]


@pytest.mark.spread
def test_a_named_schedule_stands(ran):
    gemm(1, warpweave_schedule="triton"), gemm(1, warpweave_schedule="default")
    assert ran() == ["triton", PRODUCER]


@pytest.mark.spread
@pytest.mark.parametrize(
    ("mode", "may_reorder", "first"), [("exact", True, OWN), ("fast", False, OWN), ("fast", True, PRODUCER)]
)
def test_a_graph_that_is_captured_waits_for_a_compile_only_if_its_bits_may_differ(
    ran, stub_driver, monkeypatch, mode, may_reorder, first
):
    monkeypatch.setattr(Chooser, "may_reorder", may_reorder)
    gpu = stub_gpu.Gpu(stub_driver.launches)
    stub_driver.get_device_interface = lambda: gpu
    monkeypatch.setitem(sys.modules, "torch.cuda.graphs", sys.modules.get("torch.cuda.graphs", SimpleNamespace()))
    monkeypatch.setattr(facts.ChoosingKernel, "launch_metadata", lambda *_: None)  # It would load the stub's anew.
    for gpu.capturing in True, False, True:
        gemm(1, warpweave_numerics=mode)
    assert ran() == [first, PRODUCER, PRODUCER]


@pytest.mark.spread
def test_attentions_schedules_may_differ_in_their_bits_and_a_plain_gemms_do_not(ran):
    attention = numerics.attend[(9, 2)](*[HALF] * 5, 1.0, 1.0, 100, 0, "plain", 16, warpweave_numerics="fast")
    compiled = attention, gemm(MANY, warpweave_numerics="fast")
    assert [Offer.of(each).chooser.may_reorder for each in compiled] == [True, False]


@pytest.mark.spread
def test_the_first_binary_runs_if_the_second_compile_fails(ran, monkeypatch):
    monkeypatch.setattr(origins.Origin, "compile", lambda *_: 1 / 0)
    with warpweave.enabled(strict=False), pytest.warns(RuntimeWarning, match="without its schedule"):
        gemm(1)
    assert ran() == [OWN]


@pytest.mark.spread
def test_a_kept_kernel_chooses_too(ran):
    signature = {"K": "i32", **dict.fromkeys(matmul.arg_names[:3], "*fp16")}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    compiled = triton.compile(ASTSource(matmul, signature, attrs=aligned), SM90, {"num_warps": 8})
    for depth in 64, 4096:
        compiled[(1, 1, 1)](depth, HALF, HALF, HALF)
    assert ran() == [OWN, PRODUCER]


@pytest.mark.spread
def test_loads_pass_stores_only_while_the_tensors_lie_apart(ran):
    k, v = Tensor(0), Tensor(1 << 20)
    for states in Tensor(2 << 20), Tensor((2 << 20) - 16), k, HALF:
        compiled = scan[(64,)](k, v, states, 8192, num_stages=1)
    assert [name.startswith("apart") for name in ran()] == [True, False, False, False]
    assert not hasattr(compiled.metadata, "warpweave_plan"), "a caller may launch it by other means"
    scan[(64,)](k, v, k, 8192, warpweave_schedule="apart+producer")
    assert ran() == [PRODUCER]


@pytest.mark.spread
def test_a_plan_shrinks_the_grid_and_passes_its_size(ran, stub_driver):
    def launcher_cls(source, _):
        return lambda *args: launched.append((args[:3], len(args[9:]) - len(source.signature), args[-1]))

    launched, stub_driver.launcher_cls = [], launcher_cls
    options = {"warpweave_numerics": "fast", "warpweave_schedule": "merge-64-rows+planned"}
    numerics.attend[(9, 2)](*[HALF] * 5, 1.0, 1.0, 100, 0, "plain", 16, **options)
    assert launched == [((3, 2, 1), 0, 9)]


@pytest.mark.spread
def test_a_dot_beside_a_loop_leaves_no_choice(ran):
    @triton.jit
    def kernel(x, count):
        at = x + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
        tile = tl.load(at)
        for _ in range(count):
            tile += tile
        tl.store(at, tl.dot(tile, tile))

    assert not kernel[(1,)](HALF, 5).metadata.warpweave_candidates
    assert ran() == [OWN]


def test_parameters_that_a_launch_gives_as_one():
    kinds = {"a": "tensordesc<fp16[128, 64]>", "B": "constexpr", "t": ("i32", "constexpr", "*fp16"), "K": "i32"}
    source = SimpleNamespace(fn=SimpleNamespace(arg_names=list(kinds)), signature=kinds, constants={})
    assert parameters.paths_of(source) == [(0,), *[None] * 4, (2, 0), (2, 2), (3,)]
