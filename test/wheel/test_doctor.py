import re

import pytest
import triton
from triton.backends.compiler import GPUTarget

import warpweave
from warpweave._cli import doctor


def test_a_sound_machine(command, stub_driver):
    warpweave.enable(["membar"], strict=True)
    result = command("doctor")
    assert result.returncode == 0 and "Nothing keeps the passes from running." in result.stdout
    for row in (f"warpweave +{warpweave.__version__}", f"Triton +{triton.__version__}", "target +cuda sm_90"):
        assert re.search(f"^{row}", result.stdout, re.MULTILINE)
    assert "membar, strict" in result.stdout and "the passes are off" not in result.stdout


def test_being_off_is_only_a_note(command, stub_driver):
    result = command("doctor")
    assert result.returncode == 0 and "note: the passes are off" in result.stdout


def test_blackwell_is_no_problem(command, stub_driver):
    stub_driver.target = GPUTarget("cuda", 100, 32)
    result = command("doctor")
    assert result.returncode == 0 and "note: on sm_100 there are TLX and membar" in result.stdout


def no_gpu():
    raise RuntimeError("0 active drivers")


FAULTS = {
    "no pass is written for sm_80": lambda patch, gpu: patch.setattr(gpu, "target", GPUTarget("cuda", 80, 32)),
    "Triton finds no GPU (RuntimeError: 0": lambda patch, gpu: patch.setattr(gpu, "get_current_target", no_gpu),
    "the passes run on Triton 3.6.0": lambda patch, gpu: patch.setattr(triton, "__version__", "3.5.1"),
    "WARPWEAVE='maybe'": lambda patch, gpu: patch.setenv("WARPWEAVE", "maybe"),
    "TRITON_INTERPRET is set": lambda patch, gpu: patch.setenv("TRITON_INTERPRET", "1"),
    "no extension": lambda patch, gpu: patch.setattr(doctor, "extension_problem", lambda: "no extension"),
    "Triton cannot be imported": lambda patch, gpu: patch.setitem(doctor.sys.modules, "triton", None),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_problem(command, stub_driver, monkeypatch, message):
    FAULTS[message](monkeypatch, stub_driver)
    result = command("doctor")
    assert result.returncode == 1 and f"problem: {message}" in result.stdout
    assert result.stdout.count("problem:") == 1 and "Nothing keeps" not in result.stdout
