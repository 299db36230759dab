"""Cluster launch control: a running cluster cancels one that has not started, and does its work."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import triton.language as tl

from .._compiler.nvidia.tlx import cluster_shape
from ._barriers import alloc_barriers, barrier_arrive, barrier_expect_bytes, barrier_wait
from ._buffers import local_alloc, local_view
from ._clusters import cluster_cta_rank
from ._trace import Trace, constant, describe, flag, operation
from ._values import Type, Value

_RESPONSE_BYTES = 16


@dataclasses.dataclass(frozen=True)
class _ContextType(Type):
    arrays: tuple[Any, ...]

    def __str__(self) -> str:
        return f"a tlx.CLCPipelineContext of {self.arrays[0].shape[0]} stages"


class CLCPipelineContext(Value):
    """A ring of responses, with the mbarriers that say when each is empty and full."""


def _stage(trace: Trace, context: Any, k: Any, multi_ctas: Any) -> list[Any]:
    """The empty and full mbarriers of stage `k`, and its response."""
    if not isinstance(context, CLCPipelineContext):
        raise TypeError(f"context must come from tlx.clc_create_context, not be {describe(context)}")
    if not flag("multi_ctas", multi_ctas) and _is_cluster(trace):
        raise ValueError("a whole cluster is cancelled at once: pass multi_ctas=True, and count every CTA's consumers")
    arrays = zip(context.type.arrays, context.handles, strict=True)
    return [local_view(type_.value_class(type_, handle), k, _generator=trace.generator) for type_, handle in arrays]


def _is_cluster(trace: Trace) -> bool:
    return math.prod(cluster_shape(trace.options)) > 1


@operation
def clc_create_context(trace: Trace, num_consumers: Any, num_stages: Any = 1) -> Any:
    """Room for `num_stages` responses, each of which `num_consumers` tasks read, over the whole cluster."""
    trace.require_blackwell("cluster launch control")
    stages, consumers = constant("num_stages", num_stages, 1), constant("num_consumers", num_consumers, 1, 1024)
    arrays = [
        alloc_barriers(stages, consumers, _generator=trace.generator),
        alloc_barriers(stages, _generator=trace.generator),
        local_alloc([_RESPONSE_BYTES // 4], tl.int32, stages, _generator=trace.generator),
    ]
    ir_types, types = tuple(array.handle.get_type() for array in arrays), tuple(array.type for array in arrays)
    return CLCPipelineContext(_ContextType(CLCPipelineContext, ir_types, types), *(array.handle for array in arrays))


@operation
def clc_producer(trace: Trace, context: Any, p_producer: Any, multi_ctas: Any = False, k: Any = 0) -> None:
    """Asks for more work, once the consumers have read stage `k`. `p_producer` is 1 in the first phase, then 0, 1, ...

    One task of each CTA calls it, and never after a response that has no work.
    """
    empty, full, response = _stage(trace, context, k, multi_ctas)
    leads = None
    if _is_cluster(trace):
        leads = trace.semantic.equal(cluster_cta_rank(_generator=trace.generator), trace.semantic.to_tensor(0))
    barrier_wait(empty, p_producer, leads, _generator=trace.generator)
    barrier_expect_bytes(full, _RESPONSE_BYTES, _generator=trace.generator)
    trace.emit("try_cancel", response.handle, full.handle, trace.predicate(leads), multicast=_is_cluster(trace))


def _program_id(trace: Trace, response: Any, axis: int) -> Any:
    """The id of the CTA that has this one's place in the cancelled cluster; or -1."""
    builder, extent = trace.builder, cluster_shape(trace.options)[axis]
    (first,) = trace.emit("cancelled_id", response.handle, results=[builder.get_int32_ty()], axis=axis)
    if extent == 1:
        return tl.tensor(first, tl.int32)
    place = builder.create_urem(builder.create_get_program_id(axis), trace.scalar("", extent))
    is_none = builder.create_icmpSLT(first, trace.scalar("", 0))
    return tl.tensor(builder.create_select(is_none, first, builder.create_add(first, place)), tl.int32)


@operation
def clc_consumer(
    trace: Trace, context: Any, p_consumer: Any, multi_ctas: Any = False, k: Any = 0, return_3d: Any = False
) -> Any:
    """The `program_id(0)` to work as next, or all three; -1 if none is left. `p_consumer` is 0 in the first phase."""
    empty, full, response = _stage(trace, context, k, multi_ctas)
    barrier_wait(full, p_consumer, _generator=trace.generator)
    ids = [_program_id(trace, response, axis) for axis in range(3 if flag("return_3d", return_3d) else 1)]
    # Nobody waits for the stage after the last response.
    goes_on = trace.semantic.greater_equal(ids[0], trace.semantic.to_tensor(0))
    barrier_arrive(empty, 1, 0 if _is_cluster(trace) else None, goes_on, _generator=trace.generator)
    return tl.tuple(ids) if return_3d else ids[0]
