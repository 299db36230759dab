"""The NVIDIA backend's stages for a kernel that uses TLX. They run whether or not the passes are on."""

from __future__ import annotations

import copy
import functools
import linecache
import math
from collections.abc import Callable
from typing import Any

from triton._C.libtriton import ir, passes
from triton.backends import backends
from triton.compiler.errors import CompilationError

from ... import _C
from ..._compat import versions
from .. import exchange, stages
from ..compilation import REPORT, Metadata, add_decisions
from ..passes import operations, run_pipeline
from ..search import Rejection, search
from . import ptxas
from .lookahead import Lookahead, Workarounds

# Attributes of the module: that it uses TLX, and the union of its tasks' warp counts, which are powers of 2.
KERNEL_MARK = "tlx.kernel"
TASK_WARPS = "tlx.task_warps"
# That its author has put its copies and dots in order, so that Triton's pipeliner stays out.
SCHEDULED_MARK = "tlx.scheduled"
CLUSTER_OPTION = "ctas_per_cga"
# The targets for which the ops have a lowering, by `options.arch`.
TARGETS = ("sm90", "sm100")
TARGET_NAMES = "sm_90 and sm_100"

# More would need a launch attribute that Triton's launcher sets only for `num_ctas`.
_LARGEST_CLUSTER = 8
# Spills of a few words are of values that live across a loop, not in it.
_TOLERATED_SPILL_BYTES = 128
_CONVERSION = "add_convert_to_ttgpuir"
# These would lay out descriptors, specialise warps or move accesses, all of which the author has decided.
_ALWAYS_SKIPPED = (
    _CONVERSION,
    "add_optimize_descriptor_encoding",
    "add_hopper_warpspec",
    "add_warp_specialize",
    "add_optimize_partition_warps",
    "add_interleave_tmem",
    "add_reorder_instructions",
)
_PIPELINER = ("add_fuse_nested_loops", "add_assign_latencies", "add_schedule_loops", "add_pipeline")


def parse_cluster_shape(value: Any) -> tuple[int, ...]:
    shape = tuple(value) if isinstance(value, (tuple, list)) else ()
    if len(shape) != 3 or not all(type(extent) is int and extent > 0 for extent in shape):
        raise ValueError(f"{CLUSTER_OPTION} takes three positive integers, such as (2, 1, 1), not {value!r}")
    if math.prod(shape) > _LARGEST_CLUSTER:
        raise ValueError(f"a cluster has at most {_LARGEST_CLUSTER} CTAs, and {CLUSTER_OPTION}={value!r} asks for more")
    return shape


def cluster_shape(options: Any) -> tuple[int, ...]:
    return tuple(getattr(options, CLUSTER_OPTION, None) or (1, 1, 1))


