"""An untested Triton gets one warning and stock behaviour."""

import subprocess
import sys
from pathlib import Path

import pytest
import triton
from support import children

from warpweave._compat import versions

PROGRAM = """
import sys, warnings
import triton
triton.__version__ = "3.10.0"
from triton.runtime import jit
from support.small_kernels import compile_fill
stock, stock_key = compile_fill(), jit.compute_cache_key
warnings.simplefilter("always")
import warpweave
print("imported", file=sys.stderr)
warpweave.enable(strict=True)
warpweave.enable()
print(compile_fill().hash == stock.hash, compile_fill(warpweave=True).hash == stock.hash)
print(jit.compute_cache_key is stock_key, "warpweave._C" in sys.modules)
"""


def test_one_warning_and_stock_kernels(empty_cache):
    command = [sys.executable, "-c", PROGRAM]
    result = subprocess.run(command, env=children.environment(), capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["True", "True", "True", "False"]
    before, _, after = result.stderr.partition("imported\n")
    assert "warpweave" not in before
    assert after.count("warpweave is not tested with Triton 3.10.0, so its passes stay off") == 1
    assert "3.6.0, 3.7.0, 3.7.1, 3.8.0, 3.9.0" in after


@pytest.mark.parametrize(
    ("version", "minor", "supported", "fences"),
    [
        ("3.5.1", 5, False, False),
        ("3.6.1", 6, True, False),
        ("3.7.0+git1a2b3c4", 7, True, False),
        ("3.7.1+git1a2b3c4", 7, True, True),
        ("3.7.2", 7, True, True),
        ("3.9.0rc1", 9, True, True),
        ("3.10.0", 10, False, True),
        ("4.6.0", 6, False, True),
    ],
)
def test_which_versions_count(version, minor, supported, fences, monkeypatch):
    monkeypatch.setattr(triton, "__version__", version)
    assert (versions.triton_minor(), versions.is_supported(), versions.is_tested_build()) == (minor, supported, False)
    assert versions.fences_async_copies() == fences


def test_the_makefile_tests_every_listed_version():
    makefile = (Path(__file__).parents[2] / "Makefile").read_text()
    assert f"ALL_TRITONS := {' '.join(versions.TESTED)}\n" in makefile
