"""The values that TLX adds to Triton's language, and their types."""

from __future__ import annotations

import dataclasses
import enum
import math
from typing import Any

import triton.language as tl
from triton._C.libtriton import gluon_ir
from triton.experimental.gluon.language import SwizzledSharedLayout
from triton.experimental.gluon.language.nvidia.blackwell import TensorMemoryLayout

from .._compat import versions
from ._trace import Trace, describe


class storage_kind(enum.Enum):
    smem = "smem"
    tmem = "tmem"
    smemCluster = "smemCluster"


@dataclasses.dataclass(frozen=True)
class Type(tl.core.base_type):  # type: ignore[misc]
    """The type of a value that is made of the handles of `ir_types`."""

    value_class: type[Value]
    ir_types: tuple[Any, ...] = dataclasses.field(compare=False)

    def mangle(self) -> str:
        return "".join(character if character.isalnum() else "_" for character in str(self))

    def __str__(self) -> str:
        return f"a tlx.{self.value_class.__name__}"

    def _flatten_ir_types(self, builder: Any, out: list[Any]) -> None:
        out.extend(self.ir_types)

    def _unflatten_ir(self, handles: list[Any], cursor: int) -> tuple[Value, int]:
        end = cursor + len(self.ir_types)
        return self.value_class(self, *handles[cursor:end]), end


class Value(tl.core.base_value):  # type: ignore[misc]
    def __init__(self, type_: Any, *handles: Any) -> None:
        self.type, self.handles = type_, handles

    @classmethod
    def of(cls, *handles: Any) -> Any:
        return cls(Type(cls, tuple(handle.get_type() for handle in handles)), *handles)

    @property
    def handle(self) -> Any:
        return self.handles[0]

    def _flatten_ir(self, handles: list[Any]) -> None:
        handles.extend(self.handles)

    def _set_name(self, builder: Any, name: str) -> None:
        for handle in self.handles[:1]:
            handle.set_loc(builder.create_name_loc(name, handle.get_loc()))


class async_token(Value):
    """Names a copy or a group of copies. Copies complete in order, so it holds nothing."""


@dataclasses.dataclass(frozen=True)
class buffered_tensor_type(Type):
    element_ty: Any
    shape: tuple[int, ...]
    # Whether the first dimension counts slots.
    is_ring: bool = False
    # A view of another CTA's memory has that CTA's rank as its second handle.
    is_remote: bool = False
    # Of an mbarrier: whether each thread arrives, rather than each task.
    per_thread: bool = False
    # In tensor memory, the width of the buffer that this is, or is a slice of. In shared memory, 0.
    whole_width: int = 0

    def __str__(self) -> str:
        noun = "mbarrier" if self.value_class is mbarrier else "buffer"
        noun = "remote " * self.is_remote + "per-thread " * self.per_thread + noun
        text = f"an array of {self.shape[0]} {noun}s" if self.is_ring else f"one {noun}"
        if self.value_class is not mbarrier:
            text += f" of {self.element_ty}{list(self.shape[self.is_ring :])}"
        if self.whole_width > self.shape[-1]:
            text += f", sliced from {self.whole_width} columns"
        return text + " in tensor memory" * bool(self.whole_width)

    @property
    def storage(self) -> storage_kind:
        if self.whole_width:
            return storage_kind.tmem
        return storage_kind.smemCluster if self.is_remote else storage_kind.smem

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * size_in_bytes(self.element_ty)


mbarrier_type = buffered_tensor_type


class buffered_tensor(Value):
    """A buffer in shared or tensor memory, an array of them, or a view of one."""

    @property
    def dtype(self) -> Any:
        return self.type.element_ty

    @property
    def shape(self) -> Any:
        return tl.tuple([tl.constexpr(extent) for extent in self.type.shape])

    def __getitem__(self, index: Any, _generator: Any = None) -> Any:
        from ._buffers import local_view

        return local_view(self, index, _generator=_generator)


class mbarrier(buffered_tensor):
    """An mbarrier, or an array of them."""


def size_in_bytes(dtype: Any) -> int:
    return 8 if dtype.is_ptr() else (int(dtype.primitive_bitwidth) + 7) // 8


