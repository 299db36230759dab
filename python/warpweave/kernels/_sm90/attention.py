"""The launches of sm_90's attention. Tensors are batch × heads × length × depth."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .._shared.choices import one_of
from .._shared.launch import Launch
from .._shared.operands import cdiv, constants, describe, tile_counter
from . import attention_backward, attention_forward

VARIANTS = ("pingpong", "pipelined")

_BLOCK = attention_forward.BLOCK.value
_ROWS = attention_backward.ROWS.value
_LOG2_E = math.log2(math.e)


class Settings(NamedTuple):
    variant: str | None = None


class Forward(NamedTuple):
    depth: int
    causal: bool
    ragged: bool
    pingpong: bool


class Backward(NamedTuple):
    depth: int
    causal: bool
    ragged: bool


def sums_shape(q: Any) -> tuple[int, ...]:
    """Of the fp32 tensor in which the backward pass adds up the queries' gradient."""
    return (q.shape[0] * q.shape[1] * cdiv(q.shape[2], _ROWS), q.shape[3], _ROWS)


def choose(settings: Settings, depth: int, causal: bool, sizes: tuple[Any, int, int] | None) -> Forward:
    pingpong = one_of("variant", settings.variant, VARIANTS) == "pingpong"
    return Forward(depth, causal, sizes is None or sizes[1] % _BLOCK != 0, pingpong)


def plan(q: Any, k: Any, v: Any, o: Any, lse: Any, scale: float, schedule: Forward, num_sms: int) -> Launch:
    (batches, heads, queries, depth), keys = q.shape, k.shape[2]
    own, shared = (attention_forward.ROWS.value, depth), (_BLOCK, depth)
    args = (
        *(describe(q, own), describe(k, shared), describe(v, shared), describe(o, own), lse, tile_counter(o)),
        *(batches, heads, heads // k.shape[1], queries, keys, scale * _LOG2_E, constants(schedule)),
    )
    grid = (min(num_sms, batches * heads * cdiv(queries, _BLOCK)),)
    return Launch(attention_forward.attention_forward, grid, args, {"num_warps": 4})


def backward(
    inputs: tuple[Any, ...],
    o: Any,
    lse: Any,
    do: Any,
    scratch: tuple[Any, Any],
    gradients: tuple[Any, ...],
    scale: float,
    causal: bool,
) -> Any:
    """`scratch` has the shapes of `lse` and of `sums_shape`."""
    (q, k, v), (delta, sums), (dq, dk, dv) = inputs, scratch, gradients
    (batches, heads, queries, depth), (_, shared_heads, keys, _) = q.shape, k.shape
    schedule = Backward(depth, causal, keys % _BLOCK != 0)
    own, shared = (_ROWS, depth), (_BLOCK, depth)
    tiles = (cdiv(queries, _ROWS), heads, batches)
    attention_backward.prepare_backward[tiles](o, do, delta, sums, o.stride()[:3], do.stride()[:3], queries, depth)
    compiled = attention_backward.attention_backward[cdiv(keys, _BLOCK), shared_heads, batches](
        *(describe(q, own), describe(k, shared), describe(v, shared), describe(do, own), lse, delta),
        *(describe(sums, own[::-1]), describe(dk, shared), describe(dv, shared)),
        *(heads, heads // shared_heads, queries, keys, scale * _LOG2_E, scale, constants(schedule)),
        num_warps=8,
    )
    attention_backward.finish_backward[tiles](sums, dq, dq.stride()[:3], queries, scale, depth)
    return compiled
