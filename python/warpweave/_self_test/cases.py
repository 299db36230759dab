"""The self-test's process: compiles kernels strictly with the passes, and runs them in the simulator.

| what we assume of Triton | how a difference shows |
|---|---|
| The names and the order of its passes; IR that our MLIR reads and it reads back; ops' attributes | A compile raises. |
| Its ops and layouts are those that the passes look for | `warp-pipeline` declines. |
| Its launcher is told of the added warps | The launch's metadata lacks them. |
| Where its lowering puts barriers and proxy fences | The simulator, which reads that lowering, finds a fault. |
| What its ops mean | The result is wrong. |
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import triton
from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from .. import enable, report
from .._compat.self_test import VERDICT_VARIABLE, write
from .._compiler import schedules
from .._simulator import simulate
from .._simulator.devices import DEVICES
from . import kernels

_WARPS = 8
# More iterations than any ring has slots, so that each slot is used again.
_DEPTH = 9 * 32

Array = np.ndarray[Any, Any]


def _chained(queries: Array, keys: Array) -> Array:
    scores = (queries @ keys.T).reshape(len(queries), -1, 32)
    weights: Array = (scores - scores.max(2, keepdims=True)).reshape(len(queries), -1)
    return weights @ keys


class Problem(NamedTuple):
    kernel: Any
    shapes: tuple[tuple[int, int], ...]
    reference: Callable[[Array, Array], Array]


_GEMM = Problem(kernels.gemm, ((128, _DEPTH), (_DEPTH, 128)), np.matmul)
_CHAIN = Problem(kernels.chain, ((128, 32), (_DEPTH, 32)), _chained)


class Case(NamedTuple):
    problem: Problem
    target: str
    schedule: str = schedules.DEFAULT
    is_rewritten: bool = False
    stages: int = 3


CASES = {
    "a GEMM with a producer on sm_90": Case(_GEMM, "sm_90", "producer", is_rewritten=True),
    "a GEMM with Triton's pipeliner on sm_90": Case(_GEMM, "sm_90", "triton"),
    "two dots with a TMA producer on sm_90": Case(_CHAIN, "sm_90", "producer", is_rewritten=True),
    "two dots with Triton's pipeliner on sm_90": Case(_CHAIN, "sm_90", "triton"),
    "two dots on sm_100": Case(_CHAIN, "sm_100"),
    "a GEMM in stages on gfx942": Case(_GEMM, "gfx942", "stages", is_rewritten=True, stages=2),
}


def failure_of(case: Case) -> str | None:
    """Raises what the compiler or the simulator raises."""
    device, problem = DEVICES[case.target], case.problem
    target = GPUTarget(device.backend, device.arch, device.lanes)
    if not any(backend.compiler.supports_target(target) for backend in backends.values()):
        return None
    signature = {"a": "*fp16", "b": "*fp16", "out": "*fp16", "K": "i32"}
    source = ASTSource(problem.kernel, signature, attrs={(at,): [["tt.divisibility", 16]] for at in range(4)})
    options = {"num_warps": _WARPS, "num_stages": case.stages, schedules.OPTION: case.schedule}
    compiled = triton.compile(source, target=target, options=options)
    decisions = [decision for decision in report(compiled) if decision.pass_name == "warp-pipeline"]
    if case.is_rewritten and not any(decision.applied for decision in decisions):
        return f"warp-pipeline declined ({'; '.join(decision.reason for decision in decisions) or 'it found no loop'})"
    if case.is_rewritten and device.backend == "cuda" and compiled.packed_metadata[0] <= _WARPS:
        return "Triton's launcher would not start the producer's warps"
    dice = np.random.default_rng(0)
    a, b = (dice.integers(-1, 2, shape).astype(np.float32) for shape in problem.shapes)
    expected = problem.reference(a, b).astype(np.float16)
    out = np.full_like(expected, np.nan)
    simulate(compiled, 1, a.astype(np.float16), b.astype(np.float16), out, _DEPTH)
    wrong = np.count_nonzero(out != expected)
    return f"{wrong:,} of {out.size:,} elements are wrong" if wrong else None


def first_failure() -> str | None:
    for name, case in CASES.items():
        print(name, flush=True)  # So that a crash is known by its case.
        try:
            found = failure_of(case)
        except (OSError, MemoryError):  # The machine's, and no verdict on Triton.
            raise
        except Exception as error:
            found = f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"
        if found:
            return f"{name}: {found}"
    return None


if __name__ == "__main__":
    enable(strict=True)
    write(Path(os.environ[VERDICT_VARIABLE]), first_failure())
