"""`--report` and `--report-json`."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import children

RUN = ("-m", "warpweave", "run")

PRELUDE = """
import multiprocessing, os, signal
from support import stub_gpu
gpu = stub_gpu.install()
import triton, triton.language as tl
from support.small_kernels import POINTER, matmul, new_fill

fill, half = new_fill(), triton.MockTensor(tl.float16)
gpu.cost = lambda metadata: {"fill": 1.0}.get(metadata.name, 10.0 if metadata.num_warps == 12 else 6.0)

def fills(count):
    for _ in range(count):
        fill[(1,)](POINTER, 32)

def gemms(count):
    for _ in range(count):
        matmul[(1,)](half, half, half, 4096, num_warps=8)
"""


@pytest.fixture
def reported(python, tmp_path):
    """Runs a program on a stub GPU. Gives the result, and the report's rows by kernel and schedule."""

    def run(program, *options):
        (tmp_path / "program.py").write_text(PRELUDE + program)
        result = python(
            *RUN,
            *options,
            "--report-json",
            "report.json",
            "program.py",
            PYTHONPATH=children.path(),
            WARPWEAVE_FORCE="1",
        )
        assert result.returncode == 0, result.stderr
        report = json.loads((tmp_path / "report.json").read_text())
        return result, {(row["name"], row["schedule"]): row for row in report["kernels"]}

    return run


def test_one_table_for_all_processes_however_they_end(reported):
    program = """
def worker(count, end):
    fills(count)
    os._exit(0) if end is None else os.kill(os.getpid(), end)

if __name__ == "__main__":
    fills(1)
    gemms(3)
    matmul.warmup(half, half, half, 4096, grid=(1,), num_warps=8, warpweave=False)
    for method, count, end in ("fork", 2, None), ("fork", 3, signal.SIGKILL), ("spawn", 4, signal.SIGTERM):
        process = multiprocessing.get_context(method).Process(target=worker, args=(count, end))
        process.start()
        process.join()
"""
    result, rows = reported(program, "--report")
    assert {name: (row["launches"], row["share"]) for (name, _), row in rows.items()} == {
        "matmul": (3, 0.75),
        "fill": (10, 0.25),
    }
    heading, _, first, *_, last = result.stderr.splitlines()
    assert heading == "warpweave report: 2 kernels, 13 launches, 4 processes"
    assert first.split()[:6] == ["matmul", "3", "75.0%", "default", "warp-pipeline", "applied"]
    assert first.endswith(rows["matmul", "default"]["decisions"][0]["reason"])
    assert last.split()[:3] == ["fill", "10", "25.0%"] and last.endswith("nothing for the passes to work on")


def test_graphs_and_many_launches(reported):
    program = """
import random
from warpweave._runtime import clock
state = random.getstate()
gemms(2)
graph = gpu.CUDAGraph()
for count in 9, 3:  # The second capture replaces the first.
    graph.capture_begin()
    gemms(count)
    gpu.capturing, gpu.capturing_elsewhere = False, True
    fills(1)
    gpu.capturing_elsewhere = False
    graph.capture_end()
for _ in range(6):
    graph.replay()
launch = fill.warmup(POINTER, 32, grid=(1,)).run
for _ in range(100_000):
    launch(1, 1, 1, 0, None, None)
print(gpu.spins, random.getstate() == state)
gpu.busy = True
for _ in range(2 * clock._MOST_PENDING):
    clock.is_ready(0) and clock.measure(int, int, 0)
print(len(clock._pending))
gpu.busy = False
"""
    result, rows = reported(program, "--passes", "0")
    spins, same_state, pending = result.stdout.split()
    assert 100 < int(spins) < 400 and (same_state, pending, result.stderr) == ("True", "1024", "")
    counts = {key: (row["launches"], row["replayed"], round(row["milliseconds"])) for key, row in rows.items()}
    assert counts == {("matmul", None): (20, 18, 120), ("fill", None): (100_002, 0, 100_002)}


