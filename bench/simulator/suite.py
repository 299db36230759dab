"""Measure the simulator on one core: a 512³ GEMM with one and ten times the trip count, and grids of two sizes."""

import gc
import multiprocessing
import os
import time
import tracemalloc
from typing import Any, NamedTuple

# Read when NumPy loads its BLAS. Small problems are rewritten only if forced.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", WARPWEAVE_FORCE="1")

import numpy as np
from examples.kernels import Config, DescriptorGemm, Gemm, Problem, compile_launch

import warpweave
from warpweave._simulator.driver import HostTensor

from ..harness.machine import describe_cpu
from ..harness.options import make_parser
from ..harness.report import Report
from . import grids

SIZE = 512
LONGER = 10
# What counts as linear, and as flat, in the longer run.
LINEAR, FLAT = 1.2 * LONGER, 2.0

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


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=CASES, help="one GEMM, and no grids")
    options = parser.parse_args()
    report, missed = Report("simulator", options.json, describe_cpu(), partial=bool(options.only)), []
    growth = {f"time at {LONGER}×": ".1f", f"memory at {LONGER}×": ".2f"}
    columns = {"kernel": "", "passes": "", "first call, s": ".2f", "later calls, s": ".2f", **growth}
    report.start("gemm", columns, f"CPU seconds for an fp16 GEMM of {SIZE}³, and their growth with K.")
    # Each case gets a new process, so that its first call finds nothing cached.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in [options.only] if options.only else CASES:
            for passes in False, True:
                got = pool.apply(measure, (name, passes))
                time_ratio, memory_ratio = got.longer / got.again, got.longer_peak / got.peak
                report.add(name, "on" if passes else "off", got.first, got.again, time_ratio, memory_ratio)
                missed += [name] * (time_ratio > LINEAR or memory_ratio > FLAT)
    if not options.only:
        method = f"CPU seconds and peak memory for {grids.PROGRAMS} programs, and their growth with the grid."
        report.start("grids", {"kernel": "", "s": ".2f", "MB": ".1f", **growth}, method)
        for name, *figures in grids.measure(LONGER):
            report.add(f"`{name}`", *figures)
            missed += [name] * (max(figures[2:]) > LINEAR)
    print(f"\nGrowing faster than the work: {', '.join(missed) or 'none'}.")
    return report.finish()
