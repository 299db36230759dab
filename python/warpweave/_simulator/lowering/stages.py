"""Lowers a compiled kernel's TTGIR once more, to see the IR on both sides of the conversion to LLVM."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import sys
from typing import Any, NamedTuple

from triton._C.libtriton import gluon_ir, ir
from triton.compiler import make_backend

from ... import _settings
from ..._compiler import exchange, stages
from ..._compiler.backends import weave
from ..._compiler.nvidia import tlx
from ..errors import UnsupportedError
from ..ir.layouts import Distribution
from ..ir.module import Op, Parser
from ..ir.syntax import Type, parse_type

_CONVERSION = "add_to_llvmir"
# Which of these follows the conversion depends on the backend and on Triton's version.
_NEXT_PASSES = ("add_canonicalizer", "add_initialize_ws_cluster_barriers", "add_warp_specialize_to_llvm")
# Where each load has its mask among its operands. `other` follows.
_LOADS = {"tt.load": 1, "ttg.async_copy_global_to_local": 2, "amdg.buffer_load": 3, "amdg.buffer_load_to_local": 3}


class Lowered(NamedTuple):
    module: Op  # as it enters the conversion: a CFG, with shared memory allocated
    distributions: dict[Type, Distribution]
    llvm: str  # just after it, with each op located at the line of the op in `module` that it came from


class _Done(BaseException):
    """Ends the stage early. Not an `Exception`, which the bridge would take for a failed pass."""


class _Observer:
    def __init__(self) -> None:
        self.module: Op | None = None
        self.distributions: dict[Type, Distribution] = {}

    def before(self, module: Any) -> Any:
        parser = Parser(exchange.to_generic(module))
        self.module = parser.parse()
        located = exchange.from_generic(parser.without_locations(), module.context)
        self.distributions = _distributions(located)
        return located

    def after(self, module: Any) -> Any:
        if self.module:
            raise _Done(Lowered(self.module, self.distributions, exchange.to_generic(module)))
        return module


def lower(compiled: Any) -> Lowered:
    if "ttgir" not in compiled.asm:
        raise UnsupportedError(f"{compiled.name} was compiled without keeping its TTGIR (TRITON_STORE_BINARY_ONLY)")
    observer = _Observer()
    with contextlib.ExitStack() as stack:
        stack.enter_context(stages.observing(_CONVERSION, observer.before))
        for name in _NEXT_PASSES:
            stack.enter_context(stages.observing(name, observer.after))
        try:
            _make_llir(compiled)
        except _Done as done:
            lowered: Lowered = done.args[0]
            return lowered
    raise UnsupportedError("the simulator cannot follow this Triton's lowering to LLVM")


def mark_loads_without_other(compiled: Any, module: Op) -> None:
    """The source decides. Passes drop an `other` of zero, and add masks of their own."""
    loads = [op for op in module.walk() if op.name in _LOADS and _has_mask_alone(op)]
    if loads and "ttir" in compiled.asm:
        source = exchange.from_generic(compiled.asm["ttir"], _context(make_backend(compiled.metadata.target)))
        ops = Parser(exchange.to_generic(source)).parse().walk()
        places = {op.location._replace(name="") for op in ops if op.name == "tt.load" and _has_mask_alone(op)}
        loads = [op for op in loads if op.location._replace(name="") in places]
    for op in loads:
        op.lacks_other = "ttir" in compiled.asm or op.name == "tt.load"


def _has_mask_alone(load: Op) -> bool:
    at = _LOADS[load.name]
    return list(load.attrs["operandSegmentSizes"][at : at + 2]) == [1, 0]


def _context(backend: Any) -> Any:
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    return context


def _make_llir(compiled: Any) -> None:
    target = compiled.metadata.target
    backend = make_backend(target)
    context = _context(backend)
    rest = (_options(backend, compiled.metadata), *([target.arch] if target.backend == "cuda" else []))
    settings = _settings.resolve(getattr(compiled.metadata, "warpweave", None), _settings.OFF)
    module = exchange.from_generic(compiled.asm["ttgir"], context)
    if module.get_int_attr(tlx.KERNEL_MARK) is not None:
        tlx.weave(backend, backend).make_llir(exchange.clone(module), {}, *rest)
    if settings.passes and not _fell_back(compiled):
        # This returns only if the passes leave the stage alone, and so never split it.
        # `in-thread-swap` changes no value and no access, and leaves ops that only LLVM knows.
        woven = weave(backend, settings._replace(passes=settings.passes - {"in-thread-swap"}, strict=True))
        woven.make_llir(exchange.clone(module), {}, *rest)
    stages.run_stage(backend.make_llir, module, {}, *rest, before={})


def _fell_back(compiled: Any) -> bool:
    """Whether a pass failed in this stage, so that the binary comes from stock's."""
    decisions = getattr(compiled.metadata, "warpweave_report", ())
    return any(d["pass_name"] == "membar" and d["reason"].startswith("internal failure") for d in decisions)


def _options(backend: Any, metadata: Any) -> Any:
    """The options that the kernel was compiled with. JSON has turned their tuples into lists."""
    known = {field.name for field in dataclasses.fields(backend.parse_options({}))}
    given = {name: value for name, value in metadata._asdict().items() if name in known and name != "extern_libs"}
    given["num_warps"] = 4  # a specialised kernel's counts its workers too; lowering reads the module's instead
    return backend.parse_options({name: tuple(v) if isinstance(v, list) else v for name, v in given.items()})


@atexit.register
def _let_triton_unload() -> None:
    """Triton 3.9 never releases Gluon's layout classes once it has made a layout, and prints a page on leaks at exit.

    Python empties the modules that outlive its shutdown, so tying them to such a class frees what they hold.
    """
    if layouts := sys.modules.get("triton.experimental.gluon.language._layouts"):
        modules = [module for name, module in sys.modules.copy().items() if name.partition(".")[0] == "triton"]
        layouts.BlockedLayout._modules = modules


def _distributions(module: Any) -> dict[Type, Distribution]:
    """Asks Triton for the linear layout of each tensor that goes to or from memory."""
    builder = gluon_ir.GluonOpBuilder(module.context)
    tensors = {}

    def visit(op: Any) -> None:
        values = [op.get_operand(at) for at in range(op.get_num_operands())]
        values += [op.get_result(at) for at in range(op.get_num_results())]
        typed = {parse_type(str(value.get_type())): value for value in values}
        name = op.get_name()
        is_global = name.endswith(("load", "store", "inline_asm", "map_elementwise")) or "atomic" in name
        if is_global or (not name.startswith("cf.") and any(t.kind == "memdesc" for t in typed)):
            tensors.update(
                {type_: value for type_, value in typed.items() if type_.encoding and type_.kind == "tensor"}
            )

    module.walk(visit)
    distributions = {}
    for type_, value in tensors.items():
        linear = builder.to_linear_layout(builder.get_gluon_layout_from_tensor(value)._to_ir(builder), type_.shape)
        distributions[type_] = Distribution(
            type_.shape, linear.reg_bases, linear.lane_bases, linear.warp_bases, linear.block_bases
        )
    return distributions
