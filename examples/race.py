"""A correct kernel that Triton 3.6 to 3.8 compile to a race, with no GPU needed to see it.

warpweave check examples/race.py              # reports the race
warpweave check examples/race.py --passes 1   # finds none
"""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def repeated_product(a_ptr, b_ptr, x_ptr, c_ptr, steps):
    rows, depth, line = tl.arange(0, 128), tl.arange(0, 64), tl.arange(0, 1024)
    a = tl.load(a_ptr + rows[:, None] * 64 + depth[None, :])
    b = tl.load(b_ptr + depth[:, None] * 128 + rows[None, :])
    total = tl.sum(tl.load(x_ptr + line))
    acc = tl.zeros((128, 128), tl.float32)
    for step in range(steps):
        acc = tl.dot(a, b, acc)
        total += tl.sum(tl.load(x_ptr + step * 1024 + line))
    tl.store(c_ptr + rows[:, None] * 128 + rows[None, :], (acc + total).to(tl.float16))


if __name__ == "__main__":
    dice = np.random.default_rng(0)
    a, b = (dice.integers(-2, 3, shape).astype(np.float16) for shape in ((128, 64), (64, 128)))
    x, c = dice.integers(-2, 3, (3, 1024)).astype(np.float32), np.zeros((128, 128), np.float16)
    repeated_product[(1,)](a, b, x, c, 3, num_warps=8)
    np.testing.assert_array_equal(c, 3 * (a @ b) + x.sum() + x[0].sum())
