"""The kernels that the cost model learns from and is judged on: the other suites', Inductor's and the examples."""

import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from examples.kernels import tensors
from torch.nn.attention.flex_attention import flex_attention

from ..corpus.cases import CASES as CORPUS
from ..harness.packages.case import Case, Package, Pick, normal
from ..hopper.cases import SUITES
from ..inductor import cases as inductor
from ..serving import sglang_calls, vllm_calls
from ..serving.cases import CASES as SERVING
from ..serving.problems import Attention

_TORCH, _EXAMPLES = Package("torch", "torch"), Package("examples", "")
_EXAMPLES_IN_A_CASE = 4


def _through_triton(call: Callable[[], Any]) -> None:
    """Launches each of Inductor's templates as a kernel of Triton's, where the harness sees it."""
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    stock = CachingAutotuner.run

    def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        result = stock(tuner, *args, **kwargs)
        if tuner.inductor_meta["grid_type"] == "FixedGrid":
            # One from Inductor's cache has lost its function.
            kernel, config = tuner.fn if tuner.fn.fn else tuner._reload_kernel().fn, tuner.launchers[0].config
            kernel[args[-3:]](*args[:-3], **config.kwargs, num_warps=config.num_warps, num_stages=config.num_stages)
        return result

    with torch._inductor.config.patch(compile_threads=1), mock.patch.object(CachingAutotuner, "run", run):
        call()


def _flex(mask: str, depth: int, with_backward: bool, pick: Pick) -> None:
    inputs = normal(3 + with_backward, *pick((1, 1, 512), (2, 32, 4096)), depth)
    forward = torch.compile(flex_attention, dynamic=False)
    blocks = inductor.block_mask(inductor.MASKS[mask], inputs[0]) if inductor.MASKS[mask] else None
    _through_triton(lambda: inductor.attend(functools.partial(forward, block_mask=blocks), *inputs))


def _examples(cases: list[Any], pick: Pick) -> None:
    for case in cases:
        inputs = tensors.allocate(case.problem)
        for config in case.configs[:2]:
            case.problem.launch(inputs, config)()


_SWEEP = [case for case in SUITES["sweep"] if case.problem.flops]
_SHORT = {
    "short-prompts-d128": Attention(64, 128, 0, 32, 8),
    "short-prompts-d64": Attention(32, 256, 0, 64, 8, 64, 64),
    "short-prompts-d256": Attention(128, 48, 0, 16, 2, 256, 256),
    "drafts-d128": Attention(64, 8, 1024, 32, 8),
}

CASES = {
    **SERVING,
    **{name: Case(sglang_calls.SGLANG, functools.partial(sglang_calls.extend, size)) for name, size in _SHORT.items()},
    "decode-short": Case(sglang_calls.SGLANG, functools.partial(sglang_calls.decode, Attention(64, 1, 512, 32, 8))),
    "unified-short": Case(
        vllm_calls.VLLM, functools.partial(vllm_calls.unified_attention, Attention(32, 128, 0, 32, 8))
    ),
    # Stream-K's programs wait for each other, and so cannot run on a part of their grid.
    **{name: case for name, case in CORPUS.items() if name not in ("gems_stream_k", "gems_rows")},
    **{
        f"flex-{mask}-d{depth}": Case(_TORCH, functools.partial(_flex, mask, depth, mask == "causal"))
        for mask in inductor.MASKS
        for depth in (64, 128)
    },
    **{
        f"examples-{at // _EXAMPLES_IN_A_CASE}": Case(
            _EXAMPLES, functools.partial(_examples, _SWEEP[at : at + _EXAMPLES_IN_A_CASE])
        )
        for at in range(0, len(_SWEEP), _EXAMPLES_IN_A_CASE)
    },
}
