"""What keeps Inductor's caches apart, and what happens with a PyTorch that has changed."""

import sys
from types import SimpleNamespace

import pytest

import warpweave
from warpweave import _availability
from warpweave._inductor import wrappers


@pytest.fixture
def inductor(monkeypatch):
    """A module in place of Inductor's, with one class method."""

    class Kernel:
        @classmethod
        def metadata(cls):
            return {"name": cls.__name__}

    monkeypatch.setitem(sys.modules, "stand_in_inductor", SimpleNamespace(Kernel=Kernel))
    monkeypatch.setattr(wrappers, "_WRAPPERS", ())
    monkeypatch.setattr(wrappers, "_missing", [])
    wrappers._wrap("stand_in_inductor", "Kernel.metadata", wrappers._kernel_metadata)
    return Kernel


def test_the_source_names_the_settings_and_the_build(inductor, monkeypatch):
    assert inductor.metadata() == {"name": "Kernel"}
    warpweave.enable(["membar"])
    source = repr(inductor.metadata())
    assert eval(source)["warpweave"] == "membar;strict=0"
    monkeypatch.setattr(wrappers, "build_id", lambda: "another")
    assert repr(inductor.metadata()) != source


def test_an_unknown_pytorch_stays_off(inductor):
    wrappers._wrap("stand_in_inductor", "Tuner.options", wrappers._compile_options)
    _availability._warn_once.cache_clear()
    warpweave.enable()
    with pytest.warns(RuntimeWarning, match="has no stand_in_inductor.Tuner.options"):
        assert inductor.metadata() == {"name": "Kernel"}
    warpweave.enable(strict=True)
    with pytest.raises(RuntimeError, match="does not know this PyTorch"):
        inductor.metadata()


def test_the_timings_of_choices_are_kept_apart(tmp_path, monkeypatch):
    codecache = pytest.importorskip("torch._inductor.codecache")
    monkeypatch.setattr(codecache.CacheBase, "get_local_cache_path", staticmethod(lambda: tmp_path / "timings"))

    class Choice:
        def hash_key(self):
            return "a subgraph"

    def lookup(time):
        choice = Choice()
        return codecache.PersistentCache().lookup([choice], "mm", "shapes", lambda _: {choice: time})[choice]

    assert lookup(1.0) == 1.0
    with warpweave.enabled():
        assert (lookup(2.0), lookup(3.0)) == (2.0, 2.0)
    assert lookup(4.0) == 1.0
