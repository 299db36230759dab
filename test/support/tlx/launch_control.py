"""Cluster launch control."""

import numpy as np
import triton
import triton.language as tl

from support.tlx.cases import case, same
from warpweave import tlx


@triton.jit
def _visit(context, visits, workers, ASKS: tl.constexpr, CTAS: tl.constexpr, STAGES: tl.constexpr):
    x, y, turn = tl.program_id(0), tl.program_id(1), 0
    while x >= 0:
        stage, phase = tlx.warp_spec.get_bufidx_phase(turn, STAGES)
        place = y * tl.num_programs(0) + x
        if ASKS:
            tlx.clc_producer(context, phase ^ 1, CTAS > 1, stage)
            tl.store(workers + place, tl.program_id(1) * tl.num_programs(0) + tl.program_id(0))
        tl.atomic_add(visits + place, 1)
        x, y, _ = tlx.clc_consumer(context, phase, CTAS > 1, stage, return_3d=True)
        turn += 1


@triton.jit
def _steal(visits, workers, CTAS: tl.constexpr, STAGES: tl.constexpr):
    context = tlx.clc_create_context(2 * CTAS, STAGES)
    with tlx.async_tasks():
        with tlx.async_task("default"):
            _visit(context, visits, workers, False, CTAS, STAGES)
        with tlx.async_task(num_warps=1):
            _visit(context, visits, workers, True, CTAS, STAGES)


@case((1, 1, 1), (2, 2, 2))
def each_program_runs_once(run, across, down, stages):
    visits, workers = np.zeros((4, 6), np.int32), np.zeros((4, 6), np.int32)
    run(_steal, (6, 4), visits, workers, across * down, stages, ctas_per_cga=(across, down, 1))
    same(visits, 2)
    assert len(np.unique(workers)) < workers.size
    y, x = np.indices(workers.shape)
    same((workers % 6 % across, workers // 6 % down), (x % across, y % down))
