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
from sim_generator import Generated
from sim_harness import describe, is_pipelined, launches, wide, without_code_generation
from sim_recipes import DIRECTED, ONCE_WRONG, make_recipe, simpler
from sim_sass import disassemble, unset_descriptors
from triton.tools.tensor_descriptor import TensorDescriptor

import warpweave

FAILED = "FAILED"
NAMED = ONCE_WRONG | DIRECTED


class Run(NamedTuple):
    compiled: object
    arrays: dict
    fault: str  # what the simulator reported, if anything


class Outcome(NamedTuple):
    verdict: str
    detail: str = ""


def simulate(case, seed, **options):
    arrays = case.arrays()
    with launches(seed=seed) as calls:
        try:
            return Run(case.launch(arrays, describe, **options), arrays, "")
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


def gpu_differences(case, run, state):
    try:
        names = "" if run.fault else differences(run_on_gpu(case, warpweave=state), run.arrays)
    except Exception as error:
        return f"with warpweave={state} the GPU fails: {type(error).__name__}: {error}"
    return names and f"with warpweave={state} the GPU differs from the simulator in {names}"


def plainest(recipe, seed):
    """Stock's run with one warp group and no pipelining, which avoids stock's own faults."""
    return simulate(Generated(dataclasses.replace(recipe, hint="")), seed, warpweave=False, num_warps=4, num_stages=1)


def compare(recipe, seed=0, gpu=False):
    case = Generated(recipe)
    try:
        off = simulate(case, seed, warpweave=False)
    except Exception as error:
        return Outcome("stock does not compile it", f"{type(error).__name__}: {error}")
    try:
        on = simulate(case, seed, warpweave=True)
    except Exception as error:
        return Outcome(FAILED, f"{type(error).__name__}: {error}")
    verdict = "pipelined" if is_pipelined(on.compiled) else "not pipelined"
    # Stock's pipeliner moves loads across stores that they depend on. No pass of ours mends a loop that it declines.
    is_misordered = recipe.aliasing == "feeds next trip"
    if is_misordered and verdict != "pipelined" and "in global memory" in on.fault and off.fault:
        return Outcome("left to stock, which moves a load across a store", on.fault)
    if on.fault:
        return Outcome(FAILED, f"{verdict}; {on.fault}")
    stock_fault = off.fault or ("its values are wrong" if differences(on.arrays, off.arrays) else "")
    want = plainest(recipe, seed) if stock_fault or (is_misordered and verdict == "pipelined") else off
    if want.fault:
        return Outcome(FAILED, f"no reference; {want.fault}")
    if names := differences(on.arrays, want.arrays):
        return Outcome(FAILED, f"{verdict}; differs from stock in {names}")
    if (cubin := getattr(on.compiled, "kernel", None)) and (unset := unset_descriptors(disassemble(cubin))):
        return Outcome(FAILED, f"{verdict}; ptxas leaves the descriptor of the wgmma at {unset[0]:#x} unset")
    if gpu and (
        wrong := [text for text in (gpu_differences(case, on, True), gpu_differences(case, off, False)) if text]
    ):
        return Outcome(FAILED, "; ".join([verdict, *wrong]))
    if stock_fault:
        return Outcome(f"{verdict}, and right where stock is not", stock_fault)
    reasons = {d.reason for d in warpweave.report(on.compiled) if d.pass_name == "warp-pipeline" and not d.applied}
    return Outcome(verdict, "; ".join(reasons))


def shrink(recipe, seed, outcome):
    """The simplest recipe that fails in the same way."""
    for candidate in simpler(recipe):
        found = compare(candidate, seed)
        if found.verdict == FAILED and found.detail[:30] == outcome.detail[:30]:
            return shrink(candidate, seed, found)
    return recipe, outcome


def _try_kernel(args, label):
    recipe, seed = (NAMED[label], 0) if label in NAMED else (make_recipe(label), label)
    with contextlib.nullcontext() if args.full or args.gpu else without_code_generation():
        outcome = compare(recipe, seed, args.gpu)
        if args.shrink and outcome.verdict == FAILED:
            recipe, outcome = shrink(recipe, seed, outcome)
    text = f"{label}: {outcome.verdict}" + f": {outcome.detail}" * bool(outcome.detail)
    if args.show or outcome.verdict == FAILED:
        text += f"\n  {recipe}"
    return outcome.verdict, text + f"\n{Generated(recipe).source}" * args.show


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--named", action="store_true", help="also the kernels that `sim_recipes.py` names")
    parser.add_argument("--full", action="store_true", help="run LLVM and ptxas too, and check the SASS; slower")
    parser.add_argument("--gpu", action="store_true", help="also require a Hopper GPU to give the simulator's values")
    parser.add_argument("--show", action="store_true", help="print each kernel")
    parser.add_argument("--shrink", action="store_true", help="simplify each kernel that fails")
    parser.add_argument("--jobs", type=int, default=1, help="processes to use")
    args = parser.parse_args()
    os.environ.update(WARPWEAVE_FORCE="1")
    warpweave.enable(strict=True)
    tally = collections.Counter()
    labels = [*range(args.first, args.first + args.count), *(NAMED if args.named else ())]
    with multiprocessing.get_context("fork").Pool(args.jobs) if args.jobs > 1 else contextlib.nullcontext() as pool:
        for verdict, text in (pool.imap_unordered if pool else map)(functools.partial(_try_kernel, args), labels):
            tally[verdict] += 1
            print(text, flush=True)
    print(dict(tally))
    return int(FAILED in tally)


if __name__ == "__main__":
    sys.exit(main())
