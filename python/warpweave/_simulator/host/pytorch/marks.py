"""A tensor on the simulated GPU is a CPU tensor whose storage has a mark, and a record of what is unwritten."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ...memory.extents import PLACE, WRITTEN, written_bytes

BASE = torch._C.TensorBase
_COMPRESSED = {
    **dict.fromkeys((torch.sparse_csr, torch.sparse_bsr), ("crow_indices", "col_indices")),
    **dict.fromkeys((torch.sparse_csc, torch.sparse_bsc), ("ccol_indices", "row_indices")),
}
# A larger block comes from the operating system, as zeros.
_REUSED_BYTES = 32 << 20


def storage_of(tensor: Any) -> Any:
    """None for a tensor that has no memory of its own."""
    with torch._C.DisableTorchFunction():
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ or torch._is_functional_tensor(
            tensor
        ):
            return None
        if tensor.layout not in (torch.strided, torch._mkldnn):
            return storage_of(BASE._values(tensor) if tensor.is_sparse else BASE.values(tensor))
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            return storage_of(torch._C._functorch.get_unwrapped(tensor))
        return tensor.untyped_storage() if torch._C._has_storage(tensor) else None


def is_on_gpu(tensor: Any) -> bool:
    return getattr(storage_of(tensor), PLACE, None) == "gpu"


def put(tensor: Any, place: str | None) -> Any:
    if tensor.layout in _COMPRESSED:  # A kernel may be given its indices too.
        for indices in _COMPRESSED[tensor.layout]:
            put(getattr(tensor, indices)(), place)
    if (storage := storage_of(tensor)) is not None and storage.device.type == "cpu":
        vars(storage).pop(PLACE, None)
        if place:
            setattr(storage, PLACE, place)
    return tensor


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (tuple, list)):
        return [tensor for item in value if type(item) is not int for tensor in tensors_in(item)]
    return [value] if isinstance(value, BASE) else []


def zeroed(fresh: Any) -> Any:
    """So that runs are repeatable."""
    if fresh.untyped_storage().nbytes() <= _REUSED_BYTES:
        fresh.untyped_storage().fill_(0)
    return fresh


def mark_unwritten(tensor: Any) -> None:
    storage = zeroed(tensor).untyped_storage()
    setattr(storage, WRITTEN, storage.nbytes())


def mark_written(tensor: Any) -> None:
    if not hasattr(storage := storage_of(tensor), WRITTEN):
        return
    size = tensor.element_size()
    is_whole = tensor.is_contiguous() and tensor.numel() * size == storage.nbytes()
    if is_whole or (written := written_bytes(storage)) is None:
        delattr(storage, WRITTEN)
    elif tensor.numel():
        strides = [stride * size for stride in tensor.stride()]
        np.lib.stride_tricks.as_strided(
            written[tensor.storage_offset() * size :], (*tensor.shape, size), (*strides, 1)
        )[...] = True
