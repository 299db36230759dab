"""How TLX fits into Triton: the fork's import path, autotuning, the caches, and the passes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import launches
from support.tlx.buffers import tile
from support.tlx.cases import all_cases

import warpweave
from warpweave import tlx
from warpweave._compiler.nvidia import ptxas
from warpweave.tlx import _install, _unsupported

ROOT = Path(__file__).resolve().parents[2]


def test_the_forks_name_gives_ours_only_with_warpweave_on():
    script = """
import triton, warpweave
try:
    import triton.language.extra.tlx
except ModuleNotFoundError:
    print("absent")
warpweave.enable()
from triton.language.extra.tlx.warp_spec import get_bufidx_phase
import triton.language.extra.tlx as tlx
print(tlx.__name__, get_bufidx_phase is tlx.warp_spec.get_bufidx_phase, triton.Config({}, ctas_per_cga=(2, 1, 1)))
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert re.fullmatch(r"absent\nwarpweave.tlx True .*ctas_per_cga: \(2, 1, 1\)\n", done.stdout)


@triton.jit
def _cluster_size(y):
    tl.store(y + tl.program_id(0), tlx.cluster_size_1d())


def test_the_autotuner_tries_each_cluster_shape():
    configs = [triton.Config({}, ctas_per_cga=(4, 1, 1)), triton.Config({}, ctas_per_cga=[2, 1, 1]), triton.Config({})]
    assert len(set(configs)) == 3
    y = np.zeros(4, np.int32)
    with launches() as calls:
        triton.autotune(configs, key=[])(_cluster_size)[(4,)](y)
    shapes = [re.findall(r"\.reqnctapercluster (\d)", call.compiled.asm["ptx"]) for call in calls]
    assert shapes == [["4"], ["2"], [], ["4"]]
    assert y.tolist() == [4] * 4


def _plain(y):
    tl.store(y, 1)


def test_only_kernels_that_use_tlx_are_keyed_by_the_build(monkeypatch):
    def keys():
        return [triton.jit(function).cache_key for function in (_plain, _cluster_size.fn)]

    before = keys()
    monkeypatch.setattr(_install, "cache_key", lambda: "another build")
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [True, False]


def test_the_passes_change_nothing_and_membar_reports(run, monkeypatch):
    monkeypatch.setenv("WARPWEAVE_FORCE", "1")
    compiled = []

    def record(*args, **kwargs):
        compiled.append(run(*args, **kwargs))
        return compiled[-1]

    for passes in ([], None):
        with warpweave.enabled(passes, strict=True):
            all_cases()["plain_loops_stay_pipelined"](record)
    assert compiled[0] is not compiled[1] and compiled[0].asm["ptx"] == compiled[1].asm["ptx"]
    assert {(decision.pass_name, decision.applied) for decision in warpweave.report(compiled[1])} == {("membar", True)}


def test_no_barrier_stands_in_a_consumers_loop(run):
    def launch(*args, **kwargs):
        compiled = run(*args, **kwargs)
        ptx = compiled.asm["ptx"]
        loops = re.findall(r"(?s)wgmma\.fence.*?mbarrier\.arrive\.shared", ptx)
        assert len(loops) == 2 and not any("bar.sync" in loop for loop in loops)
        return compiled

    all_cases()["the_gemm_example-3-328"](launch)


@pytest.mark.parametrize(
    ("heading", "names"), [("Supported", tlx.__all__), ("Not supported", _unsupported.UNSUPPORTED)]
)
def test_the_manual_lists_every_name(heading, names):
    section = (ROOT / "docs" / "tlx.md").read_text().partition(f"\n## {heading}")[2].partition("\n## ")[0]
    assert [name for name in names if not re.search(rf"`{name}\b", section)] == []


@triton.jit
def _powers(a, c, turns):
    square = tlx.local_alloc((64, 64), tl.float16, 1)
    tlx.local_store(square, tl.load(tile(a, 64, 64)))
    power = tl.load(tile(a, 64, 64)).to(tl.float32)
    for _ in range(turns):
        power = tlx.async_dot_wait(0, tlx.async_dot(power.to(tl.float16), square))
    tl.store(tile(c, 64, 64), power.to(tl.float16))


@pytest.mark.parametrize("spilled", [0, 512])
def test_a_carried_tensor_is_narrowed_only_against_spills(spilled, run, monkeypatch, empty_cache):
    monkeypatch.setattr(ptxas.Log, "spilled_bytes", spilled)
    a, c = np.roll(np.eye(64, dtype=np.float16), 1, 1) * 2, np.zeros((64, 64), np.float16)
    compiled = run(triton.jit(_powers.fn), (1,), a, c, 3)
    np.testing.assert_array_equal(c, np.linalg.matrix_power(a, 4))
    assert sum("an iteration earlier" in decision.reason for decision in warpweave.report(compiled)) == bool(spilled)
    assert compiled.metadata.shared >= 8192 and compiled.asm["cubin"].startswith(b"\x7fELF")
