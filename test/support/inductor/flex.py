"""FlexAttention under the passes. The same functions run on the stand-in for a GPU and on a real one."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from bench.harness import accuracy
from bench.inductor import cases as inductor_cases
from torch.nn.attention.flex_attention import flex_attention, noop_mask

from support.inductor.products import start


class Variant(NamedTuple):
    visible: Callable = inductor_cases.causal
    change: Callable | None = None  # of each score
    length: int = 512
    depth: int = 128
    # At a ragged length PyTorch's backward template relies on zeros from a masked load of `lse` with no `other`.
    zero_fill: bool = False


def _documents(batch, head, query, key):
    return (query >= key) & (query // 270 == key // 270)


def _window(batch, head, query, key):
    return (query >= key) & (query - key < 200)


def _cap(score, *_):
    return torch.tanh(score / 2) * 2


def _slope(score, batch, head, query, key):
    return score - (query - key).abs() / 64


VARIANTS = {
    "causal": Variant(),
    "ragged documents": Variant(_documents, length=344, zero_fill=True),
    "window, capped": Variant(_window, _cap, length=384),
    "unmasked, sloped": Variant(noop_mask, _slope, length=384, depth=64),
}


def _reference(variant, q, k, v):
    at = torch.arange(variant.length, device=q.device)
    place = (at.new_zeros(()), at.new_zeros(()), at[:, None], at[None, :])
    scores = q @ k.mT / variant.depth**0.5
    scores = variant.change(scores, *place) if variant.change else scores
    return scores.masked_fill(~variant.visible(*place), -torch.inf).softmax(-1) @ v


def error(name, device):
    """How far the result and the gradients are from those in fp32."""
    start()
    variant = VARIANTS[name]
    tensors = torch.randn(4, 1, 1, variant.length, variant.depth, device=device, dtype=torch.bfloat16)
    mask = inductor_cases.block_mask(variant.visible, tensors[0])
    compiled = torch.compile(flex_attention, dynamic=False, options={"max_autotune": False})
    found = inductor_cases.attend(functools.partial(compiled, score_mod=variant.change, block_mask=mask), *tensors)
    return accuracy.error(found, inductor_cases.attend(functools.partial(_reference, variant), *tensors.float()))
