"""A patch release or a nightly gets the passes if the self-test passes."""

import subprocess
import sys
import threading
import time

import pytest
import triton
from support import children
from triton._C.libtriton import nvidia, passes

import warpweave
from warpweave._compat import availability, self_test, versions
from warpweave._self_test import cases

# Each process, the self-test's too, takes Triton for a nightly and notes that it has started.
NIGHTLY = """
import os, sys, triton
triton.__version__ += "+git1a2b3c4"
with open({log!r}, "a") as log:
    print("self-test" if "WARPWEAVE_SELF_TEST_VERDICT" in os.environ else "program", file=log)
{change}
"""

PROGRAM = """
import warnings, warpweave
from support.small_kernels import compile_fill, compiled_with
warnings.simplefilter("always")
warpweave.enable(strict=True)
warpweave.enable()
print(compiled_with(compile_fill()))
"""


@pytest.fixture
def nightly(tmp_path, empty_cache):
    """Runs programs side by side. Gives their output and errors, and the self-tests so far."""

    def run(count, change=""):
        log = tmp_path / "log"
        (tmp_path / "sitecustomize.py").write_text(NIGHTLY.format(log=str(log), change=change))
        environment = children.environment(PYTHONPATH=children.path(tmp_path))
        options = {"env": environment, "stdout": -1, "stderr": -1, "text": True}
        processes = [subprocess.Popen([sys.executable, "-c", PROGRAM], **options) for _ in range(count)]
        return {process.communicate() for process in processes}, log.read_text().count("self-test")

    return run


@pytest.mark.on_ends
def test_a_sound_nightly_gets_the_passes_after_one_self_test(nightly):
    assert nightly(2) == ({("warp-pipeline,membar;strict=0\n", "")}, 1)


@pytest.mark.spread
def test_a_nightly_that_has_renamed_an_attribute_gets_one_warning(nightly):
    change = "M = triton._C.libtriton.ir.module; M.__str__ = lambda m, old=M.__str__: old(m).replace('isVol', 'vol')"
    ((output, errors),), runs = nightly(1, change)
    assert (output, errors.count("RuntimeWarning"), runs) == ("off\n", 1, 1)
    assert "fails warpweave's self-test: a GEMM with a producer on sm_90" in errors and "isVolatile" in errors


def skip(*arguments):
    pass


@pytest.mark.on_ends
def test_a_lowering_without_proxy_fences_fails_unless_membar_adds_them(monkeypatch, empty_cache):
    for name in "add_fence_insertion", "add_proxy_fence_insertion":
        monkeypatch.setattr(nvidia.passes.ttnvgpuir, name, skip)
    name = "two dots with Triton's pipeliner on sm_90"
    monkeypatch.setattr(cases, "CASES", {name: cases.CASES[name]})
    warpweave.enable(["warp-pipeline"], strict=True)
    assert cases.first_failure().startswith(f"{name}: RaceError")
    warpweave.enable(strict=True)
    assert cases.first_failure() is None


@pytest.mark.spread
def test_a_gemm_that_the_passes_do_not_recognise_fails(monkeypatch, empty_cache):
    """This Triton chooses the MMAs of an older architecture."""
    stock = passes.ttir.add_convert_to_ttgpuir
    monkeypatch.setattr(passes.ttir, "add_convert_to_ttgpuir", lambda pm, _, *rest: stock(pm, "cuda:80", *rest))
    warpweave.enable(strict=True)
    assert cases.first_failure().startswith("a GEMM with a producer on sm_90: warp-pipeline declined")


@pytest.mark.spread
def test_a_wrong_result_fails(monkeypatch, empty_cache):
    from triton.language.semantic import TritonSemantic

    stock = TritonSemantic.full
    monkeypatch.setattr(TritonSemantic, "full", lambda self, shape, value, dtype: stock(self, shape, value + 1, dtype))
    warpweave.enable(strict=True)
    assert cases.first_failure().endswith("of 16,384 elements are wrong")


@pytest.fixture
def runs(monkeypatch, empty_cache):
    """Has an entry for each time that the cases ran. They fail, slowly enough for another thread to arrive."""
    runs = []
    monkeypatch.setattr(self_test, "_run_cases", lambda: runs.append(time.sleep(0.05)) or "planted")
    return runs


def test_the_verdict_is_kept_for_one_triton_and_one_build(runs, monkeypatch):
    threads = [threading.Thread(target=self_test.verdict, args=(False,)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (self_test.verdict(False), len(runs)) == ("planted", 1)
    for count, (owner, name) in enumerate([(self_test, "cache_key"), (triton.runtime.cache, "triton_key")], 2):
        monkeypatch.setattr(owner, name, lambda: "another")
        assert (self_test.verdict(False), len(runs)) == ("planted", count)


@pytest.mark.parametrize("damage", [b"", b'{"failure": nu', b"\xff", b"[]", b"{}"])
def test_a_damaged_verdict_is_no_pass(runs, damage):
    self_test.verdict(False)
    self_test._path().write_bytes(damage)
    assert (self_test.verdict(False), self_test.verdict(False), len(runs)) == ("planted", "planted", 2)


def test_a_cache_that_cannot_be_written(runs, empty_cache):
    empty_cache.write_text("a file")
    assert (self_test.verdict(False), len(runs)) == ("planted", 1)


def test_a_self_test_that_was_killed_leaves_no_verdict(monkeypatch, tmp_path, empty_cache):
    (python := tmp_path / "python").write_text("#!/bin/sh\necho a case\nkill -KILL $$\n")
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    assert self_test.verdict(False) == "it ended with status -9 in a case"
    assert not self_test._path().exists()


def test_a_tested_release_is_not_tested_again(runs):
    assert (availability.self_test_problem(), runs) == (None, [])


@pytest.mark.parametrize(
    ("wheel", "is_tested"),
    [
        ("triton-{}", True),
        ("triton-{}+warpweave.0.1.0.b1a2b3c4d", True),
        ("triton-{}+git1a2b3c4", False),
        ("triton-{}+git1a2b3c4.warpweave.0.1.0.b1a2b3c4d", False),
        ("pytorch_triton-{}", False),
    ],
)
def test_a_nightly_is_known_by_its_wheel(wheel, is_tested, tmp_path, monkeypatch):
    (tmp_path / f"{wheel.format(triton.__version__)}.dist-info").mkdir()
    monkeypatch.setattr(triton, "__file__", str(tmp_path / "triton/__init__.py"))
    assert versions.is_tested_build() == is_tested


def test_the_doctor_tests_afresh(runs, stub_driver, monkeypatch, capsys):
    from warpweave._cli import main

    monkeypatch.setattr(versions, "is_tested_build", lambda: False)
    assert main(["doctor"]) == 1
    assert "problem: this build of Triton fails the self-test: planted" in capsys.readouterr().out
    monkeypatch.setattr(self_test, "_run_cases", lambda: None)
    assert main(["doctor"]) == 0
    assert ["self-test", "passed"] in map(str.split, capsys.readouterr().out.splitlines())
    assert self_test.verdict(False) is None
