"""`warpweave run`: runs a program with the passes on."""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import site
import sys
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

from .. import _settings
from .._errors import UserError
from . import program_report

_PACKAGE = Path(__file__).resolve().parents[1]


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run a program with the passes on",
        description="Runs a Python program, and every Python process that it starts, with the passes on.",
        usage="%(prog)s [OPTION ...] (SCRIPT | -m MODULE | COMMAND) [ARG ...]",
        allow_abbrev=False,
    )
    parser.add_argument("--passes", metavar="LIST", help=f"comma-separated, among {', '.join(_settings.PASSES)}")
    parser.add_argument("--strict", action="store_true", help="raise on an internal failure, instead of falling back")
    parser.add_argument("--tune", action="store_true", help="time each kernel's schedules, and keep the fastest")
    parser.add_argument("--numerics", choices=_settings.NUMERICS, help="`fast` lets results round differently")
    for name, settings in program_report.OPTIONS.items():
        parser.add_argument(f"--{name}", **settings)
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as `python -m` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="a script or a command, then its own arguments")
    parser.set_defaults(handler=_run)


def _run(args: argparse.Namespace) -> int:
    command = _command(args.module, args.program)
    environment = _environment(args.passes, args.strict, args.tune)
    if args.numerics:
        environment["WARPWEAVE_NUMERICS"] = args.numerics
    if program_report.is_wanted(args):
        program_report.start(args, environment, command)
    # Python ignores these, and a command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command[0], command, environment)
    except OSError as error:
        raise UserError(f"cannot run {command[0]}: {error.strerror}") from None


def _command(module: list[str] | None, program: list[str]) -> list[str]:
    if module:
        return [sys.executable, "-m", *module, *program]
    if program[:1] == ["--"]:
        program = program[1:]
    if not program:
        raise UserError("name a script, a command or `-m MODULE` to run")
    name, *arguments = program
    if not name.endswith(".py") and (executable := shutil.which(name)):
        return [executable, *arguments]
    if not os.path.exists(name):
        raise UserError(f"no such script or command: {name}")
    return [sys.executable, "--", *program]


def _environment(passes: str | None, strict: bool, tune: bool) -> dict[str, str]:
    environment = dict(os.environ)
    if passes is not None:
        try:
            _settings.parse_passes(passes)
        except ValueError as error:
            raise UserError(error) from None
        environment["WARPWEAVE"] = passes
    elif not _settings.from_environment(environment).passes:
        environment["WARPWEAVE"] = "1"
    if strict:
        environment["WARPWEAVE_STRICT"] = "1"
    if tune:
        environment["WARPWEAVE_TUNE"] = "1"
    load_at_startup(environment)
    return environment


def load_at_startup(environment: MutableMapping[str, str]) -> None:
    if not _loads_at_startup():
        paths = [str(_PACKAGE / "_startup"), environment.get("PYTHONPATH"), str(_PACKAGE.parent)]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def _loads_at_startup() -> bool:
    """Whether Python finds warpweave.pth, which it does not in a bare checkout or after `pip install --target`."""
    folders = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    return any(Path(folder, "warpweave.pth").exists() for folder in folders)
