"""Runs `split-byte-shuffles`, with the linear layouts that only Triton can work out for every encoding."""

from __future__ import annotations

from typing import Any

from triton._C.libtriton import gluon_ir

from .._compat import versions
from .passes import Decisions, operations, run_pass, tensor_type


def _conversions(module: Any) -> list[Any]:
    if not versions.misplaces_shuffled_bytes():
        return []
    conversions = [op for op in operations(module) if op.get_name() == "ttg.convert_layout"]
    return [op for op in conversions if _is_byte(tensor_type(op.get_result(0))[1])]


def _is_byte(element: str) -> bool:
    return element in ("i1", "i8") or element.startswith("f8")


def may_be_misplaced(module: Any) -> bool:
    return bool(_conversions(module))


def split(module: Any) -> tuple[Any, Decisions]:
    if not (conversions := _conversions(module)):
        return module, []
    builder = gluon_ir.GluonOpBuilder(module.context)

    def linear_layout(value: Any) -> Any:
        layout = builder.get_gluon_layout_from_tensor(value)._to_ir(builder)
        return builder.to_linear_layout(layout, tensor_type(value)[0])._to_ir(builder)

    for op in conversions:
        op.get_result(0).set_attr("ww.from", linear_layout(op.get_operand(0)))
        op.get_result(0).set_attr("ww.to", linear_layout(op.get_result(0)))
    return run_pass(module, "split-byte-shuffles")[:2]
