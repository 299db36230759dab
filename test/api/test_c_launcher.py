"""`triton.tools.compile` writes a C launcher for the warps that it asked for, so the kernel must keep them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import triton
from support import small_kernels
from triton.tools import compile as tool

import warpweave

ARGUMENTS = {"signature": "*fp16:16,*fp16:16,*fp16:16,i32:16", "grid": "1,1,1", "kernel_name": "matmul", "num_warps": 8}

# In place of a GPU, as Python starts.
NO_GPU = """
import triton, warpweave
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import ty_to_cpp

class NoGpu:
    map_python_to_cpp_type = staticmethod(ty_to_cpp)
    get_current_target = staticmethod(lambda: GPUTarget("cuda", 90, 32))

triton.runtime.driver.set_active(NoGpu())
"""


def launched_threads(folder):
    (source,) = folder.glob("*.c")
    return 32 * int(re.search(r"cuLaunchKernel.*?(\d+) \* 32", source.read_text())[1])


def needed_threads(ptx):
    return int(re.search(r"\.(?:reqntid|maxntid) (\d+)", ptx)[1])


def test_called_as_a_function(stub_driver, tmp_path, monkeypatch, forced):
    stub_driver.map_python_to_cpp_type = lambda _: "int"
    made, stock = [], triton.compile
    monkeypatch.setattr(triton, "compile", lambda *args, **kwargs: made.append(stock(*args, **kwargs)) or made[-1])
    monkeypatch.setattr(sys, "path", list(sys.path))
    warpweave.enable(strict=True)
    tool.compile_kernel(tool.CompileArgs(path=small_kernels.__file__, out_path=tmp_path / "matmul", **ARGUMENTS))
    (compiled,) = made
    assert launched_threads(tmp_path) == needed_threads(compiled.asm["ptx"]) == 256
    decisions = {decision.pass_name: decision for decision in warpweave.report(compiled)}
    assert "triton.tools.compile" in decisions["warp-pipeline"].reason and "membar" in decisions
    assert needed_threads(small_kernels.compile_matmul().asm["ptx"]) == 384, "other callers still get a producer"


@pytest.mark.parametrize("program", [["-m", tool.__name__], [tool.__file__]], ids=["module", "script"])
def test_run_as_a_program(program, tmp_path, empty_cache, forced):
    (tmp_path / "sitecustomize.py").write_text(NO_GPU)
    path = os.pathsep.join([str(tmp_path), *sys.path])
    options = [f"--{name.replace('_', '-')}={value}" for name, value in ARGUMENTS.items()]
    command = [sys.executable, *program, small_kernels.__file__, *options, f"--out-path={tmp_path / 'matmul'}"]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": path, "WARPWEAVE": "1"}, check=True)
    (ptx,) = Path(empty_cache).glob("*/matmul.ptx")
    assert launched_threads(tmp_path) == needed_threads(ptx.read_text()) == 256
    assert "warp-pipeline" in ptx.with_suffix(".json").read_text()
