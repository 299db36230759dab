"""Measure the simulator on one core: a 512³ GEMM with one and ten times the trip count, and grids of two sizes."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
import tracemalloc
from pathlib import Path
from typing import Any, NamedTuple

if not __package__:  # run as a script
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

# Read when NumPy loads its BLAS. Small problems are rewritten only if forced.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", WARPWEAVE_FORCE="1")

import numpy as np
from examples.kernels import Config, DescriptorGemm, Gemm, Problem, compile_launch

import warpweave
from bench import simulator_grids
from bench.tables import align
from warpweave._simulator.driver import HostTensor

SIZE = 512
LONGER = 10
SECONDS_LIMIT = 5.0
# What "linear" and "flat" allow for the longer run.
TIME_RATIO_LIMIT = 1.2 * LONGER
MEMORY_RATIO_LIMIT = 1.2

CASES = {
    "pointers": (Gemm, Config(128, 128, 64, warps=8)),
    "pointers, small tiles": (Gemm, Config(64, 64, 32)),
    "descriptors": (DescriptorGemm, Config(128, 128, 64, warps=8)),
}


class Figures(NamedTuple):
    first: float  # seconds, with the reading of the kernel that the first call does
    again: float
    longer: float
    peak: int  # bytes allocated during a run
    longer_peak: int


class _Run:
    def __init__(self, problem: Problem, config: Config, passes: bool) -> None:
        dice = np.random.default_rng(0)
        self._arrays = {
            name: dice.integers(-1, 2, spec.shape).astype(np.float16, order="F" if spec.column_major else "C")
            for name, spec in problem.specs().items()
        }
        self._launch = problem.launch({name: HostTensor(array) for name, array in self._arrays.items()}, config)
        self.compiled: Any = compile_launch(self._launch, warpweave=passes)

    def seconds(self) -> float:
        began = time.process_time()
        warpweave.simulate(self.compiled, self._launch.grid, *self._launch.args)
        return time.process_time() - began

    def peak(self) -> int:
        """Of a few programs, since tracing is slow and they run one after another."""
        gc.collect()
        tracemalloc.start()
        warpweave.simulate(self.compiled, 4, *self._launch.args)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    def check(self) -> None:
        a, b, c = (self._arrays[name].astype(np.float32) for name in "abc")
        np.testing.assert_array_equal(c, a @ b)


def measure(name: str, passes: bool) -> Figures:
    kind, config = CASES[name]
    short, long = (_Run(kind(SIZE, SIZE, k, "fp16", "nn"), config, passes) for k in (SIZE, LONGER * SIZE))
    long.compiled = short.compiled
    figures = Figures(short.seconds(), short.seconds(), long.seconds(), short.peak(), long.peak())
    short.check()
    long.check()
    return figures


def _judged(value: float, limit: float) -> str:
    return f"{value:.2f}{'!' * (value > limit)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASES, help="one case")
    only = parser.parse_args().only
    rows = [["kernel", "passes", "first call, s", "again, s", f"time at {LONGER}x", "peak, MB", f"peak at {LONGER}x"]]
    # Each case gets a new process, so that its first call finds nothing cached.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in [only] if only else CASES:
            for passes in (False, True):
                print(f"{name}, passes {'on' if passes else 'off'} ...", file=sys.stderr)
                got = pool.apply(measure, (name, passes))
                times = [_judged(got.first, SECONDS_LIMIT), f"{got.again:.2f}"]
                times.append(_judged(got.longer / got.again, TIME_RATIO_LIMIT))
                memory = [f"{got.peak / 1e6:.1f}", _judged(got.longer_peak / got.peak, MEMORY_RATIO_LIMIT)]
                rows.append([name, "on" if passes else "off", *times, *memory])
    print(align(rows))
    print(f"Limits, with ! if missed: {SECONDS_LIMIT:g} s; {TIME_RATIO_LIMIT:g} times the time, ", end="")
    print(f"{MEMORY_RATIO_LIMIT:g} times the memory.")
    if not only:
        print(align(simulator_grids.table(LONGER)))


if __name__ == "__main__":
    main()
