import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # for `examples`


@pytest.fixture
def forced(monkeypatch, empty_cache):
    """Makes warp-pipeline rewrite every loop that it can, even where that would not pay."""
    monkeypatch.setenv("WARPWEAVE_FORCE", "1")
