"""What all tests share: a temporary Triton cache, strict settings, and a driver that needs no GPU."""

import gc
import os
import shutil
import tempfile
import zlib

import pytest
from support.stub_gpu import StubDriver

# The other folders' tests run on every second version.
_ON_EACH_VERSION, _ON_ONE_VERSION = ("api", "gpu", "inductor", "nvidia"), ("bench", "cli", "wheel")


def pytest_configure(config):
    config.addinivalue_line("markers", "spread: runs on one version of Triton")
    config.addinivalue_line("markers", "on_ends: runs on the oldest and the newest Triton")
    config.addinivalue_line("markers", "since(minor): is dealt out among the versions of Triton from that one on")
    # Set before Triton is imported. The workers of pytest-xdist inherit these, and so share one cache.
    if hasattr(config, "workerinput"):
        return
    cache = tempfile.mkdtemp(prefix="warpweave-test-")
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
    os.environ.update(TRITON_CACHE_DIR=cache, WARPWEAVE="0", WARPWEAVE_STRICT="1", WARPWEAVE_NUMERICS="exact")
    # There is a worker for each core, and BLAS's idle threads would spin on the others'.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # The default of 3.6 to 3.9; the last warns unless it is spelt out.
    os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")


def pytest_collection_modifyitems(config, items):
    """Deals the cases out to the versions of Triton. One that some version skips runs on all the others."""
    from warpweave._compat import versions

    if os.environ.get("WARPWEAVE_TEST_ALL") == "1":
        return
    minors = sorted({int(version.split(".")[1]) for version in versions.TESTED})

    def versions_of(item):
        if item.get_closest_marker("on_ends"):
            return minors[0], minors[-1]
        folder, draw = item.path.parent.name, zlib.crc32(item.nodeid.encode())
        if since := _since(item):
            later = [minor for minor in minors if minor >= since]
            return [later[draw % len(later)]]
        if item.get_closest_marker("skipif"):
            return minors
        if item.get_closest_marker("spread") or folder in _ON_ONE_VERSION:
            return [minors[draw % len(minors)]]
        return minors if folder in _ON_EACH_VERSION else minors[draw % 2 :: 2]

    config.hook.pytest_deselected(items=[item for item in items if versions.triton_minor() not in versions_of(item)])
    items[:] = [item for item in items if versions.triton_minor() in versions_of(item)]


def pytest_runtest_setup(item):
    from warpweave._compat import versions

    if versions.triton_minor() < _since(item):
        pytest.skip(f"needs Triton 3.{_since(item)}")


def _since(item):
    return max((marker.args[0] for marker in item.iter_markers("since")), default=0)


@pytest.fixture(autouse=True)
def _restore_settings():
    """Keeps a test's `enable` or `disable` from reaching the next test."""
    import triton  # noqa: F401  (Applies the environment's settings.)

    from warpweave import _settings

    with _settings.scope(_settings.current):
        yield


@pytest.fixture
def without_gc():
    """For threads that compile. CPython 3.11's `ast.parse` fails if a finaliser lets another thread in."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A disk cache of this test's own, for tests of what gets compiled."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def forced(monkeypatch):
    """Gives a producer to every loop that can have one, whatever the cost model expects."""
    monkeypatch.setenv("WARPWEAVE_FORCE", "1")


@pytest.fixture
def stub_driver(monkeypatch):
    """Makes launches work without a GPU. Pass `triton.MockTensor(dtype)` for a pointer."""
    from triton.runtime import driver

    stub = StubDriver()
    monkeypatch.setattr(driver, "_active", stub)
    return stub