def test_with_tuning_each_schedule_has_its_launches_and_its_own_time(reported):
    _, rows = reported("gemms(60)", "--tune")
    assert {schedule: (row["launches"], round(row["milliseconds"])) for (_, schedule), row in rows.items()} == {
        "default": (6, 60),
        "producer-one-program": (5, 50),
        "tma+producer": (5, 50),
        "tma+triton": (5, 30),
        "tma+triton-4-stages": (5, 30),
        "triton": (24, 144),
        "triton-2-stages": (5, 30),
        "triton-4-stages": (5, 30),
    }


def test_without_the_option_launches_are_stock(python):
    program = "import triton; print(hasattr(triton.compiler.CompiledKernel._init_handles, '__wrapped__'))"
    outputs = [python(*RUN, *option, sys.executable, "-c", program).stdout for option in ([], ["--report"])]
    assert outputs == ["False\n", "True\n"]


def test_check_counts_forked_children_and_outlasts_the_script(python, tmp_path):
    (tmp_path / "program.py").write_text(
        "import os, sys, numpy\nfrom support.small_kernels import new_fill\nfill = new_fill()\n"
        "fill[(1,)](numpy.zeros(32, 'f'), 32)\nchild = os.fork()\nfill[(1,)](numpy.zeros(32, 'f'), 32)\n"
        "child and os.wait() and print(sys.argv[1:], flush=True)\nos._exit(5)"
    )
    result = python("-m", "warpweave", "check", "program.py", "--report", "--", "--report", PYTHONPATH=children.path())
    assert (result.returncode, result.stdout) == (5, "['--report']\n")
    heading, columns, row = result.stderr.splitlines()[-3:]
    assert heading == "warpweave report: 1 kernel, 3 launches, 2 processes" and "time" not in columns
    assert row.endswith("compiled by stock Triton alone")


@pytest.mark.parametrize(
    ("end", "status"), [("exit 7", 7), ("kill -TERM $$", -signal.SIGTERM), ("kill -KILL $$", -signal.SIGKILL)]
)
def test_input_output_and_status_pass_through(python, end, status):
    result = python(*RUN, "--report", "sh", "-c", f"cat; {end}", stdin="typed\n")
    assert (result.returncode, result.stdout) == (status, "typed\n")
    assert result.stderr == "warpweave report: no Triton kernel was compiled or launched\n"


LISTENER = """
import os, signal
numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGRTMIN]
print(len(signal.pthread_sigmask(signal.SIG_BLOCK, numbers)), flush=True)
while True:
    print(signal.sigwaitinfo(numbers).si_signo, flush=True)
"""


def test_each_signal_arrives_once():
    command = [sys.executable, *RUN, "--report-json", os.devnull, sys.executable, "-c", LISTENER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            assert process.stdout.readline() == "0\n"
            # A real-time signal comes after any other that is pending, and two of them are never merged.
            for send in os.killpg, os.kill, os.killpg, os.kill:
                for sender, number in (send, signal.SIGINT), (send, signal.SIGTERM), (os.kill, signal.SIGRTMIN):
                    sender(process.pid, number)
                    assert process.stdout.readline() == f"{number:d}\n"
        finally:
            process.kill()
        assert process.stdout.read() == "", "the program ends with the command"


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("absent/r.json", "cannot write absent/r.json"),
        (".", "cannot write ."),
        ("job", "--report-json would overwrite"),
    ],
)
def test_a_bad_file_is_refused_before_the_program_starts(python, tmp_path, command, file, message):
    (tmp_path / "job").write_text("print('started')")
    result = python("-m", "warpweave", command, "--report-json", file, "job")
    assert (result.returncode, result.stdout, (tmp_path / "job").read_text()) == (1, "", "print('started')")
    assert result.stderr.startswith(f"warpweave {command}: error: {message}")
