"""Deletes or weakens each barrier, wait, arrive and fence of a pipelined kernel in turn, and lists what goes unnoticed.

A mutant is a change to the kernel as the simulator holds it, after lowering, so it costs no compile.
"""

import argparse
import collections
import contextlib
import dataclasses
import functools
import os
from typing import Any, NamedTuple
from unittest import mock

import warpweave
from support.generator.loops import Generated
from support.generator.recipes import make_recipe
from support.harness import describe, is_pipelined, launches, without_code_generation
from support.simulator.examples import VARIANTS, run_example
from warpweave._simulator.execution.cta import CTA
from warpweave._simulator.execution.handlers import HANDLERS, Flow, Handler
from warpweave._simulator.execution.program import load
from warpweave._simulator.lowering.steps import Barrier
from warpweave._simulator.ops import mbarriers

_BARRIERS = ("gpu.barrier", "ttg.barrier", "ttg.local_barrier")
_COUNTED_WAITS = {
    "ttng.warp_group_dot_wait": "pendings",
    "ttng.async_tma_store_wait": "pendings",
    "ttg.async_wait": "num",
}
_GROUP_BARRIER = "mov.u32 group, %tid.x; shr.u32 group, group, 7; add.u32 group, group, 12; bar.sync group, 128;"
_FOREVER = 1000
_ONE_SM = 2  # the seed at which a CTA runs as many programs as it can


def _wait_for_other_parity(partition, op, view, phase, *rest):
    mbarriers.wait(partition, op, view, phase ^ 1, *rest)


def _arrive_at_once(partition, op, view):
    mbarriers.arrive(partition, view, partition.warps, partition.program.lanes)


_HANDLERS = {
    "nothing": Handler(lambda partition, op, *_: None, Flow.FORWARD),
    "other parity": Handler(_wait_for_other_parity, Flow.EFFECT),
    "at once": Handler(_arrive_at_once, Flow.EFFECT),
}


class Mutant(NamedTuple):
    change: str
    op: Any
    target: Any  # an op or a block
    fields: dict  # what to set in it

    @contextlib.contextmanager
    def applied(self):
        with mock.patch.dict(HANDLERS, _HANDLERS), mock.patch.multiple(self.target, **self.fields):
            yield

    def __str__(self):
        return f"{self.change} at {self.op.location.brief} `{self.op.location.code}` (op {self.op.line})"


def _mutants_of(op, block, warps):
    def changed(change, **fields):
        return Mutant(change, op, op, fields)

    assembly = op.attrs.get("asm_string", "") if op.name == "llvm.inline_asm" else ""
    if op.name in _BARRIERS and "debug_barrier" not in op.location.code:
        steps = {side: [s for s in getattr(op, side) if not isinstance(s, Barrier)] for side in ("before", "after")}
        yield changed("no barrier", **steps)
        if warps > 4:
            narrow = {"name": "llvm.inline_asm", "attrs": {"asm_string": _GROUP_BARRIER}}
            yield changed("a barrier of each warp group alone", **narrow, **steps)
    elif "bar.sync" in assembly:
        yield changed("no warp group barrier", name="nothing")
    elif "bar.warp.sync" in assembly:
        yield changed("no warp sync", name="nothing")
    elif "mbarrier.arrive" in assembly:
        yield changed("no arrive", name="nothing")
        if ops := _with_last_wait_after(op, block):
            yield Mutant("an arrive ahead of its dot's wait", op, block, {"ops": ops})
    elif op.name == "ttng.async_copy_mbarrier_arrive":
        yield changed("no arrive", name="nothing")
        yield changed("an arrive ahead of its copies", name="at once")
    elif op.name == "ttng.wait_barrier":
        yield changed("no mbarrier wait", name="nothing")
        yield changed("a wait for the other parity", name="other parity")
    elif op.name in _COUNTED_WAITS:
        count = _COUNTED_WAITS[op.name]
        yield changed(f"no {op.name}", attrs={**op.attrs, count: _FOREVER})
        yield changed(f"a later {op.name}", attrs={**op.attrs, count: op.attrs[count] + 1})
    elif op.name == "ttng.fence_async_shared":
        yield changed("no proxy fence", name="nothing")


