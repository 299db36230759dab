"""The PyTorch operators and their gradients, on CPU tensors. Each launch runs in the simulator."""

import contextlib
from types import SimpleNamespace

import pytest

import warpweave
from warpweave import kernels
from warpweave._simulator.driver import simulating

torch = pytest.importorskip("torch")
functional = torch.nn.functional


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """Makes the CPU pass for a Hopper GPU with two SMs, and lists the kernels that run."""
    from warpweave.kernels._torch import tensors

    names = []

    def run(compiled, grid, arguments):
        names.append(compiled.name)
        warpweave.simulate(compiled, grid, *arguments)

    properties = SimpleNamespace(major=9, minor=0, multi_processor_count=2)
    monkeypatch.setattr(torch.Tensor, "is_cuda", property(lambda _: True))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    monkeypatch.setattr(tensors, "on_device_of", lambda _: contextlib.nullcontext())
    torch.manual_seed(0)
    with simulating("sm_90", run):
        yield names


def whole_numbers(*shape):
    """Their sums are exact in any order."""
    return torch.randint(-1, 2, shape).half()


def compare(ours, theirs, inputs, tolerance, make=torch.randn):
    """The result and each gradient, against those in float64."""
    inputs = [tensor.requires_grad_() for tensor in inputs]
    precise = [tensor.detach().double().requires_grad_() for tensor in inputs]
    found, wanted = ours(*inputs), theirs(*precise)
    incoming = make(*found.shape).to(found.dtype)
    gradients = torch.autograd.grad(found, inputs, incoming)
    assert [x.dtype for x in (found, *gradients)] == [x.dtype for x in (inputs[0], *inputs)]
    references = wanted, *torch.autograd.grad(wanted, precise, incoming.double())
    for one, other in zip((found, *gradients), references, strict=True):
        torch.testing.assert_close(one.double(), other, rtol=tolerance, atol=tolerance)
    return found, gradients


def test_matmul_as_a_linear_layer(launches):
    inputs = [whole_numbers(2, 36, 72), whole_numbers(40, 72).T]
    _, (_, of_weight) = compare(kernels.matmul, torch.matmul, inputs, 0, whole_numbers)
    assert of_weight.stride() == inputs[1].stride()
    assert len(launches) == 3


def test_matmul_copies_what_the_tma_cannot_read():
    compare(kernels.matmul, torch.matmul, [whole_numbers(19, 14)[:, 1:], whole_numbers(13, 21)], 0, whole_numbers)


def test_matmul_computes_only_the_gradient_that_is_needed(launches):
    a, b = whole_numbers(16, 24).requires_grad_(), whole_numbers(24, 8)
    kernels.matmul(a, b).sum().backward()
    assert torch.equal(a.grad, b.sum(1).expand(16, -1)) and len(launches) == 2


@pytest.mark.parametrize(("causal", "scale"), [(True, None), (False, -0.2)])
def test_attention_with_grouped_heads(causal, scale):
    q, k, v = (torch.randn(1, length, heads, 64).half().transpose(1, 2) for length, heads in ((70, 2), *[(90, 1)] * 2))

    def reference(q, k, v):
        scores = q @ k.mT * (scale or 64**-0.5)
        hidden = torch.ones(70, 90, dtype=torch.bool).triu(1) & causal
        return scores.masked_fill(hidden, -torch.inf).softmax(-1) @ v

    out, _ = compare(lambda *x: kernels.attention(*x, causal=causal, scale=scale), reference, [q, k, v], 1e-2)
    assert out.stride() == q.stride()


@pytest.mark.parametrize(("columns", "dtype", "count"), [(264, torch.float16, 3), (37, torch.float32, 1)])
def test_layer_norm(columns, dtype, count):
    """With and without a weight and a bias; the second's rows end within 16 bytes."""
    inputs = [torch.randn(shape).to(dtype) for shape in ((2, 5, columns), columns, columns)][:count]
    tolerance = 1e-2 if dtype == torch.float16 else 1e-4
    compare(kernels.layer_norm, lambda x, *rest: functional.layer_norm(x, (columns,), *rest), inputs, tolerance)


def test_empty_tensors_launch_nothing(launches):
    compare(kernels.matmul, torch.matmul, [whole_numbers(4, 0), whole_numbers(0, 8)], 0)
    compare(kernels.layer_norm, lambda x: functional.layer_norm(x, (8,)), [whole_numbers(0, 8)], 0)
    assert kernels.attention(whole_numbers(1, 1, 0, 64), *[whole_numbers(1, 1, 8, 64)] * 2).shape == (1, 1, 0, 64)
    assert not launches


def test_the_operators_are_traced_whole(launches, monkeypatch):
    monkeypatch.setattr(
        "warpweave.kernels._torch.tensors.check", lambda *_, **__: None
    )  # Dynamo knows the true device.

    def layer(x, weight):
        return kernels.matmul(x, weight).relu()

    traced = torch.compile(layer, backend="aot_eager", fullgraph=True)
    inputs = [whole_numbers(2, 36, 72), whole_numbers(40, 72).T]
    compare(traced, lambda x, weight: (x @ weight).relu(), inputs, 0, whole_numbers)
    assert len(launches) == 3
