"""Races that were reported against stock Triton do not happen with the passes on."""

import pytest
from examples.kernels import Config
from support.gpu.gluon_refill import Refill


@pytest.mark.parametrize("wait_under_mma", [False, True])
def test_buffer_refilled_under_another_warp_group(check, wait_under_mma):
    # Several programs to an SM contend for its tensor cores, which drives their warp groups apart.
    problems = [Refill(programs, steps, wait_under_mma) for programs, steps in ((1, 3), (1056, 3), (1056, 65))]
    check(problems, Config(warps=8), rewritten=False, trust_stock=False)
