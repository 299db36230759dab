"""An internal failure warns once and gives the stock kernel, or raises when strict."""

import subprocess
import sys
from pathlib import Path

import pytest
from api_kernels import compile_fill, compile_matmul

import warpweave
from warpweave import _C, _availability

# A process of its own, because the warning is given once per process.
PROGRAM = """
import sys, warnings
sys.path.insert(0, sys.argv[1])
import warpweave
from api_kernels import compile_matmul
from warpweave import _C

def fail(*arguments):
    raise _C.Error("planted failure")

_C.run = fail
warnings.simplefilter("always")
warpweave.enable()
for stages in (2, 3):
    compiled = compile_matmul(num_stages=stages)
    stock = compile_matmul(num_stages=stages, warpweave=False)
    print(compiled.kernel == stock.kernel, compiled.packed_metadata == stock.packed_metadata)
    print(not any(decision.applied for decision in warpweave.report(compiled)))
"""


def test_falls_back_with_one_warning(empty_cache):
    command = [sys.executable, "-c", PROGRAM, Path(__file__).parent]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout.split() == ["True"] * 6, result.stderr
    assert result.stderr.count("planted failure") == 1


def test_an_extension_that_does_not_load(monkeypatch, request):
    monkeypatch.setitem(sys.modules, "warpweave._C", None)
    _availability.extension_problem.cache_clear()
    request.addfinalizer(_availability.extension_problem.cache_clear)
    with pytest.raises(ImportError, match="extension does not load"):
        warpweave.enable(strict=True)
    with pytest.warns(RuntimeWarning, match="install warpweave again") as warned:
        warpweave.enable()
        assert compile_fill().hash == compile_fill(warpweave=False).hash
    assert len(warned) == 1


@pytest.mark.parametrize("passes", [None, ["membar"]])
def test_strict_raises_and_caches_nothing(passes, empty_cache, monkeypatch):
    def fail(*arguments):
        raise _C.Error("planted failure")

    warpweave.enable(passes, strict=True)
    with monkeypatch.context() as patch, pytest.raises(Exception, match="planted failure"):
        patch.setattr(_C, "run", fail)
        compile_matmul()
    assert any(decision.applied for decision in warpweave.report(compile_matmul()))
