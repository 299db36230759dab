"""A recurrence over chunks that stores its state in each iteration, as linear attention does."""

import numpy as np
import triton
import triton.language as tl

import warpweave
from support.harness import integers, launches

CHUNKS, HEADS = 7, 2


@triton.jit
def scan(k, v, states, length):
    side = tl.arange(0, 64)
    tile = tl.program_id(0) * length * 64 + side[:, None] * 64 + side[None, :]
    state = tl.zeros((64, 64), tl.float32)
    for start in range(0, length, 64):
        keys, values = tl.load(k + start * 64 + tile), tl.load(v + start * 64 + tile)
        state = tl.dot(keys, values, -state)
        tl.store(states + start * 64 + tile, state.to(tl.float16))


def check(schedule, running=launches):
    """Against stock with no pipelining. Returns the passes that applied."""
    k, v = (integers((HEADS * CHUNKS * 64, 64), seed=seed, most=1) for seed in range(2))
    with running():
        for chunks in 0, 1, 2, CHUNKS:
            want, got = np.zeros_like(k), np.zeros_like(k)
            scan[(HEADS,)](k, v, want, 64 * chunks, num_stages=1, warpweave=False)
            ours = scan[(HEADS,)](k, v, got, 64 * chunks, num_stages=1, warpweave=True, warpweave_schedule=schedule)
            np.testing.assert_array_equal(got, want)
    assert want.any()
    return {each.pass_name for each in warpweave.report(ours) if each.applied}
