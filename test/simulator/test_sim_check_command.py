"""`warpweave check`, and the timeline."""

import importlib.util
import itertools
import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import triton
from sim_harness import MINOR

from warpweave._cli import main
from warpweave._simulator.host import checker

KERNEL = """
import sys
import triton
import triton.language as tl

@triton.jit
def double(x, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, 2 * tl.load(x + at, at < size), at < size)
"""
NUMPY = KERNEL + "import numpy as np\nx = np.ones(100, np.float32)\n"
RIGHT = NUMPY + "double[(4,)](x, 100, 32)\nprint(x.sum(), sys.argv[1:])\n"
WRONG = "double[(4,)](x, 101, 32)"
EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "race.py"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "warpweave._simulator.host.session.when_imported", lambda *_: None
    )  # would redirect this process's torch

    def run(script, *arguments):
        if not isinstance(script, Path):
            Path("script.py").write_bytes(script.encode())
            script = "script.py"
        try:
            status = main(["check", str(script), *arguments])
        except SystemExit as exit:
            status = exit.code
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run


@pytest.mark.parametrize("target", ["sm_90", "gfx942", "gfx950"])
def test_a_correct_script_runs_with_its_values_and_its_arguments(check, target):
    done = check(RIGHT, "--target", target, "--seed=3", "--size", "--seed", "4")
    assert (done.returncode, done.stdout) == (0, "200.0 ['--size', '--seed', '4']\n")
    assert "ok  double, grid (4, 1, 1)" in done.stderr
    assert done.stderr.endswith(f"no fault in 1 launch for {target}\n")


def test_a_script_with_a_byte_order_mark_and_crlf(check):
    assert check("\ufeff" + RIGHT.replace("\n", "\r\n")).stdout == "200.0 []\n"


@pytest.mark.parametrize("launch", [WRONG, f"try:\n    {WRONG}\nexcept Exception:\n    pass"])
def test_a_fault_is_reported_without_a_traceback_even_if_the_script_catches_it(check, launch):
    done = check(NUMPY + launch)
    assert done.returncode == 1
    assert done.stderr.startswith("BoundsError: double, program (3, 0, 0): element 100 is out of bounds of x")
    assert "script.py:9" in done.stderr and "Traceback" not in done.stderr


def test_the_example_races_in_stock_triton_before_3_9_and_not_with_the_passes(check):
    stock = check(EXAMPLE)
    assert (stock.returncode, "RaceError: " in stock.stderr) == ((1, True) if MINOR < 9 else (0, False))
    assert check(EXAMPLE, "--passes", "1").returncode == 0


def test_every_config_of_an_autotuner_is_checked(check):
    tuned = NUMPY + "tuned = triton.autotune([triton.Config({'BLOCK': n}) for n in (32, 64)], [])(double)\n"
    assert check(tuned + "tuned[(2,)](x, 100)").returncode == 0
    assert "element 100 is out of bounds" in check(tuned + "tuned[(2,)](x, 128)").stderr


TUNED = (
    "tuned = triton.autotune([triton.Config({'BLOCK': n}) for n in (32, 64)], [], cache_results=True)(double)\n"
    "tuned[(2,)](x, int(sys.argv[1]))\n"
)


@pytest.mark.parametrize(
    "choice",
    [
        "",
        "os.environ['TRITON_CACHE_DIR'] = REAL",
        "triton.knobs.cache.dir = REAL",
        "os.environ.pop('TRITON_CACHE_DIR'); os.environ['TRITON_HOME'] = REAL",
        "triton.knobs.cache.manager_class = lambda key: open(REAL + '/opened', 'w')",
        "os.environ['TRITON_CACHE_MANAGER'] = 'absent:Manager'",
    ],
)
def test_tritons_real_cache_is_neither_read_nor_written(check, empty_cache, choice):
    empty_cache.mkdir()
    environment = dict(os.environ)
    script = f"{NUMPY}import os\nREAL = {str(empty_cache)!r}\n{choice}\n{TUNED}"
    assert check(script, "100").returncode == 0
    assert not list(empty_cache.iterdir())
    assert "element 100 is out of bounds" in check(script, "128").stderr
    os.environ.pop("TRITON_HOME", None)
    environment.pop("TRITON_HOME", None)
    assert dict(os.environ) == environment and triton.knobs.cache.dir == str(empty_cache)


@pytest.mark.parametrize("name", ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "FLAGGEMS_CACHE_DIR"])
def test_libraries_and_child_processes_get_a_temporary_folder(check, tmp_path, monkeypatch, name):
    monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("FLAGGEMS_DB_URL", f"sqlite:///{tmp_path}/tunings.db")
    script = RIGHT + (
        f"import os, subprocess, unittest.mock\nwith unittest.mock.patch.dict(os.environ, {name}={str(tmp_path)!r}):\n"
        f"    print(os.getenv('FLAGGEMS_DB_URL'), os.environ['{name}'], subprocess.getoutput('echo ${name}'))\n"
    )
    database, folder, childs = check(script).stdout.splitlines()[-1].split()
    assert (database, childs) == ("None", folder) and not os.path.exists(folder)


