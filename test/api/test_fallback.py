"""An internal failure warns once and gives the stock kernel, or raises when strict."""

import contextlib
import subprocess
import sys
import threading
import warnings
from pathlib import Path
from unittest import mock

import pytest
import triton
from support import children
from support.generator import rows
from support.generator.sources import kernel_of
from support.small_kernels import GFX942, SM90, compile_fill, compile_matmul, matmul
from triton.compiler import ASTSource

import warpweave
from warpweave import _C
from warpweave._compat import availability

# A process of its own, because the warning is given once per process.
PROGRAM = """
import warnings
import warpweave
from support.small_kernels import compile_matmul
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
    command = [sys.executable, "-c", PROGRAM]
    result = subprocess.run(command, env=children.environment(), capture_output=True, text=True, check=False)
    assert result.stdout.split() == ["True"] * 6, result.stderr
    assert result.stderr.count("planted failure") == 1


def test_an_extension_that_does_not_load(monkeypatch, request):
    monkeypatch.setitem(sys.modules, "warpweave._C", None)
    availability.extension_problem.cache_clear()
    request.addfinalizer(availability.extension_problem.cache_clear)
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
    assert warpweave.report(compiled := compile_matmul()) and not fell_back(compiled)


@contextlib.contextmanager
def failing(name, first=lambda: None):
    """In this thread, the pass `name` calls `first` and then fails."""
    stock, thread = _C.run, threading.get_ident()

    def run(text, pipeline, *rest):
        if name not in pipeline or threading.get_ident() != thread:
            return stock(text, pipeline, *rest)
        first()
        raise _C.Error("planted failure")

    with mock.patch.object(_C, "run", run), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def fell_back(compiled):
    return any("internal failure" in decision.reason for decision in warpweave.report(compiled))


@pytest.mark.parametrize(
    ("target", "passes", "name"),
    [(SM90, None, "warp-pipeline"), (SM90, ["membar"], "membar"), (GFX942, None, "amd-")],
    ids=["in TTGIR", "in the lowering", "on AMD"],
)
def test_the_next_compile_tries_again(target, passes, name, empty_cache, monkeypatch):
    hits = []
    monkeypatch.setattr(triton.knobs.compilation, "listener", lambda cache_hit, **_: hits.append(cache_hit))
    warpweave.enable(passes)
    with failing(name):
        fallback = compile_matmul(target, num_stages=2, auto_stage=True)
    later, cached = (compile_matmul(target, num_stages=2, auto_stage=True) for _ in range(2))
    assert [fell_back(kernel) for kernel in (fallback, later, cached)] == [True, False, False]
    assert hits == [False, False, True]
    for kernel in fallback, later:  # As Inductor finds it.
        folder = triton.runtime.cache.get_cache_manager(kernel.hash)
        assert Path(folder.get_file(f"matmul.{'cubin' if target is SM90 else 'hsaco'}")).read_bytes() == kernel.kernel


@pytest.mark.parametrize("target", [SM90, GFX942], ids=["in TTGIR", "in TTIR"])
def test_a_failed_look_at_rows_leaves_stock_s_binary(target, empty_cache):
    kernel = kernel_of(rows.source_of(rows.Reduction(block=1024)))
    source = ASTSource(kernel, dict(zip(kernel.arg_names, ["*fp16", "*fp16", "*fp32", "*fp32", "i32"], strict=True)))
    stock = triton.compile(source, target=target)
    warpweave.enable()
    with failing("measure-rows"):
        fallback = triton.compile(source, target=target)
    assert fell_back(fallback) and fallback.kernel == stock.kernel


def test_a_fallback_leaves_alone_what_another_compile_stores_meanwhile(empty_cache, forced):
    others = []

    def compile_in_another_thread():
        thread = threading.Thread(target=lambda: others.append(compile_matmul()))
        thread.start()
        thread.join()

    warpweave.enable()
    with failing("warp-pipeline", compile_in_another_thread):
        fallback = compile_matmul()
    cached = compile_matmul()
    assert (fallback.metadata.num_warps, cached.metadata.num_warps) == (8, 12)
    assert dict(cached.asm) == dict(others[0].asm) and cached.kernel != fallback.kernel


def test_the_autotuner_stores_no_time_of_a_fallback(stub_driver, empty_cache, forced):
    half, timed = triton.MockTensor(triton.language.float16), []

    def do_bench(call, quantiles):
        call()
        timed.append(stub_driver.launches[-1].num_warps)
        return [1.0] * 3

    def tune():
        configs = [triton.Config({}, num_warps=8, num_stages=stages) for stages in (3, 4)]
        tuner = triton.autotune(configs, ["K"], do_bench=do_bench, cache_results=True)(triton.heuristics({})(matmul))
        tuner[(1,)](half, half, half, 4096)
        return len(list(empty_cache.glob("*/*.autotune.json")))

    warpweave.enable()
    matmul.device_caches.clear()
    with failing("warp-pipeline"):
        assert tune() == 0
    assert tune() == 0, "the fallbacks are still in memory"
    matmul.device_caches.clear()
    assert tune() == tune() == 1
    matmul.device_caches.clear()
    assert timed == [8] * 4 + [12] * 2
