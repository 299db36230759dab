"""Makes the simulator the GPU of this process."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

from ... import _settings
from ..._compat.availability import passes_can_run
from ..._compat.on_import import when_imported
from ..._errors import UserError
from ..._runtime import reporting
from ..._runtime.facts import chosen_for
from ..._runtime.reporting.count import count_simulated
from .. import driver
from . import benchmarks, graphs
from .checker import Checker
from .private_caches import private_caches


@contextlib.contextmanager
def checking(target: str, settings: _settings.Settings, checker: Checker) -> Iterator[None]:
    """What it does to PyTorch lasts for the rest of the process."""
    if os.environ.get("TRITON_INTERPRET", "0") not in ("", "0"):
        raise UserError("TRITON_INTERPRET is set, so no kernel would be compiled")
    if settings.passes:
        passes_can_run(strict=False)  # While the self-test's verdict is still within reach, in the user's cache.

    if is_reported := bool(_settings.report_folder()):
        reporting.install()

    def check(compiled: Any, *arguments: Any) -> None:
        if is_reported:
            count_simulated(compiled)
        checker(compiled, *arguments)

    def launch(compiled: Any, grid: tuple[int, ...], arguments: tuple[Any, ...]) -> None:
        graphs.run_or_capture(functools.partial(check, chosen_for(compiled, grid, arguments), grid, arguments))

    def count_children(event: str, arguments: tuple[Any, ...]) -> None:
        is_python = event == "subprocess.Popen" and os.fsdecode(arguments[0] or "") == sys.executable
        checker.coverage.processes += is_python or event == "os.fork"

    with (
        _settings.scope(settings),
        private_caches(),
        driver.simulating(target, launch),
        benchmarks.standing_in(checker),
    ):
        when_imported("torch", functools.partial(_redirect_pytorch, target, checker))
        sys.addaudithook(count_children)
        yield


def _redirect_pytorch(target: str, checker: Checker) -> None:
    from . import pytorch

    pytorch.redirect(target, checker.skips_large_gemm)
    checker.tells_devices_apart = pytorch.ops.is_tracking