def test_made_up_records_do_not_mislead_and_the_changelog_clears_them(check, empty_cache, stub_driver):
    """They are stored as `check` once did: by Triton's autotuner, with a time of 1.0 for each config."""
    Path("script.py").write_text(NUMPY)
    double, pointer = runpy.run_path("script.py")["double"], triton.MockTensor(triton.language.float32)
    for blocks, time in ((32, 64), 1.0), ((16, 32), 0.25):
        configs = [triton.Config({"BLOCK": block}) for block in blocks]
        tuner = triton.autotune(configs, [], cache_results=True, do_bench=lambda *_, time=time, **__: [time] * 3)
        tuner(double)[(2,)](pointer, 100)
    assert len(list(empty_cache.glob("*/*.autotune.json"))) == 2
    assert "element 100 is out of bounds" in check(NUMPY + TUNED, "128").stderr
    changelog = (EXAMPLE.parents[1] / "CHANGELOG.md").read_text()
    subprocess.run(re.search(r"```sh\n(find .*?)```", changelog, re.DOTALL)[1], shell=True, check=True)
    (kept,) = empty_cache.glob("*/*.autotune.json")
    assert "0.25" in kept.read_text()


def test_a_long_launch_shows_its_progress(check, monkeypatch):
    monkeypatch.setattr(checker, "_IN_LOG", 0.0)
    log = check(NUMPY + "double[(10,)](x, 100, 32)").stderr
    assert re.search(r"double: 2 of 10 programs after \d+ s\n", log)
    assert re.search(r"double: 9 of 10 programs after \d+ s, about \d+ s to go\n", log)


def test_the_scripts_own_failure_is_passed_on(check):
    assert check(RIGHT + "sys.exit(7)").returncode == 7
    done = check(RIGHT + "assert x.sum() == 1")
    assert done.returncode == 1 and "AssertionError" in done.stderr and "no fault" not in done.stderr


@pytest.mark.parametrize(
    ("script", "arguments", "words"),
    [
        (Path("absent.py"), (), "no such script: absent.py"),
        (KERNEL, (), "launched no Triton kernel"),
        (RIGHT, ("--target", "sm_75"), "unknown target 'sm_75'; the targets are sm_90"),
        (RIGHT, ("--passes", "faster"), "faster"),
        (RIGHT, ("--max-steps", "0"), "--max-steps must be positive"),
        (RIGHT, ("--timeline", "script.py"), "would overwrite script.py"),
        (RIGHT, ("--timeline", "absent/trace.json"), "cannot write absent/trace.json"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_input(check, script, arguments, words):
    done = check(script, *arguments)
    assert done.returncode != 0 and words in done.stderr and "Traceback" not in done.stderr


def test_the_timeline_is_whole_after_a_fault(check):
    assert check(NUMPY + "double[(4,)](x, 100, 32)\n" + WRONG, "--timeline", "trace.json").returncode == 1
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [e["args"]["name"] for e in events if e["name"] == "process_name"] == ["double, program (0, 0, 0)"] * 2


def test_the_timeline_has_a_row_for_each_warp_with_its_work_and_waits(check, forced):
    script = "from sim_examples import *\nt = allocate(p := shrink('gemm_nt'))\nbind('gemm_nt', p, t)(warpweave=True)"
    assert check(script, "--timeline", "trace.json").returncode == 0
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names = {e["tid"]: f"{e['args']['name']} {e['tid']}" for e in events if e["name"] == "thread_name"}
    rows = {name: [e for e in events if e["ph"] == "X" and e["tid"] == tid] for tid, name in names.items()}
    assert set(rows) == {f"warp {n}, thread {32 * n or 1}" for n in range(12)} | {
        f"wgmma, up to thread {n}" for n in (127, 255)
    }
    assert {"ttg.async_copy_global_to_local", "wait: mbarrier"} <= {e["name"] for e in rows["warp 8, thread 256"]}
    assert {"wait: wgmma", "tt.store"} <= {e["name"] for e in rows["warp 0, thread 1"]}
    assert all("tl.dot(" in e["args"]["code"] for e in rows["wgmma, up to thread 127"])
    for row in rows.values():  # Perfetto drops slices that overlap
        assert all(round(a["ts"] + a["dur"], 3) <= b["ts"] for a, b in itertools.pairwise(row))


def test_the_verdict_is_the_last_thing_that_the_process_prints(tmp_path):
    (tmp_path / "script.py").write_text(RIGHT)
    command = [sys.executable, "-m", "warpweave", "check", tmp_path / "script.py"]
    assert subprocess.run(command, capture_output=True, text=True).stderr.endswith("no fault in 1 launch for sm_90\n")


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_a_script_written_for_a_gpu_runs_unchanged(tmp_path):
    (tmp_path / "script.py").write_text(
        KERNEL + "import torch\nassert torch.cuda.is_available()\n"
        "x = torch.ones(100, device='cuda', dtype=torch.bfloat16) + torch.ones(100).cuda().to(torch.bfloat16)\n"
        "double[lambda meta: (triton.cdiv(100, meta['BLOCK']),)](x, 100, BLOCK=32)\n"
        "torch.cuda.synchronize()\nprint(x.sum().item())\n"
    )
    command = [sys.executable, "-m", "warpweave", "check", tmp_path / "script.py"]
    done = subprocess.run(command, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "400.0\n"), done.stderr
