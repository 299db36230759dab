"""What keeps Inductor's caches apart, and what happens with a PyTorch that has changed."""

import inspect
import pickle
import sys
from types import SimpleNamespace

import pytest

import warpweave
from warpweave import _inductor
from warpweave._compat import availability, patches
from warpweave._inductor import fallbacks, wrappers


@pytest.fixture
def stand_in(monkeypatch):
    """Patches a class in place of Inductor's, given the form that the table expects of its method `metadata`."""

    def patch(form):
        class Kernel:
            @classmethod
            def metadata(cls):
                return {"name": cls.__name__}

        monkeypatch.setitem(sys.modules, "stand_in_inductor", SimpleNamespace(Kernel=Kernel))
        table = {
            "kernel metadata": patches.Function("stand_in_inductor", "Kernel.metadata(cls)"),
            "compile options": patches.Function("stand_in_inductor", form),
        }
        monkeypatch.setattr(wrappers, "PYTORCH", table)
        monkeypatch.setattr(_inductor, "PYTORCH", {"kernel metadata": table["kernel metadata"]})
        _inductor._patch("stand_in_inductor")
        return Kernel

    wrappers._pytorch_problem.cache_clear()
    availability._warn_once.cache_clear()
    yield patch
    wrappers._pytorch_problem.cache_clear()


def test_the_source_names_the_settings_and_the_build(stand_in, monkeypatch):
    kernel = stand_in("Kernel.metadata(cls)")
    assert kernel.metadata() == {"name": "Kernel"}
    warpweave.enable(["membar"])
    source = repr(kernel.metadata())
    assert eval(source)["warpweave"] == "membar;strict=0"
    monkeypatch.setattr(wrappers, "cache_key", lambda: "another")
    assert repr(kernel.metadata()) != source


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("Tuner.options(self)", r"stand_in_inductor.Tuner.options is missing"),
        ("Kernel.metadata(cls, more)", r"Kernel.metadata takes \(cls\), where warpweave expects \(cls, more\)"),
    ],
)
def test_a_changed_pytorch_stays_off(stand_in, form, words, recwarn):
    kernel = stand_in(form)
    assert (kernel.metadata(), len(recwarn)) == ({"name": "Kernel"}, 0)
    warpweave.enable()
    with pytest.warns(RuntimeWarning, match=words) as warned:
        assert kernel.metadata() == kernel.metadata() == {"name": "Kernel"}
    assert len(warned) == 1
    warpweave.enable(strict=True)
    with pytest.raises(RuntimeError, match=words):
        kernel.metadata()


@pytest.mark.parametrize("name", patches.PYTORCH)
def test_with_the_passes_off_a_wrapper_only_passes_its_arguments_on(name, monkeypatch):
    """Each is an object with no attributes, and no module of this future PyTorch can be imported."""
    for module in [module for module in sys.modules if module.startswith(("torch.", "warpweave.tlx"))]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(__version__="3.0.0"))
    for form in patches.PYTORCH[name].forms:
        space = {"__name__": __name__, "calls": [], "result": None if "__init__" in form else object()}
        exec(f"def stock({form.partition('(')[2]}: calls.append(locals()); return result", space)
        named = [p for p in inspect.signature(space["stock"]).parameters.values() if "VAR" not in p.kind.name]
        given = {p.name: object() for p in named}
        if "inner_compile" in given:
            given["inner_compile"] = lambda: "compiled"
        positional = [given[p.name] for p in named if p.kind is not p.KEYWORD_ONLY]
        keywords = {p.name: given[p.name] for p in named if p.kind is p.KEYWORD_ONLY}
        wrapped = _inductor._wrap(_inductor._WRAPPERS[name], space["stock"])
        assert wrapped(**given) is wrapped(*positional, **keywords) is space["result"]
        for call in space["calls"]:
            if "inner_compile" in call:  # It keeps the graph's settings for the backward graph.
                assert call["inner_compile"]() == "compiled"
            assert all(call[each] is given[each] for each in given if each != "inner_compile")
        assert len(space["calls"]) == 2


def test_this_pytorch_has_every_function_and_each_is_patched():
    torch = pytest.importorskip("torch")
    assert ".".join(torch.__version__.split(".")[:2]) in _inductor.TESTED
    for function in patches.PYTORCH.values():
        assert function.problem() is None
        owner, name, _ = function._find()
        assert getattr(owner, name).__code__.co_filename == _inductor.__file__, function
    assert patches.first_problem({**patches.INDUCTOR_LAUNCH, **patches.CUDA_GRAPHS}) is None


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


def test_a_time_from_a_process_with_a_fallback_keeps_timings_and_graphs_from_being_stored(monkeypatch):
    monkeypatch.setattr(fallbacks, "_graphs_depend_on_it", False)
    monkeypatch.setattr(fallbacks, "_has_fallback", True)
    sent = pickle.dumps(fallbacks.WRAPPERS["time choice"](lambda: 2.5))
    fallbacks._has_fallback = False

    def stored():
        return [fallbacks.WRAPPERS[name](str, name) for name in ("store timings", "store graph")]

    assert stored() == ["store timings", "store graph"]
    assert pickle.loads(sent) == 2.5
    assert stored() == [None, None]
