import pytest


@pytest.fixture
def run():
    """Compiles a launch to a cubin, and runs it in the simulator."""
    from support.harness import describe, launches
    from support.tlx.cases import Block

    def launch(kernel, grid, *args, seeds=(0,), device="sm_90", **kwargs):
        args = [describe(*arg) if isinstance(arg, Block) else arg for arg in args]
        for seed in seeds:
            with launches(device, seed=seed) as calls:
                kernel[grid](*args, **kwargs)
        return calls[-1].compiled

    return launch
