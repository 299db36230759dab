"""What a kernel's TTGIR takes of an SM, found by running Triton's lowering only as far as its allocations."""

from __future__ import annotations

from typing import Any

from . import exchange, stages, targets
from .compilation import Metadata
from .schedules import USAGE

_TENSOR_MEMORY_COLUMNS = 512
# What every GPU gives a CTA.
_LEAST_SHARED_BYTES = 48 * 1024


def excess(stock: Any, ttgir: Any, metadata: Metadata, *args: Any) -> str | None:
    """Why a launch would be refused. `stock` is Triton's backend, and `args` are those of its stages."""
    if USAGE in metadata:
        shared, columns = metadata[USAGE].shared, 0
    else:
        ttgir = stages.run_until("add_to_llvmir", stock.make_llir, exchange.clone(ttgir), dict(metadata), *args)
        shared, columns = ttgir.get_int_attr("ttg.shared"), ttgir.get_int_attr("ttg.tensor_memory_size") or 0
    target = targets.find(stock.target.arch)
    most = target.shared_bytes_per_cta() if target else _LEAST_SHARED_BYTES
    if shared > most:
        return f"it would take {shared} bytes of shared memory, and {most} may; use fewer stages"
    if columns > _TENSOR_MEMORY_COLUMNS:
        return f"it would take {columns} columns of tensor memory, and {_TENSOR_MEMORY_COLUMNS} may"
    return None
