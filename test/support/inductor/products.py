"""Products for warpweave's template. The same functions run on the stand-in for a GPU and on a real one."""

import contextlib
import copy
import re
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import torch
from bench.harness import accuracy
from bench.harness.workers import watch
from bench.inductor import cases as inductor_cases
from bench.inductor.cases import only_ours
from torch._inductor.utils import run_and_get_code

import warpweave

SECONDS = 600
# A ragged size: three rows and three columns of the widest tiles, and more turns over K than the ring has slots.
M, N, K = 264, 520, 264
# Enough where the epilogue is what matters.
SHORT_K = 72


class Product(NamedTuple):
    function: Callable
    inputs: Callable  # takes `make(*shape)`, which gives small whole numbers
    block_n: int = 256
    cluster: int = 2
    dtype: torch.dtype = torch.bfloat16
    static: bool = True  # the launcher
    exact: bool = True
    processors: int = 0  # if fewer than the GPU has


def _shapes(*shapes):
    return lambda make: [make(*shape) for shape in shapes]


def _fused(name, size=None, **settings):
    case = inductor_cases.CASES[name]
    size = size or ((M, N, K) if len(case.size) == 3 else (3, 136, 264, 72))
    return Product(case.function, lambda make: case.inputs(make, size), **settings)


def _cancelling(make):
    """The sums are 257, which bf16 cannot hold, and the bias is -256."""
    a = make(M, K).fill_(1)
    a[:, 257:] = 0
    return [make(N).fill_(-256), a, make(K, N).fill_(1)]


def _gather(a, b, table, rows):
    return a @ b * table[rows]


def _many_layouts(a, b, other, unaligned):
    y = (a @ b).double() * other.T + unaligned[:, 1:]
    return y, y.to(torch.int8), y > 0


def _by_rows(a, b, each, shared):
    """The padded value is loaded under a mask."""
    padded = torch.nn.functional.pad(shared[8:], (0, 0, 0, 8), value=3)
    return torch.where(each > 0, torch.bmm(a, b) * shared, padded)


def _tokens(x, weight, bias, other, scale):
    """The product has two dimensions, and its epilogue three."""
    y = torch.nn.functional.linear(x, weight, bias)
    return y, (y * scale).relu() * other


def _two_widths(a, b):
    y = (a @ b).relu()
    return y, y.to(torch.float8_e5m2)


PRODUCTS = {
    "bias": _fused("bias", dtype=torch.float16),
    "bias, GELU": _fused("bias, GELU", exact=False, static=False),
    "SiLU, gate": _fused("SiLU, gate", (M, N, SHORT_K), exact=False, block_n=128),
    "residual": _fused("residual", cluster=1),
    "bias, residual": _fused("bias, residual", block_n=128, cluster=1, static=False),
    "bias, GELU, fp8": _fused("bias, GELU, fp8", (M, N, SHORT_K), exact=False),
    "int8": _fused("int8"),
    "bmm, SiLU": _fused("bmm, SiLU", exact=False),
    "both by rows": Product(torch.mm, _shapes((M, K), (K, N)), static=False),
    "a by columns": Product(lambda a, b: a.T @ b, _shapes((K, M), (K, N)), block_n=128),
    "both by columns": Product(lambda a, b: a.T @ b.T, _shapes((K, M), (N, K)), cluster=1),
    "odd sizes": Product(lambda a, b: a[:, :13] @ b[:, :13].T, _shapes((131, 16), (261, 24))),
    "one row": Product(lambda a, b, c: torch.addmm(c, a, b.T), _shapes((1, K), (N, K), (N,)), cluster=1),
    "one buffer": Product(lambda x: torch.addmm(x[:, 8:], x[:, 8:72], x[8:, 64:128].T), _shapes((M, M))),
    "scales": Product(
        lambda a, b, c: torch.addmm(c.T, a, b, alpha=-0.5, beta=2),
        _shapes((M, SHORT_K), (SHORT_K, N), (N, M)),
        block_n=128,
    ),
    "beta of 0": Product(
        lambda a, b, c: torch.addmm(c, a, b, beta=0), lambda make: [make(M, 8), make(8, N), make(N).fill_(torch.nan)]
    ),
    "one rounding": Product(torch.addmm, _cancelling, block_n=128),
    "heads": Product(
        lambda q, k: torch.bmm(q.transpose(0, 1), k.permute(1, 2, 0)), _shapes((136, 3, 72), (264, 3, 72)), static=False
    ),
    "one b for all": Product(
        lambda a, b: torch.bmm(a.mT, b.expand(3, -1, -1)).relu(), _shapes((3, 72, 136), (72, 264)), cluster=1
    ),
    "gather": Product(_gather, lambda make: [make(M, SHORT_K), make(SHORT_K, N), make(3, N), make(M).long() + 1]),
    "values by rows": Product(_by_rows, _shapes((3, 136, 72), (3, 72, 264), (3, 136, 1), (136, 1))),
    "tokens in batches": Product(_tokens, _shapes((2, 132, 72), (N, 72), (N,), (2, 132, N), (2, 132, 1)), exact=False),
    "two widths": Product(_two_widths, _shapes((M, SHORT_K), (SHORT_K, N))),
    "many layouts": Product(_many_layouts, _shapes((M, SHORT_K), (SHORT_K, N), (N, M), (M, N + 1))),
    "two of 6 tiles in halves": _fused("bias, residual", (456, N, K), processors=8),
    "one of 9 tiles in halves": _fused("residual", (328, N, 72), cluster=1, processors=4),
    "a half below the last row": _fused("int8", (136, 776, K), processors=6, block_n=128),
    "halves in two batches": _fused("bmm, SiLU", (6, 200, 72, K), exact=False, processors=8),
}


