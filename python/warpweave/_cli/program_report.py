"""`--report` and `--report-json`, which `warpweave run` and `warpweave check` share."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import MutableMapping
from typing import Any

from .. import _settings
from .._errors import UserError

OPTIONS: dict[str, dict[str, Any]] = {
    "report": {"action": "store_true", "help": "end with a table of the whole program's kernels, on standard error"},
    "report-json": {"metavar": "FILE", "help": "write that report to a file, as JSON"},
}


def is_wanted(args: argparse.Namespace) -> bool:
    return bool(args.report or args.report_json is not None)


def start(args: argparse.Namespace, environment: MutableMapping[str, str], words: list[str]) -> None:
    """Returns in the process that is to run the program, whose command line is `words`."""
    from .supervisor import supervise

    path = None if args.report_json is None else _reserve(args.report_json, words)
    try:
        folder = environment[_settings.REPORT_VARIABLE] = tempfile.mkdtemp(prefix="warpweave-report-")
    except OSError as error:
        raise UserError(f"cannot make a temporary folder for the report: {error}") from None
    # The same settings, spelt so that Python loads warpweave as it starts.
    environment["WARPWEAVE"] = "off" if environment.get("WARPWEAVE") == "0" else environment.get("WARPWEAVE", "")
    supervise(lambda: _finish(folder, args.report, path))


def _reserve(name: str, words: list[str]) -> str:
    """What the file holds stays until there is a report."""
    is_program = os.path.isfile(name) and any(os.path.exists(word) and os.path.samefile(name, word) for word in words)
    if is_program or name.endswith(".py"):
        raise UserError(f"--report-json would overwrite {name}; name a .json file of its own")
    try:
        # It stays open, or the reader of a pipe would see its end now.
        os.open(name, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666)
    except OSError as error:
        raise UserError(f"cannot write {name or repr(name)}: {error.strerror}") from None
    return os.path.abspath(name)


def _finish(folder: str, prints: bool, path: str | None) -> None:
    from .._runtime.reporting import table

    try:
        report = table.gather(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    lines = [table.as_text(report)] if prints else []
    if path:
        try:
            with open(path, "w") as file:
                file.write(json.dumps(report, indent=2) + "\n")
        except OSError as error:
            lines = [table.as_text(report), f"warpweave: cannot write {path}: {error.strerror}"]
    with contextlib.suppress(OSError):  # Nobody reads it any more.
        for line in lines:
            print(line, file=sys.stderr, flush=True)
