"""Compares generated kernels with the passes on against off, in the simulator."""

import argparse
import collections
import contextlib
import os
import sys
from typing import NamedTuple

import numpy as np
from sim_generator import Generated
from sim_harness import describe, is_pipelined, launches, wide, without_code_generation

import warpweave

_EARLY_READ = "race on the registers of an accumulator"


class Outcome(NamedTuple):
    verdict: str
    detail: str = ""


def simulate(case, **options):
    """The compiled kernel, and the arrays after its run."""
    arrays = case.arrays()
    with launches(seed=case.seed):
        return case.launch(arrays, describe, **options), arrays


def differences(got, want):
    return ", ".join(name for name in want if not np.array_equal(wide(got[name]), wide(want[name])))


def reference(case):
    """Stock's values, and the fault that the simulator finds in stock's kernel, if any."""
    try:
        return simulate(case, **case.stock_options)[1], ""
    except warpweave.SimulationError as error:
        # One warp group and no pipelining avoid stock's own faults.
        return simulate(case, warpweave=False, num_warps=4, num_stages=1)[1], str(error)


def compare(case):
    want, stock_fault = reference(case)
    got = case.arrays()
    try:
        with launches(seed=case.seed) as calls:
            compiled = case.launch(got, describe, warpweave=True)
    except Exception as error:
        # Stock's pipeliner can read an accumulator too early, and no pass of ours claims to mend that.
        if calls and not is_pipelined(calls[0].compiled) and _EARLY_READ in str(error) and _EARLY_READ in stock_fault:
            return Outcome("left to stock, which has a fault", stock_fault)
        return Outcome("FAILED", f"{type(error).__name__}: {error}")
    verdict = "pipelined" if is_pipelined(compiled) else "not pipelined"
    if verdict != "pipelined" and case.recipe.aliasing == "feeds next trip":  # left to stock's pipeliner
        with contextlib.suppress(warpweave.SimulationError):
            if not differences(got, simulate(case, warpweave=False)[1]):
                return Outcome(verdict, reasons(compiled))
    if names := differences(got, want):
        return Outcome("FAILED", f"{verdict}, and differs from stock in {names}")
    if stock_fault:
        return Outcome(f"{verdict}, and clean where stock is not", stock_fault)
    return Outcome(verdict, "" if verdict == "pipelined" else reasons(compiled))


def reasons(compiled):
    return "; ".join({d.reason for d in warpweave.report(compiled) if d.pass_name == "warp-pipeline"})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--full", action="store_true", help="run LLVM and ptxas too, which is three times slower")
    parser.add_argument("--show", action="store_true", help="print each kernel")
    args = parser.parse_args()
    os.environ.update(WARPWEAVE_FORCE="1")
    warpweave.enable(strict=True)
    tally = collections.Counter()
    for seed in range(args.first, args.first + args.count):
        case = Generated(seed)
        if args.show:
            print(case)
        with contextlib.nullcontext() if args.full else without_code_generation():
            try:
                outcome = compare(case)
            except Exception as error:
                outcome = Outcome("stock fails", f"{type(error).__name__}: {error}")
        tally[outcome.verdict] += 1
        print(f"{seed}: {outcome.verdict}", outcome.detail, flush=True)
    print(dict(tally))
    return int("FAILED" in tally)


if __name__ == "__main__":
    sys.exit(main())
