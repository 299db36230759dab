import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS.parent), str(TESTS / "simulator")]  # for `examples` and `sim_harness`


@pytest.fixture
def run():
    """Compiles a launch to a cubin, and runs it in the simulator."""
    from sim_harness import describe, launches
    from tlx_cases import Block

    def launch(kernel, grid, *args, seeds=(0,), device="sm_90", **kwargs):
        args = [describe(*arg) if isinstance(arg, Block) else arg for arg in args]
        for seed in seeds:
            with launches(device, seed=seed) as calls:
                kernel[grid](*args, **kwargs)
        return calls[-1].compiled

    return launch
