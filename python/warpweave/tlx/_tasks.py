"""`with async_tasks():` and `with async_task(...):`.

A task is traced as an `scf.if` on the result of a `tlx.task` call, once for each replica. So it reads outer values
freely; the pass `tlx-form-tasks` works out what it captures.
"""

from __future__ import annotations

import ast
import dataclasses
from typing import Any

import triton.language as tl
from triton.compiler.code_generator import enter_sub_region
from triton.compiler.errors import CompilationError

from .._compiler.nvidia.tlx import TASK_WARPS
from ._trace import Trace, constant, describe, operation, plain
from ._unsupported import UNSUPPORTED


@dataclasses.dataclass(frozen=True)
class _Replica:
    """Triton's `caller_context`: it reaches the functions that a task calls, and has each traced anew."""

    index: int

    def mangle(self) -> str:
        return f"_replica{self.index}"

    def initialize_callee(self, function: Any, builder: Any) -> None:
        pass


@dataclasses.dataclass
class _Group:
    """What `async_tasks` returns."""

    token: Any
    defaults: int = 0


@dataclasses.dataclass(frozen=True)
class _Task:
    """What `async_task` returns."""

    is_default: bool
    warps: int
    registers: int
    replicas: int


@operation
def async_tasks(trace: Trace, exclusive: Any = False, no_ending_cluster_sync: Any = False) -> Any:
    """Opens a block of tasks, which run side by side on warps of their own. All have ended when the block does."""
    if trace.generator.caller_context is not None:
        raise ValueError("async_tasks cannot be opened inside a task")
    results = [trace.builder.get_int32_ty()]
    return _Group(*trace.emit("tasks", results=results, exits_early=bool(no_ending_cluster_sync)))


@operation
def async_task(
    trace: Trace,
    name: Any = None,
    /,
    *,
    num_warps: Any = None,
    registers: Any = None,
    num_regs: Any = None,
    replicate: Any = 1,
) -> Any:
    """Opens the `"default"` task, on the launch's warps, or a worker with `num_warps` warps for each replica."""
    if name not in (None, "default"):
        raise ValueError(f'the only task with a name is "default", not {describe(name)}')
    if registers is not None and num_regs is not None:
        raise ValueError("registers and num_regs are two names for one setting: give one")
    registers = num_regs if registers is None else registers
    if name and registers is not None:
        raise ValueError("the default task takes no register count: it gets what the other tasks leave")
    if name and num_warps not in (None, trace.options.num_warps):
        raise ValueError(f"the default task has the launch's num_warps, {trace.options.num_warps}, not {num_warps}")
    warps = trace.options.num_warps if name else constant("num_warps", num_warps, 1, 16)
    if warps & (warps - 1):
        raise ValueError(f"num_warps must be a power of 2, not {warps}")
    if registers is not None and constant("registers", registers, 24, 256) % 8:
        raise ValueError(f"registers must be a multiple of 8, not {registers}")
    return _Task(bool(name), warps, registers or 0, constant("replicate", replicate, 1, 14))


@operation
def async_task_replica_id(trace: Trace) -> Any:
    """Which of its task's replicas this is, as a constexpr."""
    if not isinstance(trace.generator.caller_context, _Replica):
        raise ValueError("async_task_replica_id has a meaning only inside an async_task")
    return tl.constexpr(trace.generator.caller_context.index)


def trace_with(generator: Any, node: ast.With) -> bool:
    """Traces the statement if it is one of ours, and returns whether it is."""
    call = node.items[0].context_expr
    function = plain(generator.visit(call.func)) if isinstance(call, ast.Call) else None
    if function in UNSUPPORTED.values():
        generator.visit(call)  # Raises.
    if function not in (async_tasks, async_task):
        return False
    if node.items[0].optional_vars:
        raise _error(generator, node, "async_tasks and async_task have no value for `as`")
    if node.items[1:]:  # `with a, b:` is `with b:` inside `with a:`.
        inner = ast.copy_location(ast.With(node.items[1:], node.body), node)
        node = ast.copy_location(ast.With(node.items[:1], [inner]), node)
    if returns := [child for child in ast.walk(node) if isinstance(child, ast.Return)]:
        raise _error(generator, returns[0], "a task cannot `return`: put the rest of it under an `if`")
    opened = generator.visit(call)
    (_trace_group if isinstance(opened, _Group) else _trace_task)(generator, node, opened)
    return True


def _error(generator: Any, node: ast.AST, message: str) -> Any:
    return CompilationError(generator.jit_fn.src, node, message)


def _trace_group(generator: Any, node: ast.With, group: _Group) -> None:
    if getattr(generator, "tlx_group", None):
        raise _error(generator, node, "async_tasks holds only async_task blocks, not another async_tasks")
    generator.tlx_group = group
    _trace_members(generator, node.body)
    generator.tlx_group = None
    if group.defaults != 1:
        raise _error(generator, node, f'async_tasks needs exactly one async_task("default"), and has {group.defaults}')


def _trace_members(generator: Any, statements: list[ast.stmt]) -> None:
    for statement in statements:
        if isinstance(statement, ast.If):
            condition = plain(generator.visit(statement.test))
            if isinstance(condition, tl.tensor):
                raise _error(generator, statement, "an `if` around a task needs a constexpr condition")
            _trace_members(generator, statement.body if condition else statement.orelse)
        elif not isinstance(statement, ast.Pass):
            if not isinstance(statement, ast.With):
                raise _error(generator, statement, "async_tasks holds only async_task blocks, and `if`s around them")
            generator.visit(statement)


def _trace_task(generator: Any, node: ast.With, task: _Task) -> None:
    trace, group = Trace(generator), getattr(generator, "tlx_group", None)
    if group is None or generator.caller_context is not None:
        raise _error(generator, node, "async_task must stand directly inside `with tlx.async_tasks():`")
    builder, module = trace.builder, generator.module
    group.defaults += task.is_default
    module.set_attr(TASK_WARPS, builder.get_int32_attr((module.get_int_attr(TASK_WARPS) or 0) | task.warps))
    for replica in range(task.replicas):
        settings: dict[str, Any] = {
            "is_default": task.is_default and replica == 0,
            "warps": task.warps,
            "registers": task.registers,
        }
        (runs,) = trace.emit("task", group.token, results=[builder.get_int1_ty()], **settings)
        region = builder.create_if_op([], runs, False)
        with enter_sub_region(generator):
            body = builder.create_block()
            builder.set_insertion_point_to_start(body)
            generator.caller_context = _Replica(replica)
            generator.scf_stack.append(node)
            generator.visit_compound_statement(node.body)
            generator.scf_stack.pop()
            generator.caller_context = None
            body.merge_block_before(region.get_then_block())
