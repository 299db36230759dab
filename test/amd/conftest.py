import pytest


@pytest.fixture
def quickly():
    from support.amd.harness import without_code_generation

    with without_code_generation():
        yield
