"""The shapes that each function takes, on every architecture."""

from __future__ import annotations

from typing import Any

from .operands import cdiv

DEPTHS = (64, 128)

_MOST_PROGRAMS = 65535  # along a grid's second and third axes
_LSE_ROWS = 128


def check_attention(q: tuple[int, ...], k: tuple[int, ...], v: tuple[int, ...]) -> None:
    if len(q) != 4 or len(k) != 4 or k != v or k[0] != q[0] or k[3] != q[3]:
        fault = "q of shape (batch, heads, length, depth), and k and v of one shape with that batch and depth"
    elif q[3] not in DEPTHS:
        fault = f"a depth of {' or '.join(map(str, DEPTHS))}"
    elif k[1] == 0 or k[2] == 0:
        fault = "at least one key"
    elif q[1] % k[1]:
        fault = "heads of q that are a multiple of those of k and v"
    elif q[0] > _MOST_PROGRAMS or q[1] > _MOST_PROGRAMS:
        fault = f"a batch and heads of at most {_MOST_PROGRAMS} each"
    else:
        return
    raise ValueError(f"attention takes {fault}; the shapes are {tuple(q)}, {tuple(k)}, {tuple(v)}")


def lse_shape(q: Any) -> tuple[int, ...]:
    """Of the fp32 tensor in which attention keeps each row's log-sum-exp for the backward pass."""
    return (*q.shape[:2], cdiv(q.shape[2], _LSE_ROWS) * _LSE_ROWS)
