"""TLX on sm_100: each part gives the right values in the simulator, with no race and no deadlock."""

import functools

import pytest
from support.harness import MINOR
from support.tlx.cases import blackwell_cases


@pytest.mark.parametrize("name", blackwell_cases())
def test_case(name, run):
    if "dots" in name and "int8" in name and MINOR < 8:
        pytest.skip("needs Triton 3.8")
    blackwell_cases()[name](functools.partial(run, device="sm_100"))
