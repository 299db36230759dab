"""`warpweave check`, and the timeline."""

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
from support.harness import MINOR, spread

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


@spread
def test_the_binary_that_a_launch_chooses_is_checked(check, monkeypatch):
    warps = []
    monkeypatch.setattr(checker.Checker, "__call__", lambda *args: warps.append(args[1].metadata.num_warps))
    script = """
import numpy as np
from support.small_kernels import matmul
for depth in 32, 4096:
    matmul[(1,)](*np.ones((3, 128), np.float16), depth, num_warps=8, warpweave=True)
"""
    check(script)
    assert warps == [8, 12]


@pytest.mark.parametrize("target", ["sm_90", "gfx942", "gfx950"])
def test_a_correct_script_runs_with_its_values_and_its_arguments(check, target):
    done = check(RIGHT, "--target", target, "--seed=3", "--size", "--seed", "4")
    assert (done.returncode, done.stdout) == (0, "200.0 ['--size', '--seed', '4']\n")
    assert "ok  double, grid (4, 1, 1)" in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"no fault in 1 launch for {target}; not checked: paths that")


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
        (RIGHT, ("--target", "sm_75"), "unknown target 'sm_75'; the targets are sm_80"),
        (RIGHT, ("--passes", "faster"), "faster"),
        (RIGHT, ("--programs", "0"), "--programs must be positive"),
        (Path("-m"), ("absent",), "no such module: absent"),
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
    script = "from support.simulator.examples import *\n"
    script += "t = allocate(p := shrink('gemm_nt'))\nbind('gemm_nt', p, t)(warpweave=True)"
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
    assert subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1].startswith("no fault in 1")


def last_line(done):
    return done.stderr.splitlines()[-1]


def test_a_module(check):
    Path("kernels.py").write_text(RIGHT)
    assert check(Path("-m"), "kernels", "--seed", "1", "-x").stdout == "200.0 ['-x']\n"


def test_a_grid_past_the_limit_is_refused_unless_it_is_sampled(check):
    script = NUMPY + "double[(10**9,)](x, 100, 32)\nprint(x.sum())"
    refused, sampled = check(script), check(script, "--programs", "4")
    assert refused.returncode == 3 and "the limit is 100,000" in refused.stderr and "--programs N" in refused.stderr
    assert sampled.returncode == 0 and "a sample of 4 programs" in sampled.stderr
    assert "values are incomplete; not checked: 999,999,996 programs of double" in last_line(sampled)


UNKNOWN = """
@triton.jit
def vote(x):
    tl.store(x, tl.inline_asm_elementwise("activemask.b32 $0;", "=r", [], tl.int32, False, 1))
"""


def test_what_is_unsupported_has_its_own_status_and_can_be_skipped(check):
    script = f"{NUMPY}{UNKNOWN}vote[(1,)](x)\n"
    done = check(script)
    assert done.returncode == 3 and done.stderr.startswith("UnsupportedError: vote") and "activemask" in done.stderr
    skipped = check(script + "double[(4,)](x, 100, 32)", "--skip-unsupported")
    assert skipped.returncode == 0 and "not checked: 1 launch of vote, unsupported" in last_line(skipped)
    assert check(script + WRONG, "--skip-unsupported").returncode == 1


def test_the_last_line_counts_the_lines_that_are_intended(check):
    script = NUMPY.replace("size), at < size)", "size), at < 100)  # warpweave: intended") + "double[(4,)](x, 90, 32)"
    assert "not checked: 1 line marked as intended" in last_line(check(script))
    assert "UndefinedValueError" in check(script.replace("intended", "")).stderr
    assert "not checked: masked loads with no" in last_line(check(script.replace("intended", ""), "--zero-fill"))


COPY = """
@triton.jit
def copy(x, y):
    tl.store(y + tl.arange(0, 64), tl.load(x + tl.arange(0, 64)))
"""


def test_a_repeated_launch_is_checked_once_and_still_gives_its_values(check):
    loop = (
        "for turn in range(9):\n    y = np.zeros(64, np.float32)\n    copy[(1,)](x, y)\n    print(y.sum(), end=' ')\n"
    )
    done = check(NUMPY + COPY + loop + "    x[3] += turn == 6\n")
    assert done.stdout == "64.0 " * 7 + "65.0 " * 2 and last_line(done).startswith(
        "no fault in 2 launches and 7 repeats"
    )
    assert check(NUMPY + "for _ in range(3):\n    double[(4,)](x, 100, 32)\nprint(x[0])").stdout == "8.0\n"


def test_a_benchmark_checks_a_sample_with_the_edges(check):
    script = (
        NUMPY
        + "x = np.ones(32 * 10**6, np.int8)\ntriton.testing.do_bench(lambda: double[(10**6,)](x, x.size + {}, 32))"
    )
    assert "outside the sample" in last_line(check(script.format(0)))
    assert "BoundsError" in check(script.format("32 * 2").replace("(10**6,)", "(10**6 + 1,)")).stderr


SUITE = f"""{NUMPY}{UNKNOWN}
import pytest

def test_wrong():
    {WRONG}

@pytest.mark.xfail
def test_caught():
    with pytest.raises(Exception):
        {WRONG}

def test_unsupported():
    vote[(1,)](x)

def test_right():
    double[(4,)](y := np.ones(100, np.float32), 100, 32)
    assert y.sum() == 200 and triton.runtime.driver.active.get_current_target().arch == 89
"""


@spread
@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("warpweave check --target sm_89 -m pytest", 1, r"(?s)BoundsError.*3 failed, 1 passed.*2 faults in 3 launches"),
        (
            "pytest --warpweave-check --warpweave-target=sm_89 --warpweave-skip-unsupported -n 2",
            1,
            r"(?s)2 failed, 1 passed, 1 skipped.*2 faults in 3 launches for sm_89.*1 launch of vote, unsupported",
        ),
        ("warpweave check -m pytest --target sm_89 -k un", 3, "UnsupportedError"),
    ],
)
def test_pytest_fails_the_test_and_goes_on(tmp_path, command, status, words):
    (tmp_path / "test_kernels.py").write_text(SUITE)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    done = subprocess.run(
        [sys.executable, "-m", *command.split()], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == status and re.search(words, done.stdout), done.stdout + done.stderr
    assert done.stdout.splitlines()[-1].startswith("warpweave: ")
