"""Helpers for kernels whose tasks pass buffers round a ring."""

from __future__ import annotations

from typing import Any

import triton.language as tl

from ._trace import Trace, constant, operation


@operation
def get_bufidx_phase(trace: Trace, accum_cnt: Any, NUM_BUFFERS: Any) -> Any:
    """The slot that a ring's count `accum_cnt`, counted from 0, uses, and the parity of its lap."""
    builder, slots = trace.builder, trace.scalar("NUM_BUFFERS", constant("NUM_BUFFERS", NUM_BUFFERS, 1))
    count = trace.scalar("accum_cnt", accum_cnt)
    # Unsigned division by a constant takes fewer instructions.
    parity = builder.create_and(builder.create_udiv(count, slots), trace.scalar("", 1))
    return tl.tuple([tl.tensor(builder.create_urem(count, slots), tl.int32), tl.tensor(parity, tl.int32)])
