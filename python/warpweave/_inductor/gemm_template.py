# mypy: allow-subclassing-any, allow-untyped-decorators
"""The GEMM of `gemm_kernel` as a template of Inductor's, and the cases in which it is offered."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import sympy
import torch
from torch._inductor import config, ir
from torch._inductor.codegen.common import WorkspaceArg, WorkspaceZeroMode
from torch._inductor.runtime.hints import DeviceProperties
from torch._inductor.select_algorithm import SymbolicGridFn, TritonTemplate, TritonTemplateKernel
from torch._inductor.template_heuristics.base import TemplateConfigHeuristics
from torch._inductor.template_heuristics.registry import register_template_heuristic
from torch._inductor.virtualized import V
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._sympy.symbol import SymT, symbol_is_type

from ..kernels._shared.operands import ALIGNMENT
from . import gemm_schedule

# Under Inductor's name, so that TORCH_LOGS=inductor shows it.
_log = logging.getLogger("torch._inductor.warpweave")

# The kernel counts rows, columns and tiles in 32 bits, up to the end of the last tile.
_LARGEST = 2**31 - 1024

_SIZES = SymT.SIZE, SymT.PRECOMPUTED_SIZE

_SOURCE = """
from warpweave._inductor.gemm_kernel import gemm, schedule
{{def_kernel("C", "A", "B") if ADDMM else def_kernel("A", "B")}}
    gemm(
        {{operand("A")}},
        {{operand("B")}},
        {{"(C, %s)" % strides("C") if BETA else None}},
        (epilogue, ({{gen_argdefs()}},)),
        {{sizes()}},
        ws_ptr,
        (ALPHA, BETA),
        INDEX_DTYPE,
        schedule(
            block_m=BLOCK_M,
            block_n=BLOCK_N,
            block_k=BLOCK_K,
            subtiles=SUBTILES,
            cluster=WARPWEAVE_CLUSTER,
            a_transposed={{is_transposed("A")}},
            b_transposed={{is_transposed("B")}},
        ),
    )


@triton.jit
def epilogue(acc, idx_q, idx_m, idx_n, mask, {{gen_argdefs()}}):
    ROWS: tl.constexpr = acc.shape[0]
    COLUMNS: tl.constexpr = acc.shape[1]
    {{gen_defines() | indent(4)}}
    row_mask = idx_m < {{rows()}}
    {{store_output(("idx_q", "idx_m", "idx_n")[0 if BATCHED else 1:], "acc", "mask", val_shape=("ROWS", "COLUMNS"))}}
"""


def _is_known(condition: Any) -> bool:
    """For every size that the compiled graph accepts."""
    return bool(V.graph.sizevars.statically_known_true(condition))


def _hint(size: Any) -> int:
    sizes = V.graph.sizevars
    return int(sizes.optimization_hint(size) if hasattr(sizes, "optimization_hint") else sizes.size_hint(size))  # 2.10


def _is_aligned(elements: Any, node: Any) -> bool:
    return bool(V.graph.sizevars.statically_known_multiple_of(elements, ALIGNMENT // node.get_dtype().itemsize))


def _starts_aligned(node: Any) -> bool:
    name = node.get_name()
    buffer = V.graph.try_get_buffer(name)
    # A later `cat` may yet move another GEMM's result, by whole rows, into its own.
    movable = isinstance(buffer, ir.MultiTemplateBuffer) and not _is_aligned(buffer.get_stride()[-2], buffer)
    return name not in V.graph.unaligned_buffers and _is_aligned(node.get_layout().offset, node) and not movable


class _Kernel(TritonTemplateKernel):
    """Reads the operands' layouts each time that it writes the source: Inductor may fix them later than it chooses."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._register_extra_template_env_fns(self.operand, self.is_transposed, self.strides, self.sizes, self.rows)

    def _spell(self, values: Any) -> str:
        return ", ".join(self.kexpr(self.rename_indexing(sympy.sympify(value))) for value in values)

    def _spell_sizes(self, values: Any) -> str:
        return ", ".join(f"tl.cast({self._spell([value])}, tl.int32)" for value in values)

    def _strides(self, name: str) -> list[Any]:
        node = self.named_input_nodes[name]
        is_view = isinstance(node, ir.ReinterpretView)
        return list(node.get_stride() if is_view else self.get_stride_and_maybe_freeze_layout(node))

    def strides(self, name: str) -> str:
        return self._spell(self._strides(name))

    def sizes(self) -> str:
        *batches, m, k = self.named_input_nodes["A"].get_size()
        return f"({self._spell_sizes([math.prod(batches), m, self.output_node.get_size()[-1], k])})"

    def rows(self) -> str:
        return self._spell([self.output_node.get_size()[-2]])

    def load(self, name: str, index: Any) -> Any:
        """Inductor would load a row's value once for each column, and Triton 3.6 then transposes the whole chunk."""
        indices = {str(symbol) for symbol in index.free_symbols if not symbol_is_type(symbol, _SIZES)}
        if self._load_mask is not None or indices - {"idx_q"} != {"idx_m"}:
            return super().load(name, index)
        with mock.patch.multiple(self, template_out_shape=("ROWS", "1"), template_mask="row_mask"):
            column = super().load(name, index)
        spread = f"tl.broadcast_to({column}, [ROWS, COLUMNS])"
        return self.cse.generate(self.compute, spread, dtype=column.dtype, shape=self.template_out_shape)

    def is_transposed(self, name: str) -> bool:
        return self._descriptor(name)[0]

    def operand(self, name: str) -> str:
        _, shape, strides = self._descriptor(name)
        return f"({name}, ({self._spell_sizes(shape)}), ({self._spell(strides)}))"

    def _descriptor(self, name: str) -> tuple[bool, list[Any], list[Any]]:
        """Whether the matrix lies by columns, and its shape and strides for the TMA.

        Inductor leaves out a choice that raises NotImplementedError, and logs the reason.
        """
        node = self.named_input_nodes[name]
        if not _starts_aligned(node):
            raise NotImplementedError(f"warpweave: {name} is not known to start at a multiple of {ALIGNMENT} bytes")
        *batch, rows, columns = zip(node.get_size(), self._strides(name), strict=True)
        batch = [(size, stride) for size, stride in batch if size != 1 and stride != 0]
        for transposed, (outer, inner) in enumerate(((rows, columns), (columns, rows))):
            # The stride of a dimension of one element means nothing, but must be valid.
            steps = [ALIGNMENT if size == 1 else stride for size, stride in (*batch, outer)]
            if 1 in inner and all(_is_aligned(step, node) and _is_known(step > 0) for step in steps):
                return bool(transposed), [size for size, _ in (*batch, outer, inner)], [*steps, 1]
        raise NotImplementedError(f"warpweave: the TMA cannot read {name}, whose strides are {self._strides(name)}")


