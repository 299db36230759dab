"""Runs our passes on a module of Triton's, and asks what a module holds."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from triton._C.libtriton import ir

from .. import _C
from .._compat import versions
from . import exchange

Decisions = list[dict[str, Any]]
# By name. A mere fact has no numbers.
Findings = dict[str, list[int]]

DOTS = frozenset({"tt.dot", "tt.dot_scaled"})
# Why a kernel in which `survey` finds `folds` stays as it is.
FOLDS = "it takes `fast` numerics: a loop has a constant trip count, and may round differently if it is unrolled"
_GLOBAL_ORDER = "ww.global_order"
# A loop's attributes, by the finding of `survey`.
_HINTS = {"flattens": "tt.flatten", "specializes": "tt.warp_specialize"}


class Outcome(NamedTuple):
    module: Any
    decisions: Decisions
    findings: Findings


def run_pipeline(module: Any, pipeline: str) -> Outcome:
    """This spoils `module`."""
    result = _C.run(exchange.to_generic(module), pipeline, versions.triton_minor())
    return Outcome(exchange.from_generic(result.text, module.context), result.decisions, result.findings)


def run_pass(module: Any, name: str, options: Mapping[str, object] | None = None) -> Outcome:
    """This spoils `module`."""
    return run_pipeline(module, _spell(name, options))


def run_passes(module: Any, steps: Mapping[str, Mapping[str, object]]) -> Outcome:
    """In order, each with its options. This spoils `module`."""
    return run_pipeline(module, ",".join(map(_spell, steps, steps.values())))


def analyze(module: Any, name: str, options: Mapping[str, object] | None = None) -> Findings:
    """The findings of a pass. `module` stays as it is."""
    return _try(module, name, options).findings


def foresee(module: Any, name: str, options: Mapping[str, object] | None = None) -> Decisions:
    """What a pass would decide. `module` stays as it is."""
    return _try(module, name, options).decisions


def _try(module: Any, name: str, options: Mapping[str, object] | None) -> _C.Result:
    return _C.run(exchange.generic_copy(module), _spell(name, options), versions.triton_minor())


def run_stock(module: Any, add_pass: Callable[..., None], *arguments: Any) -> None:
    """Runs one of Triton's own passes, in place."""
    manager = ir.pass_manager(module.context)
    add_pass(manager, *arguments)
    manager.run(module, add_pass.__name__)


def require_global_order(module: Any) -> None:
    """Marks a module whose layouts or barriers are no longer stock's, so that `membar` has to order global memory."""
    module.set_attr(_GLOBAL_ORDER, ir.builder(module.context).get_int32_attr(1))


def limit_registers(module: Any, registers: int) -> None:
    module.set_attr("ttg.maxnreg", ir.builder(module.context).get_int32_attr(registers))


def needs_global_order(module: Any) -> bool:
    return bool(module.get_int_attr(_GLOBAL_ORDER))


def decision(name: str, reason: str, applied: bool = False) -> dict[str, Any]:
    """One about the whole kernel."""
    return {"pass_name": name, "applied": applied, "reason": reason, "file": "", "line": 0}


def operations(module: Any) -> list[Any]:
    found: list[Any] = []
    module.walk(found.append)
    return found


def op_names(module: Any) -> list[str]:
    """Cheap enough to spare a kernel the trip through our MLIR, if no pass can apply."""
    return [op.get_name() for op in operations(module)]


def has_hint(module: Any, finding: str) -> bool:
    """Whether `survey` finds a loop with the hint. A module whose text does not spell it is spared the trip."""
    return _HINTS[finding] in str(module) and finding in analyze(module, "survey")


def tensor_type(value: Any) -> tuple[list[int], str]:
    """The shape and the element type. Triton's bindings give only a type's spelling."""
    *shape, element = str(value.get_type()).removeprefix("tensor<").partition(",")[0].rstrip(">").split("x")
    return ([int(extent) for extent in shape], element) if all(map(str.isdigit, shape)) else ([], "")


def with_options(options: Any, **changes: object) -> Any:
    """A copy of a backend's options, which are frozen."""
    changed = copy.copy(options)
    vars(changed).update(changes)
    return changed


def _spell(name: str, options: Mapping[str, object] | None) -> str:
    def spell(value: object) -> str:
        if isinstance(value, list):
            return ",".join(map(spell, value))
        return f'"{value}"' if isinstance(value, str) else str(value).lower()

    return f"{name}{{{' '.join(f'{option}={spell(value)}' for option, value in (options or {}).items())}}}"
