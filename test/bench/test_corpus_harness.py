"""The parts of the suites of other projects' kernels that need neither their packages nor a GPU."""

import multiprocessing
import os

import pytest
import triton
import triton.language as tl

import warpweave
from warpweave._simulator.driver import simulating

torch = pytest.importorskip("torch")

from bench.corpus import suite as corpus  # noqa: E402
from bench.harness.packages import offline, on_gpu  # noqa: E402
from bench.harness.packages.case import Case, Package  # noqa: E402
from bench.harness.packages.launches import Launch, Snapshot  # noqa: E402
from bench.harness.packages.tuning_run import Result, Row  # noqa: E402
from bench.harness.report import Report  # noqa: E402
from bench.harness.workers import Worker  # noqa: E402
from bench.serving import suite as serving  # noqa: E402


def row(name, stock, ours, has_dot_loop=True):
    times = {None: stock, "default": ours}
    results = [Result(str(at), side, "why", False, time) for side in times for at, time in enumerate(times[side])]
    return Row(name, has_dot_loop, results, results, [])


def test_each_side_has_its_best_config_and_only_compute_bound_loops_count(capsys):
    rows = {
        "gems_gemms": [row("a", [4, 8], [3, 2]), row("b", [9], [2]), row("no loop", [7], [1], has_dot_loop=False)],
        "gems_stream_k": [row("a", [50], [1])],
        "gems_rows": [row("memory-bound", [9], [10])],
    }
    assert not corpus.tabulate(Report("corpus", None), rows, ["default"])
    printed = capsys.readouterr().out
    assert "The geomean of these 2 is 3.00" in printed
    assert "The least of all is 0.900" in printed


def test_a_serving_case_is_the_sum_of_its_launches(capsys):
    def launch(*seconds):
        sides = zip((None, "default", "producer"), seconds, strict=True)
        results = [Result("its own", side, "why", False, 1e-6 * time) for side, time in sides]
        return Row("kernel", True, results, results, [])

    report = Report("serving", None)
    rows = {name: [launch(9, 3, 4), launch(3, 3, 1)] for name in serving.CASES}
    assert serving.tabulate(report, rows, ["default", "producer"])
    assert report.tables["speed"].rows[0][1:6] == pytest.approx([12, 2, 3, 2, None])
    assert not serving.tabulate(report, {**rows, "lora": [launch(9, 10, 9)]}, ["default", "producer"])
    assert "least: 0.900; floor 0.98, MISSED" in capsys.readouterr().out


@triton.jit
def append(cursor, log):
    at = tl.atomic_add(cursor, 1)
    tl.store(log + at, 1.0)


@triton.jit
def scale(x, y, factor, SIZE: tl.constexpr):
    tl.store(y + tl.arange(0, SIZE), tl.load(x + tl.arange(0, SIZE)) * factor)


def three_launches(pick):
    cursor, x, y = torch.zeros(1, dtype=torch.int32), torch.zeros(1), torch.zeros(1)
    append[(1,)](cursor, x)  # Run on its own results, it would write out of bounds.
    scale[(1,)](x, x, 3, 1)
    scale[lambda meta: (meta["SIZE"],)](x, y, 5, SIZE=1, num_warps=2)
    assert (cursor.item(), x.item(), y.item()) == (1, 3, 15)


def library(pick):
    return torch.ones(1).clone


def measure_in_the_simulator():
    offline._become_gpu()
    os.setpriority = lambda *_: None  # or the other tests would starve its compiles
    report, cases = Report("suite", None), {"case": Case(Package("torch", ""), three_launches, library=library)}
    with simulating("sm_90", lambda compiled, grid, args: warpweave.simulate(compiled, grid, *args)):
        on_gpu.measure(cases, ["default"], report, every_launch=True)
    return report.failures, report.details


def test_no_launch_is_timed_on_results_that_change_it():
    worker = Worker(multiprocessing.get_context("spawn"))
    try:
        failures, details = worker.call(measure_in_the_simulator)
    finally:
        worker.close()
    assert failures == []
    launches = details["case"]["launches"]
    assert [launch["restored"] for launch in launches] == [True, True, False]
    assert all(launch["library"] for launch in launches)
    facts = launches[2]["finalists"][0]["facts"]
    assert (facts["grid"], facts["integers"], facts["constants"]) == ([1], {"factor": 5}, {"SIZE": 1})
    assert facts["options"]["num_warps"] == 2 and facts["registers"] > 0


def test_a_snapshot_covers_whole_storages():
    whole = torch.ones(8)
    snapshot = Snapshot(Launch(None, None, (whole[:2], 3), {}))
    whole[7] = 1.001
    assert not snapshot.holds() and snapshot.holds(0.01)
    whole[7] = torch.nan
    assert not snapshot.holds(0.01)
    snapshot.restore()
    assert snapshot.holds() and whole[7] == 1
