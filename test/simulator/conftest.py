import pytest


@pytest.fixture
def forced(monkeypatch, empty_cache):
    """Makes warp-pipeline rewrite every loop that it can, even where that would not pay."""
    monkeypatch.setenv("WARPWEAVE_FORCE", "1")
