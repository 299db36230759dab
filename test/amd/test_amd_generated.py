"""A slice of the generated kernels for each Triton version. `support.amd.generated` runs as many as asked."""

import pytest
from support.amd.generated import check_loop, check_ring
from support.amd.ring import Ring
from support.harness import MINOR

pytestmark = pytest.mark.usefixtures("quickly")


@pytest.mark.parametrize("seed", range(MINOR * 100, MINOR * 100 + 16))
def test_rings_with_written_stages(seed):
    assert check_ring(seed).startswith(("staged", "refused"))


@pytest.mark.parametrize("seed", range(MINOR * 100 + 1, MINOR * 100 + 13, 4))
def test_triton_jit_loops(seed):
    assert not check_loop(seed, written=seed % 8 == 1).startswith("Triton does not")


def test_an_index_that_wraps_in_a_branch_is_followed():
    ring = Ring(fill="copy", stages=4, slots=4, ahead=4, write=3, read=1, wait=1, pending=2, index="carried")
    assert "cond_barrier" in ring.run(9).asm["ttgir"]