def check_cluster_grid(grid: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if any(programs % ctas for programs, ctas in zip(grid, shape, strict=True)):
        raise ValueError(f"the grid {grid} does not divide into clusters of {CLUSTER_OPTION}={shape}")


def accept_cluster_option() -> None:
    """Only options that were given `ctas_per_cga` have it, so the keys of other kernels do not change."""
    for backend in backends.values():
        backend.compiler.parse_options = _with_cluster_option(backend.compiler.parse_options)


def _with_cluster_option(stock: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stock)
    def parse_options(self: Any, opts: dict[str, Any]) -> Any:
        options = stock(self, opts)
        if CLUSTER_OPTION not in opts:
            return options
        shape = parse_cluster_shape((1, 1, 1) if opts[CLUSTER_OPTION] is None else opts[CLUSTER_OPTION])
        if math.prod(shape) > 1 and options.arch not in TARGETS:
            raise ValueError(f"warpweave forms clusters on {TARGET_NAMES} only, and the target is {options.arch}")
        vars(options)[CLUSTER_OPTION] = shape
        return options

    return parse_options


def weave(stock: Any, others: Any) -> Any:
    """A copy of the backend `others`, whose stages are built on those of `stock` where a kernel uses TLX."""
    if stock.target.backend != "cuda":
        return others
    compilation, woven = _Compilation(stock, others), copy.copy(others)
    for stage in ("make_ttgir", "make_llir", "make_ptx", "make_cubin"):
        setattr(woven, stage, getattr(compilation, stage))
    return woven


class _Compilation:
    def __init__(self, stock: Any, others: Any) -> None:
        self._stock, self._others = stock, others
        self._ahead = Lookahead(stock, self._lower)

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        if module.get_int_attr(KERNEL_MARK) is None and cluster_shape(options) == (1, 1, 1):
            return self._others.make_ttgir(module, metadata, options, capability)
        if options.num_ctas != 1:
            raise _error(f"a TLX kernel has num_ctas=1, not {options.num_ctas}; {CLUSTER_OPTION} forms its clusters")
        if getattr(options, "clc", False):
            raise _error("Triton's option clc cannot rewrite a TLX kernel; see tlx.clc_create_context")
        if mode := options.instrumentation_mode:
            raise _error(f"Triton cannot instrument a TLX kernel ({mode}); try warpweave.simulate")

        def build(narrow: bool) -> Any:
            return _make_ttgir(self._stock, exchange.clone(module), metadata, options, capability, narrow)

        def inspect(narrow: bool, ttgir: Any) -> Rejection[bool] | None:
            # Narrowing costs a pipelined attention loop 2%, which only heavy spills repay.
            if narrow or not ttgir.get_int_attr("tlx.narrowable"):
                return None
            spilled = self._ahead.build(ttgir, metadata, options).log.spilled_bytes
            return Rejection(f"{spilled} bytes would spill") if spilled > _TOLERATED_SPILL_BYTES else None

        return search([False, True], build, inspect)[-1].result

    def _lower(self, module: Any, metadata: Metadata, options: Any, workarounds: Workarounds) -> Any:
        if self._ahead.assembler.version < ptxas.KEEPS_DESCRIPTORS_APART:
            workarounds = workarounds._replace(separate_descriptors=True)
        return _make_llir(self._stock, module, metadata, options, self._stock.target.arch, workarounds)

    def make_llir(self, module: Any, metadata: Metadata, options: Any, capability: int) -> Any:
        if module.get_int_attr(KERNEL_MARK) is None:
            return self._others.make_llir(module, metadata, options, capability)
        self._others = self._ahead  # for the later stages
        return self._ahead.accept(self._ahead.check(module, metadata, options), metadata)

    def make_ptx(self, llir: str, *args: Any) -> Any:
        return self._others.make_ptx(llir, *args)

    def make_cubin(self, ptx: str, *args: Any) -> Any:
        return self._others.make_cubin(ptx, *args)


def _make_ttgir(backend: Any, module: Any, metadata: Metadata, options: Any, capability: int, narrow: bool) -> Any:
    metadata[REPORT] = []
    skipped = [*_ALWAYS_SKIPPED, *["add_hoist_mbarrier_lifecycle"] * versions.hoists_mbarriers()]

    def lower(module: Any) -> Any:
        cluster = ",".join(map(str, cluster_shape(options)))
        module = _run(
            _convert(module, options.num_warps, capability),
            f"tlx-import,tlx-narrow-carried{{apply={narrow:d}}},tlx-infer-layouts,"
            f"tlx-synchronize{{cluster={cluster}}},tlx-place-buffers,tlx-lower,tlx-form-tasks",
            metadata,
        )
        if module.get_int_attr(SCHEDULED_MARK):
            skipped.extend(_PIPELINER)
        return module

    def settle(module: Any) -> Any:
        return _run(module, "tlx-settle-layouts", metadata) if module.get_int_attr("tlx.unsettled") else module

    before = {_CONVERSION: lower, "add_tma_lowering": settle}
    return stages.run_stage(backend.make_ttgir, module, metadata, options, capability, before=before, skip=skipped)


def _convert(module: Any, warps: int, capability: int) -> Any:
    """Gives tensors their first layouts.

    Triton does so for one warp count. For each other count that a task has, a copy of the module is converted and
    attached as text, from which `tlx-import` takes those tasks.
    """

    def converted(module: Any, warps: int) -> Any:
        manager = ir.pass_manager(module.context)
        passes.ttir.add_convert_to_ttgpuir(manager, f"cuda:{capability}", warps, 32, 1)
        manager.run(module, "tlx_convert")
        return module

    counts = (module.get_int_attr(TASK_WARPS) or 0) & ~warps
    copies = {
        count: exchange.to_generic(converted(exchange.clone(module), count))
        for count in (1 << bit for bit in range(counts.bit_length()))
        if counts & count
    }
    converted(module, warps)
    for count, text in copies.items():
        module.set_attr(f"tlx.converted_for_{count}", ir.builder(module.context).get_string_attr(text))
    return module


def _make_llir(
    backend: Any, module: Any, metadata: Metadata, options: Any, capability: int, workarounds: Workarounds
) -> Any:
    stock_membar = versions.membar_pass()
    membar = f"membar{{lower=true separate-descriptors={workarounds.separate_descriptors:d}}}"
    membar += ",separate-descriptors{each=1}" * (workarounds.separate_descriptors and workarounds.each)
    membar += f",await-register-operands{{each={workarounds.each:d}}}" * workarounds.await_operands

    def lower(module: Any) -> Any:
        module = _run(module, f"tlx-unpack,{membar},tlx-emit-ptx", metadata)
        # Triton's own analysis cannot stand in: it sees nothing of what the inline PTX touches.
        for decision in metadata[REPORT]:
            if decision["pass_name"] == "membar" and not decision["applied"]:
                reason = f"the barriers of this TLX kernel cannot be placed: {decision['reason']}"
                raise _error_at(decision["file"], decision["line"], reason)
        return module

    def branch(module: Any) -> Any:
        return _run(module, "tlx-branch-on-buffers", metadata) if _selects_buffers(module) else module

    before = {"add_allocate_shared_memory_nv": branch, stock_membar or "add_to_llvmir": lower}
    skipped = [stock_membar] if stock_membar else []
    return stages.run_stage(backend.make_llir, module, metadata, options, capability, before=before, skip=skipped)


def _selects_buffers(module: Any) -> bool:
    selected = (op.get_result(0) for op in operations(module) if op.get_name() == "arith.select")
    return any(str(value.get_type()).startswith("!ttg.memdesc") for value in selected)


def _run(module: Any, pipeline: str, metadata: Metadata) -> Any:
    try:
        module, decisions, _ = run_pipeline(module, pipeline)
    except _C.KernelError as error:
        if not error.first[0]:
            raise
        raise _error_at(*error.first) from None
    add_decisions(metadata, decisions)
    return module


def _error(message: str) -> Any:
    return CompilationError(message, None)


def _error_at(file: str, line: int, message: str) -> Any:
    return _error(f"{file}:{line}: {message}\n    {linecache.getline(file, line).strip()}".rstrip())