class _Template(TritonTemplate):
    kernel_type = _Kernel


@SymbolicGridFn
def _grid(*arguments: Any, cdiv: Any, min: Any) -> tuple[Any, int, int]:
    *batches, m, n, meta = arguments
    launch = (meta["BLOCK_M"], meta["BLOCK_N"]), meta["WARPWEAVE_CLUSTER"], meta["NUM_SMS"]
    return gemm_schedule.programs(math.prod(batches), m, n, *launch, cdiv, min), 1, 1


TEMPLATE = _Template(name="warpweave_gemm", grid=_grid, source=_SOURCE)


def _scales(inputs: Any, op_name: str) -> tuple[Any, Any]:
    return (inputs.get_scalar("alpha"), inputs.get_scalar("beta")) if op_name == "addmm" else (1, 0)


def _num_sms(inputs: Any) -> int:
    reserved = torch._C._get_sm_carveout_experimental() or 0
    return max(2, int(DeviceProperties.create(inputs.device()).multi_processor_count - reserved))


def _objection(inputs: Any, op_name: str) -> str | None:
    """Why the template does not suit, whatever the operands' layouts."""
    if V.graph.cpp_wrapper or V.graph.aot_mode or V.graph.fx_wrapper:
        return "it is launched only by Inductor's Python wrapper"
    if config.multi_kernel_hints or config.distributed_max_autotune_gemm:
        return "it takes no part in multi_kernel_hints or distributed_max_autotune_gemm"
    # A view may have another type than the buffer that the kernel gets.
    types = {dtype for node in inputs.nodes() for dtype in (node.get_dtype(), V.graph.get_dtype(node.get_name()))}
    if types | {inputs.out_dtype()} not in ({torch.float16}, {torch.bfloat16}):
        return "its operands and result are all fp16 or all bf16"
    alpha, beta = _scales(inputs, op_name)
    if not all(isinstance(scale, (int, float)) and abs(scale) < 2**31 for scale in (alpha, beta)) or alpha == 0:
        return "alpha and beta must be plain numbers, and alpha not 0"
    (*batches, m, k), n = inputs.nodes()[-2].get_size(), inputs.nodes()[-1].get_size()[-1]
    if not all(_is_known(size > 0) and not free_unbacked_symbols(size) for size in (*batches, m, n, k)):
        return "a size may be 0, or depends on data"
    if not all(V.graph.sizevars.guard_or_false(sympy.Lt(size, _LARGEST)) for size in (math.prod(batches) * m, n, k)):
        return "a size does not fit in 32 bits"
    return None


@register_template_heuristic(TEMPLATE.uid, None)
class _Heuristic(TemplateConfigHeuristics):
    def should_run(self, inputs: Any) -> bool:
        return bool(config.max_autotune or config.max_autotune_gemm)

    def _get_template_configs_impl(self, kernel_inputs: Any, op_name: str) -> Iterator[dict[str, Any]]:
        if objection := _objection(kernel_inputs, op_name):
            _log.info("warpweave's template is not offered for this %s: %s", op_name, objection)
            return
        alpha, beta = _scales(kernel_inputs, op_name)
        for schedule in gemm_schedule.schedules(_hint(kernel_inputs.mnk_symbolic()[0])):
            yield {
                "BLOCK_M": schedule.block_m,
                "BLOCK_N": schedule.block_n,
                "BLOCK_K": schedule.block_k,
                "SUBTILES": schedule.subtiles,
                "WARPWEAVE_CLUSTER": schedule.cluster,
                "NUM_SMS": _num_sms(kernel_inputs),
                "ADDMM": op_name == "addmm",
                "BATCHED": op_name == "bmm",
                "ALPHA": float(alpha),
                "BETA": float(beta),
                "num_warps": 4,
                "num_stages": schedule.stages,
            }

    def get_extra_kwargs(self, kernel_inputs: Any, op_name: str) -> dict[str, Any]:
        workspace = WorkspaceArg(
            count=gemm_schedule.workspace_bytes(_num_sms(kernel_inputs)),
            zero_mode=WorkspaceZeroMode.UNINITIALIZED,
            device=kernel_inputs.device(),
            outer_name=WorkspaceArg.unique_name(),
        )
        return {"workspace_arg": workspace}
