"""The launches of layer norm. Tensors are rows × columns; the inputs' rows may be padded at the end."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._shared.launch import Launch
from .._shared.operands import cdiv, constants, next_power_of_2
from .layer_norm_kernels import layer_norm_backward, layer_norm_forward

_LARGEST_CLUSTER = 8
_PREFERRED_WIDTH = 8192
_BACKWARD_WIDTH = 4096
_LONGEST_WIDTH = 16384
_SHARED_BYTES = 224 * 1024

LONGEST_ROW = _LARGEST_CLUSTER * _LONGEST_WIDTH


class Schedule(NamedTuple):
    block: int
    cluster: int
    ragged: bool
    slots: int


def _divide(columns: int, preferred: int) -> tuple[int, int]:
    """The CTAs that share a row, and the columns of each."""
    cluster = min(_LARGEST_CLUSTER, next_power_of_2(cdiv(columns, preferred)))
    return cluster, cdiv(columns, 16 * cluster) * 16


def _schedule(columns: int, cluster: int, width: int, slots: int, per_thread: int) -> tuple[Any, dict[str, Any]]:
    """The kernel's constants, and the launch's options."""
    block = max(next_power_of_2(width), 32)
    options = {"num_warps": min(max(block // (32 * per_thread), 1), 16), "ctas_per_cga": (cluster, 1, 1)}
    return constants(Schedule(block, cluster, block * cluster != columns, slots)), options


def plan(x: Any, weight: Any, bias: Any, y: Any, mean: Any, rstd: Any, eps: float, num_sms: int) -> Launch:
    rows, columns = y.shape
    cluster, width = _divide(columns, _PREFERRED_WIDTH)
    # A run of rows pays for loading the weights, and for starting a cluster.
    run = max(1, min(2 if cluster <= 2 else 4, rows * cluster // (4 * num_sms)))
    slots, clusters, extra = 2, cdiv(rows, run), None
    if width > _PREFERRED_WIDTH:
        # A CTA has its SM to itself, and nothing hides its start, so each SM gets about four. The first take half of
        # an SM's rows, and so end in time even if they start late; ever shorter ones even out the end.
        slots, run, clusters = 3, 1, min(rows, 4 * max(num_sms // cluster, 1))
        extra = rows - clusters
    schedule, options = _schedule(columns, cluster, width, slots, per_thread=32)
    args = (x, weight, bias, y, mean, rstd, x.stride()[0], rows, columns, width, run, extra, eps, schedule)
    return Launch(layer_norm_forward, (clusters * cluster,), args, options)


def sums_shape(x: Any, num_sms: int) -> tuple[int, ...]:
    """Of the fp32 tensor that gets each cluster's share of the weight's and the bias's gradients."""
    rows, columns = x.shape
    cluster, width = _divide(columns, _BACKWARD_WIDTH)
    # Two rounds of clusters, of which the second evens out the end. A short run would not pay for its sums.
    resident = max(1, num_sms * min(8, _LONGEST_WIDTH // next_power_of_2(width)) // cluster)
    return min(2 * resident, max(cdiv(rows, 16), min(rows, max(1, 2 * num_sms // cluster)))), 2, columns


def backward(x: Any, dy: Any, weight: Any, mean: Any, rstd: Any, dx: Any, sums: Any) -> Any:
    (rows, columns), clusters = dx.shape, sums.shape[0]
    cluster, width = _divide(columns, _BACKWARD_WIDTH)
    per_thread = 32 if width > _BACKWARD_WIDTH // 2 else 16
    room = _SHARED_BYTES // next_power_of_2(width) - (0 if weight is None else weight.element_size())
    schedule, options = _schedule(columns, cluster, width, min(3, room // (2 * x.element_size())), per_thread)
    return layer_norm_backward[(clusters * cluster,)](
        *(x, dy, weight, mean, rstd, dx, sums, x.stride()[0], dy.stride()[0], rows),
        *(columns, width, 1, rows - clusters, schedule),
        **options,
    )
