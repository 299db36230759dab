"""Runs `split-byte-shuffles`, with the linear layouts that only Triton can work out for every encoding."""

from __future__ import annotations

import re
from typing import Any

from triton._C.libtriton import gluon_ir

from .._compat import versions
from .compilation import run_pass

_BYTES = re.compile(r"tensor<(\d+x)+(i1|i8|f8\w+),")
# One that has scratch memory does not go by warp shuffles.
_CONVERSION = re.compile(rf"ttg\.convert_layout (?!.*allocation\.offset).*?{_BYTES.pattern}")


def may_be_misplaced(module: Any) -> bool:
    return versions.triton_minor() < 8 and bool(_CONVERSION.search(module.str_nodebug()))


def split(module: Any) -> tuple[Any, list[dict[str, Any]]]:
    if not may_be_misplaced(module):
        return module, []
    builder = gluon_ir.GluonOpBuilder(module.context)

    def linear_layout(value: Any) -> Any:
        shape = [int(extent) for extent in re.findall(r"(\d+)x", str(value.get_type()).partition(",")[0])]
        layout = builder.get_gluon_layout_from_tensor(value)._to_ir(builder)
        return builder.to_linear_layout(layout, shape)._to_ir(builder)

    def annotate(op: Any) -> None:
        if op.get_name() == "ttg.convert_layout" and _BYTES.match(str((result := op.get_result(0)).get_type())):
            result.set_attr("ww.from", linear_layout(op.get_operand(0)))
            result.set_attr("ww.to", linear_layout(result))

    module.walk(annotate)
    return run_pass(module, "split-byte-shuffles")