def _with_last_wait_after(arrive, block):
    """The block's ops, with the dot wait that `arrive` follows moved below it. None if it follows no such wait."""
    end, used = block.ops.index(arrive), set()
    for at in reversed(range(end)):
        op = block.ops[at]
        if op.name == "ttng.warp_group_dot_wait" and not used & set(op.results):
            return [*block.ops[:at], *block.ops[at + 1 : end + 1], op, *block.ops[end + 1 :]]
        if op.name in ("ttng.warp_group_dot_wait", "ttng.warp_group_dot", "ttg.local_load", "ttng.wait_barrier"):
            return None
        used.update(op.operands)
    return None


def mutants(program):
    blocks = [block for op in program.entry.walk() for region in op.regions for block in region]
    definitions = {result: op for op in program.entry.walk() for result in op.results}
    rings = set()
    for block in blocks:
        for op in block.ops:
            yield from ((mutant, block) for mutant in _mutants_of(op, block, program.warps))
            if op.name != "ttng.init_barrier" or op.attrs["count"] == 1:
                continue
            ring = op
            while ring.name != "ttg.local_alloc":
                ring = definitions[next(v for v, t in zip(ring.operands, ring.operand_types, strict=True) if t.shape)]
            if ring not in rings:  # all of its slots are alike
                rings.add(ring)
                yield Mutant("one arrival fewer", op, op, {"attrs": {"count": op.attrs["count"] - 1}}), block


class Result(NamedTuple):
    caught: list
    missed: list
    unreached: list  # in code that none of the runs executes


def mutate(runs):
    """Each of `runs` simulates the same compiled kernel, and returns it."""
    reached, count_steps = set(), CTA.count_steps

    def note(cta, partition, steps):
        reached.add(partition.op)  # the branch that ends a block
        count_steps(cta, partition, steps)

    with mock.patch.object(CTA, "count_steps", note):
        (compiled,) = {run() for run in runs}
    result = Result([], [], [])
    for mutant, block in mutants(load(compiled)):
        if block.ops[-1].successors and block.ops[-1] not in reached:
            result.unreached.append(mutant)
            continue
        with mutant.applied():
            (result.caught if any(map(_finds_a_fault, runs)) else result.missed).append(mutant)
    return result


def _finds_a_fault(run):
    """Only a report on the kernel counts, not one on what the simulator cannot do."""
    try:
        run()
    except (warpweave.RaceError, warpweave.DeadlockError):
        return True
    except warpweave.SimulationError as error:
        if "unwritten shared memory" not in str(error) and "more arrivals than its count" not in str(error):
            raise
        return True
    return False


def runs_of_recipe(recipe):
    """Enough trips and programs to go round any ring, and the counts at which a loop is skipped or runs once."""
    case = Generated(dataclasses.replace(recipe, trips=19, grid=(36,)))

    arrays = case.arrays()

    def run(trips, programs):
        with launches(seed=_ONE_SM):
            return case.launch(arrays, describe, trips=trips, grid=(programs,), warpweave=True)

    return [functools.partial(run, *choice) for choice in ((19, 1), (1, 36), (0, 10), (9, 3), (2, 10))]


def runs_of_example(name):
    """Long loops and short ones."""

    def run(k, length):
        return run_example(
            name, seed=_ONE_SM, sizes={"k": k, "length": length, "heads": 3 - length // 512}, warpweave=True
        )[0].compiled

    return [functools.partial(run, *sizes) for sizes in ((704, 1024), (64, 128), (128, 256))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kernels", nargs="*", default=VARIANTS, help="examples' names (default: all) or generator seeds"
    )
    args = parser.parse_args()
    os.environ.update(WARPWEAVE_FORCE="1")
    warpweave.enable(strict=True)
    tally = collections.Counter()
    for name in args.kernels:
        runs = runs_of_recipe(make_recipe(int(name))) if name.isdigit() else runs_of_example(name)
        with without_code_generation():
            if not is_pipelined(runs[0]()):
                continue
            result = mutate(runs)
        counts = {kind: len(found) for kind, found in result._asdict().items()}
        tally.update(counts, kernels=1)
        print(f"{name}: {counts}", *result.missed, sep="\n  missed: ", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main()
