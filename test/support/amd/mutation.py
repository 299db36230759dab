"""Weakens each fence and each wait of a staged loop in turn. The simulator must notice, or the pass placed too much."""

from unittest import mock

import warpweave
from warpweave._simulator.execution.program import load
from warpweave._simulator.lowering.steps import CounterWait
from warpweave._simulator.ops import shared

_FENCED = ("gpu.barrier", "ttg.barrier", "ttg.local_barrier")
_WAITS = {"ttg.async_wait": "num", "amdg.async_tdm_wait": "num", "amdg.async_tdm_intrinsic_wait": "count"}


def _with_steps(op, change):
    sides = {side: getattr(op, side) for side in ("before", "after")}
    return {side: [change(s) if isinstance(s, CounterWait) else s for s in steps] for side, steps in sides.items()}


def _mutants(program, waits):
    blocks = [block for block in program.entry.regions[0] if any(op.name == "rocdl.sched.barrier" for op in block.ops)]
    for ops in (block.ops for block in blocks):
        for previous, op in zip([None, *ops], ops, strict=False):
            # Triton insists on a fence after a wait for copies.
            if op.name in _FENCED and previous and "async" not in previous.name:
                yield op, _with_steps(op, lambda step: step._replace(lds=False))
            elif waits and op.name in _WAITS:
                yield op, {"attrs": {**op.attrs, _WAITS[op.name]: op.attrs[_WAITS[op.name]] + 1}}
            elif waits and op.name == "amdg.async_wait":
                yield op, _with_steps(op, lambda s: s if s.copies is None else s._replace(copies=s.copies + 1))


def mutate(run, waits=True):
    """`run(trips)` simulates one compiled kernel and returns it. Returns the mutants caught, and those missed."""
    caught, missed = [], []
    # The passes do not count on the wait that the first use of a loaded value brings, since LLVM may move that use.
    with mock.patch.object(shared._LdsLoad, "use"):
        for op, fields in _mutants(load(run(9)), waits):
            try:
                with mock.patch.multiple(op, **fields):
                    run(9)
                missed.append(f"{op.name}, op {op.line}")
            except warpweave.RaceError:
                caught.append(f"{op.name}, op {op.line}")
    return caught, missed
