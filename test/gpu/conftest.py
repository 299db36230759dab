"""The GPU tests run their kernels in a child process, which a watchdog kills if one hangs."""

import collections
import importlib.util
import multiprocessing
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    if not Path("/dev/nvidiactl").exists():
        reason = "needs an NVIDIA GPU"
    elif importlib.util.find_spec("torch") is None:
        reason = "needs PyTorch"
    else:
        return
    for item in items:
        if "gpu_worker" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(scope="session")
def gpu_worker():
    """`gpu_worker.call(function, *args)` runs a module's function on the GPU, with every rewrite forced."""
    from bench.harness.workers import Worker
    from support.gpu import harness

    # Not forked from pytest, which may have used CUDA; a server makes the restart after a failure quick.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "triton"])
    worker = Worker(context)
    try:
        if not worker.call(harness.start):
            pytest.skip("needs a Hopper GPU that PyTorch can use")
        yield worker
    finally:
        worker.close()


@pytest.fixture
def check(gpu_worker, request):
    """Fails unless each problem gives the reference's values and stock's bits, every time.

    With `rewritten`, it also fails if warp-pipeline declines, as the comparison would then prove little.
    """
    from support.gpu import harness

    def run(problems, config, *, rewritten=True, trust_stock=True):
        outcome = gpu_worker.call(harness.compare, problems, config, trust_stock)
        request.node.user_properties += [("declined", reason) for reason in outcome.declined]
        if outcome.faults:
            pytest.fail("\n".join(outcome.faults), pytrace=False)
        if rewritten and outcome.declined:
            pytest.fail(f"right values, but warp-pipeline declined: {'; '.join(outcome.declined)}", pytrace=False)

    return run


def pytest_terminal_summary(terminalreporter):
    tests_by_reason = collections.defaultdict(list)
    for report in terminalreporter.getreports("passed"):
        for name, reason in report.user_properties:
            if name == "declined":
                tests_by_reason[reason].append(report.nodeid.rpartition("::")[2])
    if tests_by_reason:
        terminalreporter.section("passed, but not pipelined")
    for reason, tests in tests_by_reason.items():
        terminalreporter.line(f"{reason}: {' '.join(tests)}")
