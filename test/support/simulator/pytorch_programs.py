"""Programs that were written for a GPU. `test_sim_pytorch.py` runs these tests under `warpweave check`."""

import copy
import threading

import pytest
import torch
import triton
import triton.language as tl
from torch._subclasses import FakeTensorMode
from torch.nn import functional

import warpweave


@triton.jit
def add(x, y, n):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(y + at, tl.load(x + at, at < n) + 1, at < n)


def plus_one(x, count=None):
    y = torch.empty_like(x)
    add[(triton.cdiv(x.numel(), 64),)](x, y, count or x.numel())
    return y


def reports(request, function, words):
    """Takes the fault off the plugin's books."""
    with pytest.raises(warpweave.SimulationError, match=words):
        function()
    request.config.pluginmanager.get_plugin("warpweave_check")._checker.faults.clear()


def test_devices():
    host = torch.ones(3)
    there = host.cuda()
    made = [there, there[1:], there.half(), there.new_zeros(2), torch.tensor([1], device="cuda"), host.to(there)]
    made += [torch.ones(1, device=0), copy.deepcopy(there), torch.nn.Linear(2, 2).to("cuda").weight, there * host[0]]
    assert {(each.device, each.is_cuda, each.get_device()) for each in made} == {(torch.device("cuda", 0), True, 0)}
    assert {each.device.type for each in (host, there.cpu(), torch.ones_like(there, device="cpu"))} == {"cpu"}
    assert there.cuda() is there and there.cpu().data_ptr() != there.data_ptr() != host.data_ptr()
    with torch.device("cuda"):
        assert torch.arange(3).is_cuda
    torch.set_default_device("cuda")
    default = torch.tensor([1.0]), torch.randn(2).to(torch.half)
    torch.set_default_device(None)
    assert all(each.is_cuda for each in default)


def test_a_cpu_tensor_is_refused_unless_it_is_pinned():
    with pytest.raises(ValueError, match="add: x is a CPU tensor"):
        add[(1,)](torch.ones(8), torch.ones(8, device="cuda"), 8)
    for pinned in torch.ones(8, pin_memory=True), torch.ones(8).pin_memory(), torch.tensor([1.0] * 8, pin_memory=True):
        add[(1,)](torch.ones(8, device="cuda"), pinned, 8)
        assert pinned.is_pinned() and not pinned.is_cuda and pinned.sum() == 16


def test_memory_that_nothing_wrote(request):
    x = torch.empty(8, 8, device="cuda")
    reports(request, lambda: plus_one(x), "nothing has written element 0 of x")
    x[:, :4], x[0] = 1, 1
    reports(request, lambda: plus_one(x), "element 12 of x")
    x[:, 4:].normal_()
    reports(request, lambda: plus_one(plus_one(x, 50)), "element 50 of x")
    assert plus_one(plus_one(x))[0, 0] == 3


def test_a_kernel_may_read_past_a_view_but_not_write(request):
    x, y = torch.ones(2, 64, device="cuda")
    add[(2,)](x, out := torch.empty(128, device="cuda"), 128)
    assert out.sum() == 256
    reports(request, lambda: add[(2,)](out, x, 128), "element 64 is out of bounds of y")
    reports(request, lambda: add[(2,)](y, out, 128), "element 64 is out of bounds of x")


def test_a_marked_line_may_write_past_a_view():
    @triton.jit
    def pad(x):
        tl.store(x + tl.arange(0, 8), 1.0)  # warpweave: intended

    pad[(1,)](view := torch.zeros(8, device="cuda")[:3].detach())
    assert view.as_strided((8,), (1,)).sum() == 8


def test_a_table_of_pointers():
    @triton.jit
    def fill(table):
        tl.store(tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, 8), 1.0)

    rows = [torch.empty(8, device="cuda") for _ in range(3)]
    fill[(3,)](torch.tensor([row.data_ptr() for row in rows], device="cuda"))
    assert sum(plus_one(row).sum() for row in rows) == 48


