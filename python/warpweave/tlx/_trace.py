"""How a TLX call becomes IR.

Triton's builder cannot make our ops, so each is a call of a declared function `tlx.<name>.<digest>`, which Triton's own
passes neither move nor remove. Its conversion to TTGIR refuses calls with tensors, so those pass through ports: a
marked `tt.print` ahead of the call, and marked inline assembly behind it. The pass `tlx-import` undoes all this.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import triton.language as tl
from triton._C.libtriton import ir

from .._compiler.nvidia.tlx import KERNEL_MARK, TARGET_NAMES, TARGETS


class Trace:
    """The place in a kernel that Triton's code generator has reached."""

    def __init__(self, generator: Any) -> None:
        self.generator, self.builder, self.semantic = generator, generator.builder, generator.semantic
        self.options = self.builder.options

    @property
    def is_blackwell(self) -> bool:
        return bool(self.options.arch == "sm100")

    def require_blackwell(self, feature: str) -> None:
        if not self.is_blackwell:
            raise NotImplementedError(
                f"{feature} needs a Blackwell GPU (sm_100), and the target is {self.options.arch}"
            )

    def emit(
        self,
        name: str,
        *operands: Any,
        tensors: Sequence[Any] = (),
        results: Sequence[Any] = (),
        tensor_results: Sequence[Any] = (),
        **attributes: int | str,
    ) -> list[Any]:
        """Adds an op whose operands are `operands`, which are handles, and then `tensors`.

        Returns a handle for each IR type in `results`, then a tensor for each block type in `tensor_results`.
        """
        builder, module = self.builder, self.generator.module
        if self.generator.is_gluon:
            raise TypeError("TLX belongs in @triton.jit functions, not in Gluon's")
        if self.options.arch not in TARGETS:
            raise NotImplementedError(
                f"warpweave compiles TLX for {TARGET_NAMES} only, and the target is {self.options.arch}"
            )
        module.set_attr(KERNEL_MARK, builder.get_int32_attr(1))
        if tensors:
            builder.create_print("tlx.operands", False, [tensor.handle for tensor in tensors], [0] * len(tensors))
        inputs = [operand.get_type() for operand in operands]
        outputs = [*results, *[builder.get_int32_ty()] * len(tensor_results)]
        signature = f"{list(map(str, inputs))}{list(map(str, outputs))}"
        symbol = f"tlx.{name}.{hashlib.sha256(signature.encode()).hexdigest()[:8]}"
        if not module.has_function(symbol):
            type_ = builder.get_function_ty(inputs, outputs)
            nowhere = ir.builder(self.generator.context)
            module.push_back(nowhere.get_or_insert_function(module, symbol, type_, "private", False))
        call = builder.call(module.get_function(symbol), list(operands))
        for key, value in attributes.items():
            make = builder.get_string_attr if isinstance(value, str) else builder.get_int32_attr
            call.set_attr(key, make(value if isinstance(value, str) else int(value)))
        handles = [call.get_result(at) for at in range(len(outputs))]
        return [*handles[: len(results)], *map(self._port, handles[len(results) :], tensor_results)]

    def _port(self, token: Any, type_: Any) -> Any:
        spread = self.builder.create_splat(tl.block_type(tl.int32, type_.shape).to_ir(self.builder), token)
        port = self.builder.create_inline_asm("tlx.result", "=r,r", [spread], [type_.to_ir(self.builder)], False, 1)
        return tl.tensor(port.get_result(0), type_)

    def scalar(self, name: str, value: Any, dtype: Any = tl.int32) -> Any:
        """The handle of an integer or a boolean, whether it is known now or at run time."""
        if isinstance(value, int):
            value = self.semantic.to_tensor(value)
        if not isinstance(value, tl.tensor) or value.type.is_block() or not value.dtype.is_int():
            raise TypeError(f"{name} must be an integer or a boolean, not {describe(value)}")
        return self.semantic.cast(value, dtype).handle

    def predicate(self, value: Any, name: str = "pred") -> Any:
        return self.scalar(name, True if value is None else value, tl.int1)

    def special_register(self, name: str, dtype: Any, *, pure: bool) -> Any:
        bits = dtype.primitive_bitwidth
        text, constraint = f"mov.u{bits} $0, %{name};", "=r" if bits == 32 else "=l"
        self.emit("require_target")
        read = self.builder.create_inline_asm(text, constraint, [], [dtype.to_ir(self.builder)], pure, 1)
        return tl.tensor(read.get_result(0), dtype)


def operation(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `function(trace, ...)` a builtin of Triton's language. Its arguments arrive free of `tl.constexpr`."""

    @functools.wraps(function)
    def builtin(*args: Any, _generator: Any = None, **kwargs: Any) -> Any:
        if _generator is None:
            raise RuntimeError(f"tlx.{function.__name__} can be called only inside a @triton.jit function")
        return function(Trace(_generator), *map(plain, args), **{name: plain(arg) for name, arg in kwargs.items()})

    _, *parameters = inspect.signature(function).parameters.values()
    generator = inspect.Parameter("_generator", inspect.Parameter.KEYWORD_ONLY, default=None)
    signature = inspect.Signature(sorted([*parameters, generator], key=lambda parameter: parameter.kind))
    vars(builtin).update(__signature__=signature, __triton_builtin__=True)
    return builtin


def plain(value: Any) -> Any:
    """Unwraps constants, and makes lists of tuples."""
    if isinstance(value, tl.constexpr):
        return plain(value.value)
    if isinstance(value, (tl.tuple, tuple, list)):
        return [plain(item) for item in value]
    return value


def describe(value: Any) -> str:
    if isinstance(value, tl.tensor):
        if value.type.is_block():
            return f"a {value.dtype} tensor of shape {plain(value.shape)}"
        return f"a run-time {value.dtype} value"
    return str(value.type) if isinstance(value, tl.core.base_value) else repr(value)


def constant(name: str, value: Any, low: int = 0, high: int = 2**31 - 1) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be a constexpr integer, not {describe(value)}")
    if not low <= value <= high:
        raise ValueError(
            f"{name} must be {f'from {low} to {high}' if value > high else f'at least {low}'}, not {value}"
        )
    return value


def constants(name: str, values: Any, low: int = 0) -> list[int]:
    if not isinstance(values, list) or not values:
        raise TypeError(f"{name} must be a list of constexpr integers, not {describe(values)}")
    return [constant(f"each entry of {name}", value, low) for value in values]


def block_shape(name: str, values: Any) -> list[int]:
    shape = constants(name, values, 1)
    if any(extent & (extent - 1) for extent in shape):
        raise ValueError(f"each entry of {name} must be a power of 2, and {shape} has one that is not")
    return shape


def choice(name: str, value: Any, *allowed: str) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {describe(value)}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int):
        raise TypeError(f"{name} must be a constexpr boolean, not {describe(value)}")
    return bool(value)


def given(**arguments: Any) -> list[str]:
    """The names of the arguments that are not at a default of nothing."""
    return [
        name
        for name, value in arguments.items()
        if isinstance(value, tl.core.base_value) or value not in (None, False, [], ())
    ]
