"""Compares generated kernels with the passes on against off: in the simulator and, if asked, on a GPU too."""

import argparse
import collections
import contextlib
import dataclasses
import functools
import multiprocessing
import os
import sys
from typing import NamedTuple

import numpy as np
import triton
from triton.tools.tensor_descriptor import TensorDescriptor

import warpweave
from support.generator.loops import Generated
from support.generator.recipes import DIRECTED, ONCE_WRONG, make_recipe, simpler
from support.harness import describe, is_pipelined, launches, machine_code_faults, wide, without_code_generation
from warpweave._compiler import schedules
from warpweave._simulator.devices import DEVICES, programs_per_processor

FAILED, NOT_COMPILED = "FAILED", "stock does not compile it"
REPEATS = 10
_MISORDERED = ("feeds next trip", "recurrence")
NAMED = ONCE_WRONG | DIRECTED


class Run(NamedTuple):
    compiled: object
    arrays: dict
    fault: str  # what the simulator reported, if anything


class Outcome(NamedTuple):
    verdict: str
    detail: str = ""


def simulate(case, seed, target, **options):
    arrays = case.arrays()
    with launches(target, chooses=True, seed=seed) as calls:
        try:
            case.launch(arrays, describe, **options)
            return Run(calls[0].compiled, arrays, "")
        except warpweave.SimulationError as error:
            return Run(calls[0].compiled, arrays, f"{type(error).__name__}: {error}")


def run_on_gpu(case, **options):
    import torch

    def move(array):
        return torch.from_numpy(array.view(np.uint8)).cuda().view(getattr(torch, array.dtype.name))

    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    arrays = case.arrays()
    tensors = {name: move(array) for name, array in arrays.items()}
    case.launch(tensors, TensorDescriptor.from_tensor, **options)
    return {name: tensors[name].view(torch.uint8).cpu().numpy().view(array.dtype) for name, array in arrays.items()}


def differences(got, want):
    return ", ".join(name for name in want if not np.array_equal(wide(got[name]), wide(want[name])))


def gpu_differences(case, run, options):
    """A race shows only now and then, so the launch is repeated."""
    try:
        names = {differences(run_on_gpu(case, **options), run.arrays) for _ in range(REPEATS)} - {""}
    except Exception as error:
        return f"the GPU fails: {type(error).__name__}: {error}"
    return "".join(f"the GPU differs from the simulator in {found}" for found in names)


def plainest(recipe, seed):
    """Stock's run with one warp group and no pipelining, which avoids stock's own faults."""
    case = Generated(dataclasses.replace(recipe, hint=""))
    return simulate(case, seed, "sm_90", warpweave=False, num_warps=4, num_stages=1)


def is_global_race(fault):
    return fault.startswith("RaceError") and "in global memory" in fault


def binary_fault(recipe, on, off):
    """What only the machine code shows."""
    if not on.kernel:
        return ""
    if faults := machine_code_faults(on):
        return faults[0]
    ours, stock = (programs_per_processor(compiled, DEVICES["sm_90"]) for compiled in (on, off))
    return f"{ours} CTAs share an SM, and {stock} of stock's" if recipe.waits and ours < stock else ""


def compare(recipe, seed=0, gpu=False, target="sm_90", schedule="default"):
    case, ours = Generated(recipe), {"warpweave": True, "warpweave_schedule": schedule}
    try:
        off = simulate(case, seed, target, warpweave=False)
    except Exception as error:
        return Outcome(NOT_COMPILED, f"{type(error).__name__}: {error}")
    try:
        on = simulate(case, seed, target, **ours)
    except Exception as error:
        return Outcome(FAILED, f"{type(error).__name__}: {error}")
    verdict = "pipelined" if is_pipelined(on.compiled) else "not pipelined"
    # Triton orders no two threads in global memory, and its pipeliner moves loads across stores that they depend on.
    # Where that breaks a kernel under stock too, no pass of ours has to cure it.
    if is_global_race(on.fault) and off.fault and verdict != "pipelined":
        return Outcome("left to stock, which races in global memory", on.fault)
    if on.fault:
        return Outcome(FAILED, f"{verdict}; {on.fault}")
    stock_fault = off.fault or ("its values are wrong" if differences(on.arrays, off.arrays) else "")
    want = off
    if stock_fault or (recipe.aliasing in _MISORDERED and verdict == "pipelined"):
        want = plainest(recipe, seed)
    if want.fault and not is_global_race(want.fault):
        return Outcome(FAILED, f"no reference; {want.fault}")
    if want.fault:
        return Outcome("races in global memory however stock compiles it", want.fault)
    if names := differences(on.arrays, want.arrays):
        return Outcome(FAILED, f"{verdict}; differs from stock in {names}")
    if target == "sm_90" and (fault := binary_fault(recipe, on.compiled, off.compiled)):
        return Outcome(FAILED, f"{verdict}; {fault}")
    if gpu and (wrong := gpu_differences(case, on, ours)):
        return Outcome(FAILED, f"{verdict}; {wrong}")
    if target == "sm_90" and off.compiled.kernel:
        stock_fault = stock_fault or "".join(machine_code_faults(off.compiled)[:1])
    if stock_fault:
        return Outcome(f"{verdict}, and right where stock is not", stock_fault)
    reasons = {d.reason for d in warpweave.report(on.compiled) if d.pass_name == "warp-pipeline" and not d.applied}
    return Outcome(verdict, "; ".join(reasons))