def test_streams_events_generators_and_threads():
    side, start, end = torch.cuda.Stream(), *(torch.cuda.Event(enable_timing=True) for _ in range(2))
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.device(0), torch.cuda.stream(side):
        assert torch.cuda.current_stream() is side
        start.record()
        draws = [torch.rand(8, device="cuda", generator=torch.Generator("cuda").manual_seed(1)) for _ in range(2)]
        end.record()
    assert torch.cuda.current_stream() is not side and start.elapsed_time(end) > 0 and torch.equal(*draws)
    thread = threading.Thread(target=lambda: draws.append(plus_one(draws[0] * 0)))
    thread.start()
    thread.join()
    assert draws[2].sum() == 8


def test_a_graph_runs_only_when_it_is_replayed():
    x, total, graph = torch.zeros(8, device="cuda"), torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert torch.cuda.is_current_stream_capturing()
        y = plus_one(x * 2) * 3
        total += y
    assert total.sum() == 0
    for value in 1, 2:
        x.fill_(value)
        graph.replay()
    assert y[0] == 15 and total[0] == 24


@pytest.mark.parametrize(
    "function",
    [
        *(lambda x, h: x @ x, lambda x, h: functional.linear(x, x, x[0]), lambda x, h: torch.einsum("ij,jk", x, h)),
        *(
            lambda x, h: h.softmax(0),
            lambda x, h: functional.layer_norm(h, (8,)),
            lambda x, h: h.sum(),
            lambda x, h: h**2,
        ),
        *(lambda x, h: torch.addcmul(h, x, h), lambda x, h: h.relu(), lambda x, h: h + h, lambda x, h: 1 / h),
        *(lambda x, h: functional.cross_entropy(h, h[0].long()), lambda x, h: x.double() @ x.double()),
    ],
)
def test_autocast_gives_the_types_of_cuda(function):
    def dtype():
        operands = torch.ones(8, 8, device="cuda"), torch.ones(8, 8, device="cuda", dtype=torch.bfloat16)
        with torch.autocast("cuda", torch.bfloat16):
            return function(*operands).dtype

    with FakeTensorMode():  # whose tensors are truly on "cuda"
        wanted = dtype()
    assert dtype() == wanted


@torch.library.custom_op("sim::plus_one", mutates_args=(), device_types="cuda")
def custom(x: torch.Tensor) -> torch.Tensor:
    return plus_one(x)


custom.register_fake(torch.empty_like)
custom.register_autograd(lambda context, gradient: custom(gradient.contiguous()))


def test_a_custom_op_and_its_gradient():
    x = torch.zeros(8, device="cuda", requires_grad=True)
    custom(x)[2:].sum().backward()
    assert x.grad.is_cuda and x.grad.tolist() == [1, 1, 2, 2, 2, 2, 2, 2]


def test_the_kernels_of_torch_compile_are_checked_forward_and_backward(request):
    def function(x, weight):
        return custom(functional.linear(x, weight).float()).softmax(1)[:, 1:].sum(0).square()

    checker = request.config.pluginmanager.get_plugin("warpweave_check")._checker
    operands = [torch.randn(size, device="cuda", requires_grad=True) for size in ((4, 16), (8, 16))]
    results = []
    for each in function, torch.compile(function):
        before = checker.coverage.launches
        with torch.autocast("cuda", torch.bfloat16):
            result = each(*operands)
        results.append((result, torch.autograd.grad(result.sum(), operands)))
    assert checker.coverage.launches > before + 3
    torch.testing.assert_close(*results, atol=0.1, rtol=0.1)


def test_a_fault_in_a_compiled_graph(request):
    @torch.compile(fullgraph=True)
    def overrun(x):
        add[(1,)](x * 2, y := torch.empty_like(x), 64)
        return y

    reports(request, lambda: overrun(torch.ones(8, device="cuda")), "element 8 is out of bounds")
