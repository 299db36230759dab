"""Conversions that trade a register bit with a lane bit keep their bytes, on AMD's targets and on NVIDIA's."""

from typing import Any

import numpy as np
import pytest
from support.amd.conversions import TARGETS, Conversion, random_conversion, verdict
from support.amd.harness import reasons
from support.amd.llvm import Wave
from support.harness import MINOR, launches
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "low", [[2, 1, 8, 4], [2, 8, 4, 1], [8, 1, 4, 2]], ids=["exchanged", "rotated", "rotated back"]
)
def test_the_three_shapes_that_triton_misplaces(target: str, low: list[int]) -> None:
    before = [1 << bit for bit in range(2 + TARGETS[target].warp_size.bit_length())]
    assert verdict(Conversion(target, "i8", before, low + before[4:])) == ("cured" if MINOR < 8 else "right")


def test_random_layouts() -> None:
    assert {verdict(random_conversion(seed)) for seed in range(MINOR * 20, MINOR * 20 + 16)} <= {"cured", "right"}


@gluon.jit
def convert_a_mask(source, target, FROM: gl.constexpr, TO: gl.constexpr):
    mask = gl.load(source + gl.arange(0, 256, layout=FROM)) == 1
    gl.store(target + gl.arange(0, 256, layout=TO), gl.convert_layout(mask, TO).to(gl.int8))


def test_a_mask_is_packed_like_bytes() -> None:
    def layout(*low: int) -> Any:
        bases = [[basis] for basis in (*low, 16, 32, 64, 128)]
        return gl.DistributedLinearLayout(bases[:3], bases[3:], [], [], [256])

    source, target = np.random.default_rng(0).integers(0, 2, 256, np.int8), np.zeros(256, np.int8)
    with launches("sm_90", run=False):
        compiled = convert_a_mask[(1,)](
            source, target, layout(1, 2, 4, 8), layout(2, 1, 8, 4), num_warps=1, warpweave=True
        )
    Wave(32, source, target).run(compiled.asm["llir"])
    np.testing.assert_array_equal(target, source)
    assert bool(reasons(compiled, "split-byte-shuffles")) == (MINOR < 8)
