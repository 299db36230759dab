import importlib
import sys

import pytest

from warpweave._compat.on_import import when_imported

# Asks twice, halfway through its own import.
SELF_WATCHING = """
import os, sys
from warpweave._compat.on_import import when_imported
seen = sys.modules["watcher"]
if not seen.asked:
    seen.asked = True
    for _ in range(2):
        when_imported(__name__, lambda: seen.values.append(sys.modules["half_loaded"].value))
    if seen.fail:
        raise RuntimeError("first try")
value = "whole"
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield tmp_path
    for name in ("watcher", "half_loaded", "outer", "outer.inner"):
        sys.modules.pop(name, None)


def test_a_submodule(folder):
    (folder / "outer").mkdir()
    (folder / "outer" / "inner.py").write_text("value = 1")
    values = []
    when_imported("outer.inner", lambda: values.append(sys.modules["outer.inner"].value))
    importlib.import_module("outer")
    assert values == []
    importlib.import_module("outer.inner")
    assert values == [1]


@pytest.mark.parametrize("fail", [False, True])
def test_an_import_that_is_under_way(folder, fail):
    (folder / "watcher.py").write_text(f"values, asked, fail = [], False, {fail}")
    (folder / "half_loaded.py").write_text(SELF_WATCHING)
    watcher = importlib.import_module("watcher")
    if fail:
        with pytest.raises(RuntimeError, match="first try"):
            importlib.import_module("half_loaded")
        assert watcher.values == []
    importlib.import_module("half_loaded")
    assert watcher.values == ["whole", "whole"]
