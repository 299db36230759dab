"""How the simulator's time and memory grow with the grid, in kernels whose programs share memory."""

import gc
import time
import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
import triton
import triton.language as tl

import warpweave
from warpweave._simulator.driver import simulating

PROGRAMS = 100
_BLOCK = tl.constexpr(1024)


@triton.jit
def in_place(rows, total, lock):
    at = rows + tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    tl.store(at, tl.load(at) + 1)


@triton.jit
def atomics(rows, total, lock):
    at = tl.arange(0, _BLOCK)
    tl.atomic_add(total + at, tl.load(rows + tl.program_id(0) * _BLOCK + at))


@triton.jit
def locked(rows, total, lock):
    at = tl.arange(0, _BLOCK)
    row = tl.load(rows + tl.program_id(0) * _BLOCK + at)
    while tl.atomic_cas(lock, 0, 1) != 0:
        pass
    tl.store(total + at, tl.load(total + at) + row)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def last_one_sums(rows, total, lock):
    at = tl.arange(0, _BLOCK)
    tl.store(rows + tl.program_id(0) * _BLOCK + at, at)
    tl.debug_barrier()
    if tl.atomic_add(lock, 1) == tl.num_programs(0) - 1:
        sums = tl.zeros_like(at)
        for row in range(tl.num_programs(0)):
            sums += tl.load(rows + row * _BLOCK + at)
        tl.store(total + at, sums)


def _arguments(programs: int) -> tuple[Any, ...]:
    return np.ones((programs, _BLOCK.value), np.int32), np.zeros(_BLOCK.value, np.int32), np.zeros(1, np.int32)


def _seconds(compiled: Any, programs: int) -> float:
    arguments, began = _arguments(programs), time.process_time()
    warpweave.simulate(compiled, programs, *arguments)
    return time.process_time() - began


def _peak(compiled: Any, programs: int) -> int:
    arguments = _arguments(programs)
    gc.collect()
    tracemalloc.start()
    warpweave.simulate(compiled, programs, *arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(larger: int) -> Iterator[tuple[str, float, float, float, float]]:
    """Each kernel's seconds and megabytes, and by how much those grow in the larger grid."""
    for kernel in in_place, atomics, locked, last_one_sums:
        with simulating("sm_90", lambda *_: None):
            compiled = kernel[(1,)](*_arguments(1))
        _seconds(compiled, 1)
        times, peaks = ([figure(compiled, n * PROGRAMS) for n in (1, larger)] for figure in (_seconds, _peak))
        yield kernel.__name__, times[0], peaks[0] / 1e6, times[1] / times[0], peaks[1] / peaks[0]
