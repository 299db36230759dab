"""The patched wheel in a clean environment. WARPWEAVE_TEST_WHEEL names an official wheel to use for the stand-in."""

import os
import subprocess
import sys
import venv

import pytest
from support import stand_in

SCRIPT = """
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def product(a, b, out, K):
    rows, depth = tl.arange(0, 128), tl.arange(0, 64)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        tile = rows[:, None] * K + k + depth[None, :]
        acc = tl.dot(tl.load(a + tile), tl.load(b + tile).T, acc)
    tl.store(out + rows[:, None] * 128 + rows[None, :], acc)

signature = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "K": "i32"}
source = triton.compiler.ASTSource(product, signature, {}, {(i,): [["tt.divisibility", 16]] for i in range(4)})
kernel = triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": 8})
print(kernel.metadata.num_warps, "ttg.warp_specialize" in kernel.asm["ttgir"])
try:
    import triton.language.extra.tlx as tlx
    print(tlx.async_tasks.__name__)
except ImportError:
    print("no TLX")
"""


def test_install_use_and_uninstall(command, tmp_path):
    pytest.importorskip("pip")
    source = os.environ.get("WARPWEAVE_TEST_WHEEL") or stand_in.write(tmp_path / "in.whl", stand_in.files())
    wheel = command("wheel", source, "-o", tmp_path).stdout.strip()
    root = tmp_path / "env"
    venv.create(root, symlinks=True)
    python = root / "bin" / "python"
    empty = set(root.rglob("*"))
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "WARPWEAVE"))}

    def run(*arguments, statuses=(0,), **variables):
        result = subprocess.run(arguments, cwd=tmp_path, env={**clean, **variables}, capture_output=True, text=True)
        assert result.returncode in statuses, result.stderr
        return result.stdout + result.stderr

    def pip(*arguments):
        run(sys.executable, "-m", "pip", "--isolated", "--python", python, "--disable-pip-version-check", *arguments)

    pin = "triton==" + os.path.basename(wheel).split("-")[1].partition("+")[0]
    pip("install", "--no-index", "--no-compile", wheel, pin)
    (tmp_path / "script.py").write_text(SCRIPT)
    assert run(python, "script.py", WARPWEAVE_FORCE="1", WARPWEAVE_STRICT="1") == "12 True\nasync_tasks\n"
    assert run(python, "script.py", WARPWEAVE_FORCE="1", WARPWEAVE="0") == "8 False\nno TLX\n"
    assert "WARPWEAVE='maybe'" in run(python, "-c", "import triton", statuses=(1,), WARPWEAVE="maybe")
    doctor = run(python, "-m", "triton._warpweave", "doctor", statuses=(0, 1), WARPWEAVE="membar")
    assert "+warpweave." in doctor and " membar\n" in doctor and "warpweave.pth" not in doctor
    pip("uninstall", "--yes", "triton")
    assert set(root.rglob("*")) == empty
