"""Turns a launch's Python arguments into the values of the kernel's parameters."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..ir.module import Op
from ..ir.syntax import Type
from .descriptors import Descriptor
from .extents import extent_of, geometry, is_array
from .global_memory import GlobalMemory
from .planned import Planner

_CONSTANT = "constexpr"


def bind(
    compiled: Any, entry: Op, args: Sequence[Any], memory: GlobalMemory, written: set[int] | None, planner: Planner
) -> list[Any]:
    """`written` has the parameters through which the kernel may write; None for all."""
    block = entry.regions[0][0]
    hints = entry.attrs.get("arg_attrs") or [{}] * len(block.types)
    values: list[Any] = []
    for name, kind, arg in _leaves(compiled, block.names, args):
        if len(values) == len(block.types):
            raise TypeError(f"{compiled.name} has no parameter for {name}")
        first, known = len(values), len(memory.extents)
        parts = (
            _descriptor(name, kind, arg, block.types[len(values) :], memory) if kind.startswith("tensordesc") else [arg]
        )
        for part in parts:
            at = len(values)
            values.append(part if isinstance(part, Descriptor) else _value(name, part, block.types[at], memory))
            multiple = hints[at].get("tt.divisibility", 1)
            if isinstance(values[at], np.integer) and int(values[at]) % multiple:
                what = f"at an address ending in {int(values[at]) & 0xFFF:#x}" if is_array(part) else part
                raise ValueError(
                    f"{compiled.name} was compiled for {name} being a multiple of {multiple}; it is {what}"
                )
        for extent in memory.extents[known:]:
            extent.may_change = written is None or first in written
    if len(values) != (wanted := len(block.types) - planner.parameters):
        raise TypeError(f"{compiled.name} takes {wanted} values, but its arguments give {len(values)}")
    return [*values, *planner.arguments(compiled.name, values)]


def _leaves(compiled: Any, ir_names: list[str], args: Sequence[Any]) -> Iterator[tuple[str, str, Any]]:
    """The name, type and value of each argument that is not a constant, with tuples taken apart."""
    source = compiled.src
    if not hasattr(source, "fn"):  # compiled from IR
        yield from ((ir_names[at] if ir_names[at:] else f"argument {at}", "", arg) for at, arg in enumerate(args))
        return
    names = source.fn.arg_names
    kinds = {name: source.signature.get(name, _CONSTANT) for name in names}
    declared = [param.name for param in source.fn.params if not param.is_constexpr]
    # A launch also makes a constant of None and of the integer 1. They may be passed or left out, as may all constants.
    forms = (declared, [name for name in names if kinds[name] != _CONSTANT], names)
    given = next((form for form in forms if len(form) == len(args)), None)
    if given is None:
        raise TypeError(
            f"{compiled.name} takes {len(declared)} run-time arguments ({', '.join(declared)}), not {len(args)}"
        )

    def visit(name: str, path: tuple[int, ...], kind: Any, arg: Any) -> Iterator[tuple[str, str, Any]]:
        if isinstance(kind, tuple):
            if not isinstance(arg, (tuple, list)) or len(arg) != len(kind):
                raise TypeError(f"{name} must be a tuple of {len(kind)}, not {arg!r}")
            for at, item in enumerate(arg):
                yield from visit(f"{name}[{at}]", (*path, at), kind[at], item)
        elif kind != _CONSTANT:
            yield name, kind, arg
        else:
            _check_constant(compiled.name, name, source.constants.get(path, arg), arg)

    for name, arg in zip(given, args, strict=True):
        yield from visit(name, (names.index(name),), kinds[name], arg)


def _check_constant(kernel: str, name: str, constant: Any, arg: Any) -> None:
    constant, arg = (value.value if type(value).__name__ == _CONSTANT else value for value in (constant, arg))
    if (constant is None or isinstance(constant, int)) and (is_array(arg) or arg != constant):
        shown = "an array" if is_array(arg) else repr(arg)
        raise ValueError(f"{kernel} was compiled for {name} = {constant}, not {shown}")


def _value(name: str, arg: Any, type_: Type, memory: GlobalMemory) -> Any:
    if type_.element.startswith("!tt.ptr"):
        if is_array(arg):
            # Only sizes are compared: it is usual to pass fp8 as bytes, or bf16 as 16-bit integers.
            if (size := geometry(arg)[3]) != type_.pointee.dtype.itemsize:
                raise TypeError(
                    f"{name} must hold {type_.pointee.text}, but its elements ({arg.dtype}) have {size} bytes"
                )
            return memory.add(extent_of(name, arg))
        if arg is None or isinstance(arg, numbers.Integral):
            return np.int64(arg or 0)
        raise TypeError(f"{name} must be a NumPy array or a CPU tensor, not {type(arg).__name__}")
    dtype = type_.dtype
    kinds: Any = (numbers.Integral, np.bool_) if dtype.kind in "ib" else (numbers.Real, np.generic)
    if not isinstance(arg, kinds):
        raise TypeError(f"{name} must be a number that fits {type_.text}, not {type(arg).__name__}")
    if dtype.kind != "i":
        return np.array(arg).astype(dtype)[()]
    bits = 8 * dtype.itemsize
    if not -(1 << bits - 1) <= int(arg) < 1 << bits:
        raise ValueError(f"{name} = {arg} does not fit {type_.text}")
    return np.array(int(arg) % (1 << bits), f"u{dtype.itemsize}").view(dtype)[()]


def _descriptor(name: str, kind: str, arg: Any, types: list[Type], memory: GlobalMemory) -> list[Any]:
    """The parameters that Triton makes of a `TensorDescriptor`. A plain array stands for a descriptor of all of it."""
    block = [int(size) for size in kind[kind.index("[") + 1 : kind.index("]")].split(",")]
    if hasattr(arg, "block_shape"):
        base, shape, strides, size = arg.base, tuple(arg.shape), tuple(arg.strides), geometry(arg.base)[3]
        if list(arg.block_shape) != block:
            raise ValueError(f"{name} has blocks of {list(arg.block_shape)}, but the kernel was compiled for {block}")
    elif is_array(arg):
        base, (_, shape, byte_strides, size) = arg, geometry(arg)
        strides = tuple(stride // size for stride in byte_strides)
    else:
        raise TypeError(f"{name} must be a TensorDescriptor or an array, not {type(arg).__name__}")
    if len(shape) != len(block) or strides[-1] != 1 or any(stride * size % 16 for stride in strides[:-1]):
        raise ValueError(
            f"{name} must have {len(block)} dimensions, the last contiguous and the others' strides multiples of 16 "
            f"bytes; its shape is {shape} and its strides are {strides}"
        )
    flags = (getattr(arg, "padding", "zero") == "nan", getattr(arg, "round_f32_to_tf32", False))
    if types[0].kind == "other":
        pointer = memory.add(extent_of(name, base))
        return [Descriptor(pointer, shape, tuple(stride * size for stride in strides), *flags), *shape, *strides]
    # With no TMA, the descriptor is passed field by field. Triton 3.6 has only the first flag.
    count = sum(type_.text == "i1" for type_ in types[1 + 2 * len(shape) :][:2])
    return [base, *shape, *strides, *flags[:count], *shape, *strides]
