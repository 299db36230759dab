"""What the benchmark of `warpweave.kernels` measures. Each problem runs in a worker, and imports what it needs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

Calls = dict[str, Callable[[], Any]]


class Table(NamedTuple):
    title: str
    label: Callable[..., str]  # takes a size
    calls: Callable[..., Calls]  # takes a size; each call's name is in `ratios`
    sizes: tuple[tuple[int, ...], ...]
    work: Callable[..., float]  # in the unit's numerator
    unit: str
    ratios: tuple[tuple[str, str], ...]  # ours and a peer, which must give the same values
    tutorials: Callable[..., dict[str, tuple[int, ...]]] = lambda *_: {}  # Meta's cases and their sizes


def _normal(*shape: int) -> Any:
    import torch

    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def _matmul(m: int, n: int, k: int) -> Calls:
    from warpweave import kernels

    a, b = _normal(m, k), _normal(n, k).T
    by_rows = b.contiguous()  # The tutorials take no other layout.
    return {
        "warpweave": lambda: kernels.matmul(a, b),
        "cuBLAS": lambda: a @ b,
        "b by rows": lambda: kernels.matmul(a, by_rows),
    }


def _attention(heads: int, length: int, causal: int, depth: int = 128, *, backward: bool = False) -> Calls:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    from warpweave import kernels

    inputs = [_normal(2, heads // 2, length, depth).requires_grad_(backward) for _ in range(3)]

    def cudnn() -> Any:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=bool(causal))

    calls = {"warpweave": lambda: kernels.attention(*inputs, causal=bool(causal)), "cuDNN": cudnn}
    if not backward:
        return calls
    incoming = _normal(*inputs[0].shape)
    return {
        name: functools.partial(torch.autograd.grad, call(), inputs, incoming, retain_graph=True)
        for name, call in calls.items()
    }


def _layer_norm(rows: int, length: int) -> Calls:
    import torch

    from warpweave import kernels

    x, weight, bias = _normal(rows, length), _normal(length), _normal(length)
    inductor = torch.compile(lambda x, w, b: torch.nn.functional.layer_norm(x, x.shape[1:], w, b), dynamic=False)
    return {
        "warpweave": lambda: kernels.layer_norm(x, weight, bias),
        "Inductor": lambda: inductor(x, weight, bias),
        "copy": x.clone,
    }


def _layer_norm_backward(rows: int, length: int) -> Calls:
    """The copy moves as many bytes as the rows of `x`, `dy` and `dx` have."""
    import torch

    from warpweave import kernels

    inputs = [_normal(*shape).requires_grad_() for shape in ((rows, length), (length,), (length,))]
    x, weight, bias = inputs
    results = {
        "warpweave": kernels.layer_norm(x, weight, bias),
        "eager": torch.nn.functional.layer_norm(x, (length,), weight, bias),
    }
    gradients = functools.partial(
        torch.autograd.grad, inputs=inputs, grad_outputs=_normal(rows, length), retain_graph=True
    )
    return {
        **{name: functools.partial(gradients, y) for name, y in results.items()},
        "copy": _normal(rows * 3 // 2, length).clone,
    }


def _attention_label(heads: int, length: int, causal: int) -> str:
    return f"{length}{', causal' * causal}"


def _attention_flops(heads: int, length: int, causal: int, depth: int = 128) -> float:
    return 4e-12 * heads * length**2 * depth / (1 + causal)


# The linear layers of Llama 3 8B on 8,192 tokens and of 70B on 4,096, and the former's output layer on 2,048.
_LAYERS = (
    *((8192, n, k) for n, k in ((6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336))),
    *((4096, n, k) for n, k in ((10240, 8192), (8192, 8192), (57344, 8192), (8192, 28672))),
    (2048, 128256, 4096),
)
_HEADS = tuple((2**18 // length, length, causal) for causal in (0, 1) for length in (2048, 4096, 8192, 16384))

META = "Meta's best"
UNCHECKED = (META, "copy")

TABLES = {
    "matmul": Table(
        "`matmul`: M, N, K of Llama 3's layers",
        lambda m, n, k: f"{m}, {n}, {k}",
        _matmul,
        _LAYERS,
        lambda m, n, k: 2e-12 * m * n * k,
        "TFLOP/s",
        (("warpweave", "cuBLAS"), ("b by rows", META)),
        lambda *size: dict.fromkeys(("gemm-ws", "gemm-ws-multicast"), size),
    ),
    "attention": Table(
        "`attention` forward: length",
        _attention_label,
        _attention,
        _HEADS,
        _attention_flops,
        "TFLOP/s",
        (("warpweave", "cuDNN"), ("warpweave", META)),
        lambda heads, length, causal: dict.fromkeys(
            () if causal else ("attention-pipelined", "attention-pingpong", "attention-persistent"), (heads, length)
        ),
    ),
    "attention-backward": Table(
        "`attention` backward: length",
        _attention_label,
        functools.partial(_attention, backward=True),
        _HEADS,
        lambda *size: 2.5 * _attention_flops(*size),
        "TFLOP/s",
        (("warpweave", "cuDNN"),),
    ),
    "layer-norm": Table(
        "`layer_norm` forward: columns",
        lambda rows, length: str(length),
        _layer_norm,
        tuple((2**28 // length, length) for length in (4096, 8192, 16384, 32768, 65536, 131072)),
        lambda rows, length: 4e-9 * rows * length,
        "GB/s",
        (("warpweave", "copy"), ("warpweave", "Inductor")),
    ),
    "layer-norm-backward": Table(
        "`layer_norm` backward: columns",
        lambda rows, length: str(length),
        _layer_norm_backward,
        tuple((2**28 // length, length) for length in (1024, 4096, 16384, 32768, 65536, 131072)),
        lambda rows, length: 6e-9 * rows * length,
        "GB/s",
        (("warpweave", "copy"), ("warpweave", "eager")),
    ),
}
