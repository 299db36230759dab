"""The AMD passes keep stock's order in global memory, and its occupancy where programs may wait for each other."""

import dataclasses
from typing import Any

import numpy as np
import pytest
import triton
import triton.language as tl
from bench.amd import amd_kernels
from support.amd.harness import build, reasons
from support.harness import MINOR, launches
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from warpweave import warp_pipeline_stage as stage
from warpweave._compiler.amd import amdgcn, backend

BLOCKED = gl.constexpr(gl.BlockedLayout([1], [64], [8], [0]))
SHARED = gl.constexpr(gl.SwizzledSharedLayout(1, 1, 1, [0]))
barrier = gl.barrier if MINOR > 6 else gl.thread_barrier


@gluon.jit
def mirrors_in_the_loop(x, n, EXPLICIT: gl.constexpr):
    """Each wave reads what another has stored. Without a barrier of its own, it relies on those for the buffer."""
    at, buffer = gl.arange(0, 512, BLOCKED), gl.allocate_shared_memory(gl.float32, [512], SHARED)
    values = gl.load(x + at)
    for i in range(n):
        with stage("store"):
            gl.store(x + (i + 1) * 512 + at, values + 1)
            if not EXPLICIT:
                buffer.store(values)
        if EXPLICIT:
            barrier()
        with stage("load"):
            if not EXPLICIT:
                values = buffer.load(BLOCKED)
            values += gl.load(x + (i + 1) * 512 + 511 - at)
    gl.store(x + at, values)


@gluon.jit
def mirrors_after_the_loop(x, n):
    """Triton's barrier between the loop's read of the buffer and the write after it orders the mirroring too."""
    at, buffer = gl.arange(0, 512, BLOCKED), gl.allocate_shared_memory(gl.float32, [512], SHARED)
    total = gl.load(x + at)
    buffer.store(total)
    for _ in range(n):
        with stage("read"):
            values = buffer.load(BLOCKED)
        with stage("add"):
            total += values
    gl.store(x + 512 + at, total)
    buffer.store(total)
    gl.store(x + 1024 + at, gl.load(x + 1023 - at))


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("kernel", "arguments", "is_staged"),
    [(mirrors_in_the_loop, [True], False), (mirrors_in_the_loop, [False], False), (mirrors_after_the_loop, [], True)],
    ids=["by its barrier", "by Triton's barrier", "after the loop"],
)
def test_accesses_that_a_barrier_orders_stay_ordered(kernel: Any, arguments: list[bool], is_staged: bool) -> None:
    want, got = np.arange(2048, dtype=np.float32), np.arange(2048, dtype=np.float32)
    with launches("gfx942"):
        kernel[(1,)](want, 3, *arguments, num_warps=8, warpweave=False)
        compiled = kernel[(1,)](got, 3, *arguments, num_warps=8, warpweave=True)
    np.testing.assert_array_equal(got, want)
    assert ("2 stages" if is_staged else "no longer order this write") in reasons(compiled, "warp-pipeline", is_staged)


@triton.jit
def gemm_then_meet(a, b, c, arrivals, n, k):
    amd_kernels.gemm(a, b, c, n, k, 64, 64, 64, True)
    tl.atomic_add(arrivals, 1)
    while tl.load(arrivals, volatile=True) < tl.num_programs(0):
        pass


def resident(compiled: Any) -> int:
    return amdgcn.resident_workgroups(compiled.asm["amdgcn"], "gfx942", 8, compiled.metadata.shared)


def test_stages_give_way_to_the_occupancy_of_programs_that_wait() -> None:
    a, c, count = np.zeros((128, 256), np.float16), np.zeros((128, 128), np.float32), np.zeros(1, np.int32)
    options = {"num_warps": 8, "num_stages": 1}
    stock, ours = (
        build("gfx942", gemm_then_meet, a, a, c, count, 128, 256, warpweave=on, **options) for on in (False, True)
    )
    alone = build("gfx942", amd_kernels.gemm, a, a, c, 128, 256, 64, 64, 64, True, warpweave=True, **options)
    assert resident(alone) < resident(stock) <= resident(ours)
    assert "may wait for each other" in reasons(ours, "warp-pipeline", applied=False)


def test_a_lowering_that_loses_occupancy_is_held_to_stocks(monkeypatch: pytest.MonkeyPatch, empty_cache: Any) -> None:
    """No pass is known to cost a wave, so this one is given a budget of registers that does."""
    run_passes, budgets = backend._Compilation._run_passes, []

    def wasteful(self: Any, source: str, context: Any, metadata: dict[str, Any], options: Any) -> str:
        budgets.append(options.waves_per_eu)
        options = dataclasses.replace(options, waves_per_eu=options.waves_per_eu or 2)
        return run_passes(self, source, context, metadata, options)

    monkeypatch.setattr(backend._Compilation, "_run_passes", wasteful)
    data = np.zeros(4096, np.int8)
    constants = amd_kernels.moving([3, 4, 5, 0, 1, 2, *range(6, 12)], 64, convert=False)
    options = {"num_warps": 1, "launch_cooperative_grid": True, **constants}
    stock, ours = (build("gfx950", amd_kernels.move_bits, data, data, warpweave=on, **options) for on in (False, True))
    assert budgets == [0, amdgcn.occupancy(stock.asm["amdgcn"])]
    assert amdgcn.occupancy(ours.asm["amdgcn"]) == budgets[1]