def shortfall(verdicts, target="sm_90"):
    """Why a run over seeds shows too little, if it does. Such a run would pass whatever the passes did."""
    compiled = [verdict for verdict in verdicts if verdict != NOT_COMPILED]
    rewritten = [verdict for verdict in verdicts if verdict.startswith("pipelined")]
    if len(compiled) < 0.8 * len(verdicts):
        return f"only {len(compiled)} of {len(verdicts)} kernels compile"
    if target == "sm_90" and len(rewritten) < 0.3 * len(verdicts):
        return f"only {len(rewritten)} of {len(verdicts)} kernels are rewritten"
    return ""


def shrink(recipe, seed, outcome, **options):
    """The simplest recipe that fails in the same way."""
    for candidate in simpler(recipe):
        found = compare(candidate, seed, **options)
        if found.verdict == FAILED and found.detail[:30] == outcome.detail[:30]:
            return shrink(candidate, seed, found, **options)
    return recipe, outcome


def _try_kernel(args, label):
    recipe, seed = (NAMED[label], 0) if label in NAMED else (make_recipe(label), label)
    with contextlib.nullcontext() if args.full or args.gpu else without_code_generation():
        outcome = compare(recipe, seed, args.gpu, args.target, args.schedule)
        if args.shrink and outcome.verdict == FAILED:
            recipe, outcome = shrink(recipe, seed, outcome, target=args.target, schedule=args.schedule)
    text = f"{label}: {outcome.verdict}" + f": {outcome.detail}" * bool(outcome.detail)
    if args.show or outcome.verdict == FAILED:
        text += f"\n  {recipe}"
    return outcome.verdict, text + f"\n{Generated(recipe).source}" * args.show


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--named", action="store_true", help="also the kernels that `recipes.py` names")
    parser.add_argument("--target", choices=DEVICES, default="sm_90")
    parser.add_argument("--schedule", default=schedules.PRODUCER, help="`default` lets the cost model choose")
    parser.add_argument("--full", action="store_true", help="run LLVM and ptxas too, and check the SASS; slower")
    parser.add_argument("--gpu", action="store_true", help="also require a Hopper GPU to give the simulator's values")
    parser.add_argument("--show", action="store_true", help="print each kernel")
    parser.add_argument("--shrink", action="store_true", help="simplify each kernel that fails")
    parser.add_argument("--jobs", type=int, default=1, help="processes to use")
    args = parser.parse_args()
    os.environ.update(WARPWEAVE_FORCE=str(int(args.schedule != schedules.DEFAULT)))
    warpweave.enable(strict=True)
    tally = collections.Counter()
    labels = [*range(args.first, args.first + args.count), *(NAMED if args.named else ())]
    with multiprocessing.get_context("fork").Pool(args.jobs) if args.jobs > 1 else contextlib.nullcontext() as pool:
        for verdict, text in (pool.imap_unordered if pool else map)(functools.partial(_try_kernel, args), labels):
            tally[verdict] += 1
            print(text, flush=True)
    print(dict(tally))
    lacking = (
        shortfall(list(tally.elements()), args.target)
        if args.count >= 10 and args.schedule != schedules.DEFAULT
        else ""
    )
    return lacking or int(FAILED in tally)


if __name__ == "__main__":
    sys.exit(main())
