"""The checks of test_kernels.py. They run in the child process, and each returns its largest relative error."""

from bench.harness.workers import watch

REPEATS = 30


def _normal(*shape, dtype="bfloat16"):
    import torch

    return torch.randn(shape, device="cuda", dtype=getattr(torch, dtype))


def _results(function, inputs, incoming):
    import torch

    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function(*inputs)
    return [output, *torch.autograd.grad(output, inputs, incoming.to(output.dtype))]


def _largest_error(found, wanted):
    assert [tensor.shape for tensor in found] == [tensor.shape for tensor in wanted]
    errors = [
        float(
            ((ours - right).detach().abs().max() / right.detach().abs().max().clamp(min=1e-30)).nan_to_num(float("inf"))
        )
        for ours, right in zip(found, wanted, strict=True)
        if right.numel()
    ]
    return max(errors, default=0.0)


def _compare(ours, reference, *inputs):
    """Of the output and every gradient, over enough runs to show a race."""
    watch("running", 180)
    wide = [tensor.double() for tensor in inputs]
    incoming = _normal(*reference(*wide).shape)
    wanted = _results(reference, wide, incoming)
    return max(_largest_error(_results(ours, inputs, incoming), wanted) for _ in range(REPEATS))


def matmul_error(shape, layout, settings):
    from warpweave import kernels

    m, n, k = shape
    a = _normal(k, m).T if layout[0] == "t" else _normal(m, k)
    b = _normal(n, k).T if layout[1] == "t" else _normal(k, n)
    return _compare(lambda a, b: kernels.matmul(a, b, **settings), lambda a, b: a @ b, a, b)


def attention_error(heads, lengths, depth, settings):
    import torch

    from warpweave import kernels

    def reference(q, k, v):
        k, v = (tensor.repeat_interleave(heads[0] // heads[1], 1) for tensor in (k, v))
        scores = q @ k.mT * settings.get("scale", depth**-0.5)
        if settings.get("causal"):
            scores = scores.masked_fill(torch.ones_like(scores[0, 0]).triu(1).bool(), float("-inf"))
        return scores.softmax(3) @ v

    q = _normal(2, lengths[0], heads[0], depth).transpose(1, 2)
    k, v = _normal(2, lengths[1], 2, heads[1], depth).permute(2, 0, 3, 1, 4)
    return _compare(lambda *inputs: kernels.attention(*inputs, **settings), reference, q, k, v)


def layer_norm_error(shape, dtype):
    import torch

    from warpweave import kernels

    def reference(x, weight, bias):
        return torch.nn.functional.layer_norm(x, shape[-1:], weight, bias)

    weight, bias = _normal(2, shape[-1], dtype=dtype)
    return _compare(kernels.layer_norm, reference, _normal(*shape, dtype=dtype) + 3, weight, bias)


def block_error(mode):
    import torch

    from warpweave import kernels

    def block(x, gain, projection):
        packed = kernels.matmul(kernels.layer_norm(x, gain), projection.T)
        q, k, v = packed.view(*x.shape[:2], 3, 4, 64).permute(2, 0, 3, 1, 4)
        return x + kernels.attention(q, k, v, causal=True).transpose(1, 2).flatten(2)

    watch("running", 180)
    inputs, incoming = [_normal(2, 300, 256), _normal(256), _normal(768, 256) / 16], _normal(2, 300, 256)
    if mode == "compile":
        found = _results(torch.compile(block, fullgraph=True), inputs, incoming)
    else:
        _results(block, inputs, incoming)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            found = _results(block, inputs, incoming)
        inputs[0].normal_()
        graph.replay()
    return _largest_error(found, _results(block, inputs, incoming))
