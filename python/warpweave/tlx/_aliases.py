"""Which buffers may overlap, and which may not. The pass `tlx-place-buffers` turns that into offsets."""

from __future__ import annotations

import enum
from typing import Any

from ._trace import Trace, constant, describe, operation
from ._values import Value, buffered_tensor, storage_kind


class reuse_group_type(enum.Enum):
    shared = "shared"
    distinct = "distinct"


class alias_spec(Value):
    """Shared memory that several arrays of buffers lie in."""

    storage = storage_kind.smem

    def set_buffer_overlap(self, overlap_def: Any, _generator: Any = None) -> None:
        """Says how one slot of each array lies relative to the others. Without it, all arrays start together."""
        if not isinstance(overlap_def, overlap_group):
            raise TypeError(f"set_buffer_overlap takes a tlx.reuse_group, not {describe(overlap_def)}")
        Trace(_generator).emit("overlap", self.handle, overlap_def.handle)


class tensor_memory_alias_spec(alias_spec):
    """The same, in tensor memory."""

    storage = storage_kind.tmem


class overlap_group(Value):
    """What `reuse_group` returns."""


def check_storage(trace: Trace, storage: Any) -> None:
    if storage is storage_kind.tmem:
        trace.require_blackwell("tensor memory")
    elif storage is not storage_kind.smem:
        raise ValueError(f"storage must be tlx.storage_kind.smem or tmem, not {describe(storage)}")


def _is_array(value: Any) -> bool:
    return type(value) is buffered_tensor and value.type.is_ring and not value.type.is_remote


def storage_of(reuse: Any, storage: storage_kind) -> list[Any]:
    """The operands that say where an allocation lies."""
    if reuse is None:
        return []
    if not isinstance(reuse, alias_spec) and not _is_array(reuse):
        raise TypeError(f"reuse must be what tlx.local_alloc or tlx.storage_alias_spec returned, not {describe(reuse)}")
    theirs = reuse.storage if isinstance(reuse, alias_spec) else reuse.type.storage
    if theirs is not storage:
        raise TypeError(f"a buffer in {storage.name} cannot reuse {theirs.name}")
    return [reuse.handle]


@operation
def storage_alias_spec(trace: Trace, storage: Any = storage_kind.smem, buffer_size_bytes: Any = None) -> Any:
    """A pool for `local_alloc(reuse=...)`, by default as large as its members need."""
    check_storage(trace, storage)
    size = 0 if buffer_size_bytes is None else constant("buffer_size_bytes", buffer_size_bytes, 1)
    kind = tensor_memory_alias_spec if storage is storage_kind.tmem else alias_spec
    return kind.of(*trace.emit("pool", results=[trace.builder.get_int32_ty()], bytes=size))


@operation
def reuse_group(trace: Trace, *args: Any, group_type: Any = reuse_group_type.shared, group_size: Any = 1) -> Any:
    """Arrays or groups that start together (`shared`) or follow each other (`distinct`).

    With `group_size=n`, n consecutive slots of the members count as one.
    """
    if not args:
        raise ValueError("reuse_group needs at least one member")
    for member in args:
        if not isinstance(member, overlap_group) and not _is_array(member):
            raise TypeError(
                f"a member must be what tlx.local_alloc or tlx.reuse_group returned, not {describe(member)}"
            )
    if not isinstance(group_type, reuse_group_type):
        raise TypeError(f"group_type must be a tlx.reuse_group_type, not {describe(group_type)}")
    (handle,) = trace.emit(
        "group",
        *(member.handle for member in args),
        results=[trace.builder.get_int32_ty()],
        distinct=group_type is reuse_group_type.distinct,
        size=constant("group_size", group_size, 1),
    )
    return overlap_group.of(handle)
