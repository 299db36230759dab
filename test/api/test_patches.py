"""A function of Triton's that has changed is left alone, and asking for the passes then says so."""

import functools
import json
import subprocess
import sys

import pytest
from support import children

from warpweave._compat import patches

PROGRAM = """
import json, sys, warnings
import triton
from triton.runtime import jit
from support.small_kernels import compile_fill

stock = compile_fill().hash
exec(sys.argv[1])
changed = eval(sys.argv[2])
with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    import warpweave
    results = {"off is stock": compile_fill().hash == stock, "silent": not warned}
    for _ in range(2):
        warpweave.enable(tune=True)
        results["on is stock"] = compile_fill().hash == stock
results["left alone"] = eval(sys.argv[2]) is changed
results["warnings"] = [str(warning.message) for warning in warned]
try:
    warpweave.enable(strict=True, tune=True)
except RuntimeError as error:
    results["strict"] = str(error)
try:
    import warpweave.tlx
except ImportError as error:
    results["tlx"] = str(error)
print(json.dumps(results))
"""


def run(change, function):
    command = [sys.executable, "-c", PROGRAM, change, function]
    results = json.loads(subprocess.check_output(command, env=children.environment()))
    assert results["off is stock"] and results["silent"] and results["left alone"]
    return results


@pytest.mark.parametrize(
    ("change", "function", "words"),
    [
        (
            "jit.compute_cache_key = lambda cache, specialization, options, more: 0",
            "jit.compute_cache_key",
            "triton.runtime.jit.compute_cache_key takes (cache, specialization, options, more), where",
        ),
        (
            "del triton.runtime.Autotuner.check_disk_cache",
            "getattr(triton.runtime.Autotuner, 'check_disk_cache', None)",
            "triton.runtime.autotuner.Autotuner.check_disk_cache is missing",
        ),
        (
            "B = triton.backends.backends['nvidia'].compiler\n"
            "B.parse_options = lambda self, opts, *, old=B.parse_options: old(self, opts)",
            "B.parse_options",
            "CUDABackend.parse_options takes (self, opts, *, old), where warpweave expects (self, opts)",
        ),
    ],
    ids=["other parameters", "missing", "a backend's"],
)
def test_the_passes_stay_off(change, function, words):
    results = run(change, function)
    (warning,) = results["warnings"]
    assert results["on is stock"]
    assert words in warning and words in results["strict"] and words in results["tlx"]


def test_a_build_without_one_backend():
    results = run("del triton.backends.backends['amd']; sys.modules['triton.backends.amd.compiler'] = None", "None")
    assert not results["on is stock"] and not results["warnings"] and "strict" not in results


def test_a_change_that_only_tuning_depends_on():
    results = run("triton.runtime.Autotuner._bench = lambda self: 0", "triton.runtime.Autotuner._bench")
    (warning,) = results["warnings"]
    assert "Autotuner._bench takes (self)" in warning and "Autotuner._bench" in results["strict"]
    assert not results["on is stock"] and "tlx" not in results


def test_a_change_that_only_tlx_depends_on():
    results = run("triton.Config.all_kwargs = lambda self, more: {}", "triton.Config.all_kwargs")
    assert "Config.all_kwargs takes (self, more)" in results["tlx"]
    assert not results["on is stock"] and not results["warnings"] and "strict" not in results


@pytest.mark.parametrize("group", ["TRITON", "TUNING", "REPORT", "TLX", "SIMULATOR"])
def test_this_triton_has_every_function(group):
    assert patches.first_problem(getattr(patches, group)) is None


def test_another_tools_wrapper_is_no_change(monkeypatch):
    from triton.runtime import JITFunction

    monkeypatch.setattr(JITFunction, "run", functools.wraps(JITFunction.run)(lambda *args, **kwargs: None))
    assert patches.TUNING["launch"].problem() is None


SNAPSHOT = """
import inspect, sys, triton, triton.compiler.code_generator

def functions():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("triton.")]
    classes = [x for module in modules for x in vars(module).values() if inspect.isclass(x)]
    return {(owner, name): x for owner in modules + classes for name, x in vars(owner).items() if inspect.isfunction(x)}

before = functions()
import warpweave.tlx
from warpweave._compat import patches
warpweave.enable(tune=True)
listed = {f._find()[:2] for group in (patches.TRITON, patches.TUNING, patches.TLX) for f in group.values()}
after = functions()
replaced = {place for place in before if after[place] is not before[place]}
print(len(replaced) > 15, replaced - listed)
"""


def test_the_table_lists_all_that_is_replaced():
    assert subprocess.check_output([sys.executable, "-c", SNAPSHOT], text=True) == "True set()\n"
