"""Stock Triton stays as it was: its bytes, its keys, and other tools' hooks."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import children
from support.small_kernels import GFX942, SM80, SM90, compile_fill, compile_matmul
from triton import knobs

import warpweave

TARGETS = (SM90, SM80, GFX942)

WITHOUT_WARPWEAVE = """
import json, sys
from support.small_kernels import *
kernels = [compile_fill(target) for target in (SM90, SM80, GFX942)]
assert "warpweave" not in sys.modules
print(json.dumps([(kernel.hash, kernel.kernel.hex()) for kernel in kernels]))
"""


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """Each target's disk key and binary, from a process that never loaded warpweave."""
    environment = children.environment(TRITON_CACHE_DIR=str(tmp_path_factory.mktemp("stock")))
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_WARPWEAVE], env=environment)
    return dict(zip(TARGETS, json.loads(output), strict=True))


def test_off_has_stocks_key_and_bytes(stock, empty_cache):
    for target in TARGETS:
        kernel = compile_fill(target)
        assert [kernel.hash, kernel.kernel.hex()] == stock[target]


def test_an_untouched_kernel_has_stocks_bytes(stock, empty_cache):
    warpweave.enable(strict=True)
    for target in TARGETS:
        assert compile_fill(target).kernel.hex() == stock[target][1]


def test_an_amd_kernel_that_no_pass_touches_has_stocks_bytes(stock):
    assert compile_fill(GFX942, warpweave=True).kernel.hex() == stock[GFX942][1]


def test_a_dot_for_ampere_has_stocks_bytes():
    assert compile_matmul(SM80, warpweave=True).kernel == compile_matmul(SM80, warpweave=False).kernel


def test_compiling_from_threads_gives_the_same_bytes(empty_cache, monkeypatch, without_gc):
    options = [True, False, ["membar"]]
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    alone = [compile_matmul(warpweave=option).kernel for option in options]
    monkeypatch.setenv("TRITON_CACHE_DIR", str(empty_cache / "threads"))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda option: compile_matmul(warpweave=option).kernel, options)) == alone


@pytest.mark.parametrize("hook_first", [True, False])
def test_another_tools_stage_hook_wraps_our_stages(hook_first, empty_cache, monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    alone = compile_matmul(warpweave=True)
    seen = []

    def hook(backend=None, stages=None, *_):
        if backend is None:  # From 3.7, Triton asks for a cache key.
            return "tool", "tool"
        make_ttgir = stages["ttgir"]

        def spy(module, metadata):
            module = make_ttgir(module, metadata)
            seen.append(str(module))
            return module

        stages["ttgir"] = spy

    steps = [
        lambda: monkeypatch.setattr(knobs.runtime, "add_stages_inspection_hook", hook),
        lambda: warpweave.enable(strict=True),
    ]
    for step in steps if hook_first else reversed(steps):
        step()
    compiled = compile_matmul()
    warpweave.disable()
    assert seen == [compiled.asm["ttgir"]]
    assert list(warpweave.report(compiled)) == list(warpweave.report(alone)) != []
    assert compiled.kernel == alone.kernel
    assert knobs.runtime.add_stages_inspection_hook is hook
