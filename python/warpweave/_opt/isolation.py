"""Calls a function in a forked process: Triton's parser aborts or overflows its stack on some malformed IR."""

from __future__ import annotations

import faulthandler
import multiprocessing
import os
import resource
import signal
import tempfile
from collections.abc import Callable
from typing import IO, NamedTuple


class Outcome(NamedTuple):
    # What the function returned, or the message of what it raised; empty after a crash.
    text: str
    # What was written to file descriptor 2, where MLIR's diagnostics go.
    stderr: str
    failed: bool
    # The name of the signal that ended the process, if one did.
    crash: str | None


def call(function: Callable[[], str], folder: str) -> Outcome:
    """Runs `function` with `folder` as its working directory."""
    with tempfile.TemporaryFile() as result, tempfile.TemporaryFile() as stderr:
        process = multiprocessing.get_context("fork").Process(target=_child, args=(function, folder, result, stderr))
        process.start()
        process.join()
        code = process.exitcode or 0
        return Outcome(
            _contents(result), _contents(stderr), code != 0, signal.Signals(-code).name if code < 0 else None
        )


def _child(function: Callable[[], str], folder: str, result: IO[bytes], stderr: IO[bytes]) -> None:
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(stderr.fileno(), 2)
    os.chdir(folder)
    try:
        text, status = function(), 0
    except Exception as error:
        text, status = str(error), 1
    result.write(text.encode(errors="replace"))
    result.flush()
    os._exit(status)


def _contents(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
