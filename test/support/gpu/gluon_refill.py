"""The kernel of triton-lang/triton#11047: a buffer is refilled while another warp group may still multiply by it."""

import dataclasses

from examples.kernels import Launch, Problem, Spec
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy

start_copy = getattr(async_copy, "async_load", None) or async_copy.async_copy_global_to_shared  # renamed in 3.8


@gluon.jit
def tile_offsets(ROWS: gl.constexpr, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    return rows[:, None] * 64 + gl.arange(0, 64, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def refill(a_ptr, b_ptr, c_ptr, steps, WAIT_UNDER_MMA: gl.constexpr):
    blocked: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [8, 1], [1, 0])
    accumulator: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [8, 1], [16, 64, 16])
    shared: gl.constexpr = gl.NVMMASharedLayout(128, 16, rank=2)
    first = gl.program_id(0) * 128 * 64
    b_ptrs = b_ptr + tile_offsets(64, blocked)

    a = gl.allocate_shared_memory(gl.bfloat16, [128, 64], shared, gl.load(a_ptr + first + tile_offsets(128, blocked)))
    ring = gl.allocate_shared_memory(gl.bfloat16, [2, 64, 64], shared)
    for slot in gl.static_range(2):
        start_copy(ring.index(slot), b_ptrs + slot * 4096)
        async_copy.commit_group()
    async_copy.wait_group(0)

    acc = gl.zeros([128, 64], gl.float32, accumulator)
    for step in range(steps):
        b = ring.index(step % 2)
        if not WAIT_UNDER_MMA:
            async_copy.wait_group(1)
        hopper.fence_async_shared()
        pending = hopper.warpgroup_mma(a, b, acc, is_async=True)
        if WAIT_UNDER_MMA:
            # This wait brings a barrier, after which stock's Membar forgets that the MMA still reads `b`.
            async_copy.wait_group(0)
        acc = hopper.warpgroup_mma_wait(0, deps=[pending])
        start_copy(b, b_ptrs + (step + 2) % steps * 4096)
        async_copy.commit_group()
    async_copy.wait_group(0)
    gl.store(c_ptr + first + tile_offsets(128, accumulator), acc)


@dataclasses.dataclass(frozen=True)
class Refill(Problem):
    """`c = sum(a @ b[step])`, over at least two steps."""

    programs: int
    steps: int
    wait_under_mma: bool
    dtype = "bf16"
    tolerance = 1e-3  # nothing is rounded to bf16

    def specs(self):
        rows = 128 * self.programs
        return {
            "a": Spec((rows, 64), "bf16"),
            "b": Spec((self.steps, 64, 64), "bf16"),
            "c": Spec((rows, 64), "fp32", "out"),
        }

    def launch(self, t, config):
        args = (t["a"], t["b"], t["c"], self.steps)
        return Launch(refill, (self.programs,), config, *args, WAIT_UNDER_MMA=self.wait_under_mma)

    def library(self, t):
        return lambda: {"c": t["a"] @ t["b"].sum(0)}
