"""The names of TLX that warpweave does not implement. Each can be imported, and says why not where it is called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._compiler.nvidia.tlx import TARGET_NAMES
from ._trace import Trace, operation

_REASONS = {
    "is a Blackwell feature that warpweave does not implement": """
        async_dot_scaled stoch_round tmem_copy warp_redux""",
    f"needs an AMD GPU, and warpweave compiles TLX for {TARGET_NAMES}": """
        amd_descriptor_prefetch_tensor async_amd_descriptor_load async_amd_descriptor_store async_amd_descriptor_wait
        buffer_load buffer_load_to_local buffer_store padded_shared_layout_encoding warp_pipeline_stage""",
    "depends on a layout that the author chooses, and warpweave infers every layout": """
        DummyRegisterLayoutEncoding TMemCTAMode assert_same_layout dump_layout layout layout_encoding
        nv_mma_shared_layout_encoding require_layout shared_layout_encoding swizzled_layout
        swizzled_shared_layout_encoding tensor_memory_layout_encoding vote_ballot_sync""",
    "is a type inside Meta's compiler, which warpweave has no need of": """
        CLCPipeliner clc_response clc_response_type
        storage_alias_spec_type storage_alias_spec_type_class tensor_descriptor_ptr_type""",
}


def _refusing(name: str, reason: str) -> Callable[..., Any]:
    def refuse(trace: Trace, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"tlx.{name} {reason}")

    refuse.__name__ = refuse.__qualname__ = name
    return operation(refuse)


UNSUPPORTED = {name: _refusing(name, reason) for reason, names in _REASONS.items() for name in names.split()}
