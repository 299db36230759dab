"""`pytest --warpweave-check`: each test's launches run in the simulator, and a fault fails that test."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import Any

import pytest

from ._cli.check_options import OPTIONS, UNSUPPORTED_STATUS, checking
from ._errors import UserError

_KIND = "warpweave_check"


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("warpweave")
    group.addoption("--warpweave-check", action="store_true", help="check Triton kernels on the CPU, with no GPU")
    for name, settings in OPTIONS.items():
        group.addoption(f"--warpweave-{name}", **settings)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    """A `conftest.py` may already ask for the GPU."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: Any) -> None:
    _start(config, config.option)


def _start(config: Any, options: Any) -> None:
    def option(name: str) -> Any:
        return getattr(options, f"warpweave_{name}".replace("-", "_"))

    if not getattr(options, "warpweave_check", False) or config.pluginmanager.has_plugin(_KIND):
        return
    stack = contextlib.ExitStack()
    try:
        checker = stack.enter_context(checking(option, None))
    except UserError as error:
        raise pytest.UsageError(f"--warpweave-check: {error}") from None
    config.add_cleanup(stack.close)
    config.pluginmanager.register(_Check(checker, option("target")), _KIND)


class _Check:
    def __init__(self, checker: Any, target: str) -> None:
        self._checker, self._target = checker, target
        self._coverage = type(checker.coverage)()
        self._faults = self._unsupported = 0

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, Any]:
        report = yield
        self._judge(report, (str(item.path), (item.location[1] or 0) + 1))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, Any]:
        """Importing a module may launch kernels too."""
        report = yield
        self._judge(report, None)
        return report

    def _judge(self, report: Any, place: tuple[str, int] | None) -> None:
        """A fault counts even if the test catches it, or is expected to fail. The report carries it across xdist."""
        from ._simulator import UnsupportedError

        checker = self._checker
        errors, skipped, coverage = checker.faults[:], checker.skipped[:], checker.coverage
        checker.faults[:], checker.skipped[:], checker.coverage = [], [], type(coverage)()
        faults = sum(not isinstance(error, UnsupportedError) for error in errors)
        setattr(
            report,
            _KIND,
            {"coverage": coverage.to_dict(), "faults": faults, "unsupported": bool(errors and not faults)},
        )
        if errors:
            report.outcome = "failed"
            report.longrepr = "\n".join(f"{type(error).__name__}: {error}" for error in errors)
            vars(report).pop("wasxfail", None)
        elif skipped and place:
            report.outcome, report.longrepr = "skipped", (*place, f"Skipped: {str(skipped[0]).splitlines()[0]}")
            vars(report).pop("wasxfail", None)
        elif report.failed and coverage.is_incomplete:
            report.sections.append(("warpweave", "Only a sample was run, so the values are incomplete."))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if found := getattr(report, _KIND, None):
            self._coverage.add(found["coverage"])
            self._faults += found["faults"]
            self._unsupported += found["unsupported"]

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.testsfailed and session.testsfailed == self._unsupported:
            session.exitstatus = UNSUPPORTED_STATUS

    def pytest_unconfigure(self, config: Any) -> None:
        """After pytest's own last line."""
        if (terminal := config.pluginmanager.get_plugin("terminalreporter")) and not hasattr(config, "workerinput"):
            unsupported = f"; {self._unsupported} unsupported, which --warpweave-skip-unsupported skips"
            text = self._coverage.summary(self._target, self._faults) + unsupported * bool(self._unsupported)
            terminal.write_line(f"warpweave: {text}")
