"""The parts of the benchmark that need no GPU: the watchdog, the verdicts and the offline compile."""

import multiprocessing
import os
import signal
import time

import pytest
from bench.harness.workers import Worker, WorkerError, watch
from bench.hopper import tables
from bench.hopper.cases import SUITES, Goals
from bench.hopper.results import Build, Result, Trial
from examples.kernels import VARIANTS, compile_launch


def hang():
    watch("spinning", 0.1)
    time.sleep(60)


def crash():
    watch("crashing", 60)
    os.kill(os.getpid(), signal.SIGKILL)


def throw():
    watch("throwing", 60)
    raise ValueError("no good")


@pytest.mark.parametrize(
    ("job", "message"),
    [(hang, "spinning: hung"), (crash, "crashing: the process died"), (throw, "throwing: ValueError: no good")],
)
def test_a_failed_job_is_named_and_the_next_gets_a_new_process(job, message):
    worker = Worker(multiprocessing.get_context("spawn"))
    try:
        before = worker.call(os.getpid)
        with pytest.raises(WorkerError, match=message):
            worker.call(job)
        assert worker.call(os.getpid) != before
    finally:
        worker.close()


def result(goals, *, same_cubin=False, **seconds):
    trial = Trial("config", {"stock": Build(), "warpweave": Build()}, same_cubin)
    best = {"stock": "config", "warpweave": "config"}
    return Result("case", goals, "problem", 1e12, 1, [trial], best, {side: [x] for side, x in seconds.items()})


def test_goals_compare_speeds():
    measured = result(Goals(1.2, 0.93, 1.0), stock=1.25, warpweave=1.0, library=0.95)
    assert measured.verdicts() == {"stock_floor": True, "library_floor": True, "library_aim": False}
    assert "2 of 2 floors met, 0 of 1 aims met" in tables.summary([measured])


def test_a_goal_that_was_not_measured_is_missed():
    assert result(Goals(1.0, 0.9), stock=1.0).verdicts() == {"stock_floor": False, "library_floor": False}


@pytest.mark.parametrize(("floor", "stock", "met"), [(0.98, 0.9, True), (1.1, 1.2, False)])
def test_noise_between_equal_cubins_decides_nothing(floor, stock, met):
    assert result(Goals(floor), same_cubin=True, stock=stock, warpweave=1.0).verdicts() == {"stock_floor": met}


def test_only_a_config_that_stock_can_launch_must_fit():
    too_large = Build("out of shared memory", too_large=True)
    assert Trial("config", {"stock": too_large, "warpweave": too_large}).failures() == []
    assert len(Trial("config", {"stock": Build(), "warpweave": too_large}).failures()) == 1


def test_every_case_has_its_own_name_and_accepts_its_configs():
    cases = [case for suite in SUITES.values() for case in suite]
    assert len({case.name for case in cases}) == len(cases)
    for case in cases:
        for config in case.configs:
            assert min(case.problem.launch(case.problem.specs(), config).grid) > 0


@pytest.mark.parametrize("name", ["gemm_small_tile", "gemm_descriptor"])
def test_a_launch_finds_the_offline_compile(stub_driver, name):
    problem, config = VARIANTS[name]
    launch = problem.launch(problem.specs(), config)
    assert launch(warpweave=False).hash == compile_launch(launch, warpweave=False).hash
