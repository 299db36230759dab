"""Everyday PyTorch under `warpweave check`, which changes it for good, and so gets a process of its own."""

import importlib.util
import os
import subprocess
import sys

import pytest
from support.children import ROOT


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_programs_that_were_written_for_a_gpu():
    cases = ROOT / "test/support/simulator/pytorch_programs.py"
    command = [sys.executable, "-m", "warpweave", "check", "-m", "pytest", "--noconftest", "--tb=short", cases]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    done = subprocess.run(command, env={**environment, "CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr
