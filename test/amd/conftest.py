import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "simulator"))


@pytest.fixture
def quickly():
    from amd_harness import without_code_generation

    with without_code_generation():
        yield
