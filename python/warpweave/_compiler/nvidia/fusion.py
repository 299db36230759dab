"""Finds out from the machine code whether `ptxas` fuses a product with the sums of a later loop."""

from __future__ import annotations

import collections
from typing import Any

from .. import exchange
from ..compilation import Metadata, add_decisions
from ..passes import run_pass
from . import sass
from .cubin import Cubin
from .lookahead import Binary, Lookahead

_ARITHMETIC = "FADD", "FMUL", "FFMA"


def with_rounded_addends(stock: Any, ttgir: Any, metadata: Metadata, options: Any) -> Any:
    """`ttgir` after `round-addends`, or None if that changes stock's sums and products. It takes sm_90."""
    rounded, decisions, _ = run_pass(exchange.clone(ttgir), "round-addends")
    if not decisions:
        return ttgir
    ahead = Lookahead.of_stock(stock)
    ours, stocks = (_arithmetic_of(ahead.build(module, metadata, options)) for module in (rounded, ttgir))
    if ours != stocks:
        return None
    add_decisions(metadata, decisions)
    return rounded


def _arithmetic_of(binary: Binary) -> collections.Counter[str]:
    blocks = sass.blocks_of(Cubin(binary.cubin, binary.metadata["name"])).values()
    return collections.Counter(op.name for block in blocks for op in block.instructions if op.name in _ARITHMETIC)