def whole_numbers(device, dtype=torch.bfloat16):
    """Their sums are exact in any order."""
    return lambda *shape: torch.randint(-1, 2, shape, device=device).to(dtype)


def start():
    watch("compiling and running", SECONDS)
    torch._dynamo.reset()
    torch.manual_seed(0)
    warpweave.enable(strict=True)


def is_one_kernel_of_ours(source):
    source = re.sub(r"triton_poi_fused_addmm_0\.run\(buf0, \d+,", "", source)  # 2.16's zeros, for a beta of 0
    return "gemm_kernel import" in source and source.count(".run(") == 1 and "extern_kernels." not in source


def _limited_to(processors):
    target = "warpweave._inductor.gemm_template._num_sms"
    return mock.patch(target, lambda _: processors) if processors else contextlib.nullcontext()


def check_product(name, device):
    start()
    product = PRODUCTS[name]
    inputs = product.inputs(whole_numbers(device, product.dtype))
    options = {**only_ours(product.block_n, product.cluster), "use_static_cuda_launcher": product.static}
    with _limited_to(product.processors):
        found, (source,) = run_and_get_code(torch.compile(product.function, dynamic=False, options=options), *inputs)
    assert is_one_kernel_of_ours(source), source
    wanted = product.function(*inputs)
    for one, other in zip(*(y if isinstance(y, tuple) else (y,) for y in (found, wanted)), strict=True):
        assert one.dtype == other.dtype
        margin = 0 if product.exact else inductor_cases.tolerance(other)
        torch.testing.assert_close(one.float(), other.float(), rtol=margin, atol=margin / 10)


def check_dynamic_sizes(device):
    """One compile serves every count of tokens, which is M in one product and K in the other."""
    start()

    def products(x, weight, incoming):
        return (x @ weight.T).relu() * incoming[:, 1:2], incoming.T @ x

    compiled, make = torch.compile(products, options=only_ours()), whole_numbers(device)
    for tokens in (300, 2, 129, 393):
        inputs = [make(tokens, 72), make(264, 72), make(tokens, 136)]
        torch._dynamo.mark_dynamic(inputs[0], 0)
        torch._dynamo.mark_dynamic(inputs[2], 0)
        with torch.compiler.set_stance("default" if tokens == 300 else "fail_on_recompile"):
            torch.testing.assert_close(compiled(*inputs), products(*inputs), rtol=0, atol=0)


def check_cuda_graphs(device, ours, size=(M, N, K)):
    """A replay must see new inputs, with our template or with Inductor's under the passes."""
    start()
    case = inductor_cases.CASES["bias, residual"]
    chosen = only_ours() if ours else {"test_configs.autotune_choice_name_regex": "triton_mm", "max_autotune": True}
    make = whole_numbers(device)
    with torch._inductor.config.patch({**chosen, "test_configs.max_mm_configs": 1}):
        compiled = torch.compile(case.function, dynamic=False, mode="reduce-overhead")
        for _ in range(4):  # It warms up, records, and replays twice.
            inputs = case.inputs(make, size)
            torch.compiler.cudagraph_mark_step_begin()
            assert torch.equal(compiled(*inputs), case.function(*inputs))
    if device != "cpu":
        manager = torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False)
        assert manager is not None, "Inductor did not use a CUDA graph"
        assert any(manager.roots.values()), "Inductor recorded no CUDA graph"


class FeedForward(torch.nn.Sequential):
    """The half of a transformer block that has no attention."""

    def __init__(self, width):
        nn = torch.nn
        super().__init__(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, x):
        return x + super().forward(x)


def block_errors(device, options, shape, heads=None):
    """How far the compiled block and the eager one are from a block in fp32, forward and backward."""
    start()
    block = (inductor_cases.Block(shape[2], heads) if heads else FeedForward(shape[2])).to(device, torch.bfloat16)
    precise = copy.deepcopy(block).float()
    x, incoming = torch.randn((2, *shape), device=device, dtype=torch.bfloat16)
    wanted = inductor_cases.train(precise, precise, x.float(), incoming.float())
    forwards = (torch.compile(block, dynamic=False, fullgraph=True, options=options), block)
    return [accuracy.error(inductor_cases.train(forward, block, x, incoming), wanted) for forward in forwards]