def in_tensor_memory(value: Any) -> bool:
    return isinstance(value, buffered_tensor) and value.type.storage is storage_kind.tmem


def _ir_type(trace: Trace, type_: buffered_tensor_type) -> Any:
    """Tensor memory has one layout for each shape. One in shared memory holds a place until it is inferred."""
    builder = gluon_ir.GluonOpBuilder(trace.generator.context)
    shape, element = list(type_.shape), type_.element_ty.to_ir(trace.builder)
    if type_.storage is storage_kind.tmem:
        width = type_.whole_width if versions.tensor_memory_slices_keep_their_layout() else shape[-1]
        layout = TensorMemoryLayout((shape[-2], width), col_stride=1)._to_ir(builder)
        return builder.get_tensor_mem_desc_ty(element, shape, layout, [*shape[:-1], type_.whole_width])
    order = list(reversed(range(len(shape) - type_.is_ring)))
    return builder.get_shared_mem_desc_ty(element, shape, SwizzledSharedLayout(1, 1, 1, order)._to_ir(builder), shape)


def emit_buffer(trace: Trace, name: str, type_: buffered_tensor_type, *operands: Any, **attributes: Any) -> Any:
    """Adds an op whose result has `type_`."""
    ir_type = _ir_type(trace, type_)
    (handle,) = trace.emit(name, *operands, results=[ir_type], **attributes)
    return type_.value_class(dataclasses.replace(type_, ir_types=(ir_type,), is_remote=False), handle)


def emit_view(trace: Trace, name: str, source: Any, *operands: Any, **changes: Any) -> Any:
    """A view of `source`, in the same CTA, whose type differs by `changes`."""
    view = emit_buffer(trace, name, dataclasses.replace(source.type, **changes), source.handle, *operands)
    return in_cta(view, source.handles[1]) if source.type.is_remote else view


def in_cta(view: Any, rank: Any) -> Any:
    type_ = dataclasses.replace(view.type, ir_types=(view.handle.get_type(), rank.get_type()), is_remote=True)
    return type_.value_class(type_, view.handle, rank)


def one_buffer(trace: Trace, name: str, value: Any, *, may_be_remote: bool = False, may_be_tmem: bool = False) -> Any:
    if in_tensor_memory(value) and not may_be_tmem:
        raise TypeError(f"{name} must be in shared memory, and is {describe(value)}")
    return _one(trace, name, value, buffered_tensor, may_be_remote)


def one_barrier(trace: Trace, name: str, value: Any, *, may_be_remote: bool = False) -> Any:
    return _one(trace, name, value, mbarrier, may_be_remote)


def _one(trace: Trace, name: str, value: Any, kind: type, may_be_remote: bool) -> Any:
    """Checks an argument. An array of one stands for its slot."""
    noun = "an mbarrier from tlx.alloc_barriers" if kind is mbarrier else "a buffer from tlx.local_alloc"
    if type(value) is not kind:
        raise TypeError(f"{name} must be {noun}, not {describe(value)}")
    view: Any = value
    if view.type.is_remote and not may_be_remote:
        raise TypeError(f"{name} must be in this CTA's own memory, not {describe(view)}")
    if not view.type.is_ring:
        return view
    if view.type.shape[0] > 1:
        raise TypeError(f"{name} is {describe(view)}: choose one by indexing it")
    return emit_view(trace, "view", view, trace.scalar("index", 0), shape=view.type.shape[1:], is_ring=False)


def tensor_for(trace: Trace, name: str, value: Any, buffer: Any) -> Any:
    """Checks a tensor that is to be stored in `buffer`. A scalar fills it."""
    shape = list(buffer.type.shape)
    if isinstance(value, (int, float)):
        value = trace.semantic.full(shape, value, buffer.dtype)
    elif isinstance(value, tl.tensor) and not value.type.is_block():
        value = trace.semantic.splat(value, shape)
    if not isinstance(value, tl.tensor) or value.type != tl.block_type(buffer.dtype, shape):
        raise TypeError(
            f"{name} must be a {buffer.dtype} tensor of shape {shape}, as the buffer is, not {describe(value)}"
        )
    return value
