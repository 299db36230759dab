"""`warpweave check`: runs a script's launches in the simulator."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import os
import runpy
import sys
import traceback
from typing import Any

from .._errors import UserError
from . import program_report
from .check_options import OPTIONS, UNSUPPORTED_STATUS, checking
from .run import load_at_startup

_PLUGIN = "warpweave._pytest_plugin"
# With those that the pytest plugin lacks.
_ALL_OPTIONS = {
    **OPTIONS,
    "timeline": {"metavar": "FILE", "help": "write the warps' work and waits, for ui.perfetto.dev"},
    **program_report.OPTIONS,
}


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="run a script's kernels on the CPU, and find their races and deadlocks",
        description="Runs a Python script with no GPU. Its Triton kernels are compiled for the target and simulated. "
        f"Exits with 1 at the first fault, and with {UNSUPPORTED_STATUS} at what the simulator cannot run.",
        usage="%(prog)s [OPTION ...] (SCRIPT | -m MODULE) [OPTION ...] [--] [ARG ...]",
        allow_abbrev=False,
    )
    _add_options(parser)
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, such as pytest")
    parser.add_argument("rest", nargs=argparse.REMAINDER, metavar="SCRIPT", help="and then its own arguments")
    parser.set_defaults(handler=_check)


def _add_options(parser: argparse.ArgumentParser) -> None:
    for name, settings in _ALL_OPTIONS.items():
        parser.add_argument(f"--{name}", **settings)


def _split_arguments(args: argparse.Namespace) -> tuple[str, list[str]]:
    """The script or module, and its arguments. Our options may also follow it, up to the first word that is none."""
    words = [*(args.module or ()), *args.rest]
    if not (words := words[words[:1] == ["--"] :]):
        raise UserError("name a script, or a module with -m")
    parser = argparse.ArgumentParser(prog="warpweave check", add_help=False, allow_abbrev=False)
    _add_options(parser)
    ours, count = {f"--{name}" for name in _ALL_OPTIONS}, 1
    while count < len(words) and words[count].partition("=")[0] in ours:
        count += 1 if "=" in words[count] or "action" in _ALL_OPTIONS.get(words[count][2:], {}) else 2
    parser.parse_args(words[1:count], args)
    return words[0], words[count + (words[count : count + 1] == ["--"]) :]


def _check(args: argparse.Namespace) -> int:
    name, arguments = _split_arguments(args)

    def option(name: str) -> Any:
        return getattr(args, name.replace("-", "_"))

    is_pytest = args.module and name == "pytest"
    if is_pytest and args.timeline:
        raise UserError("--timeline takes one script, and not pytest")
    if not args.module and not os.path.isfile(name):
        raise UserError(f"no such script: {name}")
    if program_report.is_wanted(args):
        load_at_startup(os.environ)
        program_report.start(args, os.environ, [name, *arguments])
    if is_pytest:
        given = {name: value for name in OPTIONS if (value := option(name)) is not None and value is not False}
        ours = [f"--warpweave-{name}" + f"={value}" * (value is not True) for name, value in given.items()]
        return _run(name, True, ["-p", _PLUGIN, "--warpweave-check", *ours, *arguments], [])
    with contextlib.ExitStack() as stack:
        timeline = stack.enter_context(_open_timeline(args.timeline, name)) if args.timeline else None
        checker = stack.enter_context(checking(option, sys.stderr, timeline))
        status = _run(name, bool(args.module), arguments, checker.faults)
    return _conclude(name, args.target, checker, status)


def _conclude(name: str, target: str, checker: Any, status: int) -> int:
    from .._simulator import UnsupportedError

    for error in checker.faults:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
    faults = sum(not isinstance(error, UnsupportedError) for error in checker.faults)
    if not (checker.faults or status or checker.coverage.launches or checker.skipped):
        raise UserError(f"{name} launched no Triton kernel, so nothing was checked")
    if checker.faults and not faults:
        print("not checked: that launch, and whatever follows. --skip-unsupported leaves it out.", file=sys.stderr)
        return UNSUPPORTED_STATUS
    if status and not faults:
        why = " The values are incomplete, which may be why." * checker.coverage.is_incomplete
        print(f"{name} failed, so whatever follows was not checked.{why}", file=sys.stderr)
        return status
    print(checker.coverage.summary(target, faults, is_cut_short=bool(status)), file=sys.stderr)
    return int(bool(faults))


def _open_timeline(path: str, script: str) -> Any:
    from .._simulator.execution.timeline import Timeline

    if path.endswith(".py") or (os.path.exists(path) and os.path.exists(script) and os.path.samefile(path, script)):
        raise UserError(f"--timeline would overwrite {path}; name a .json file")
    try:
        return Timeline(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def _run(script: str, is_module: bool, arguments: list[str], faults: list[Any]) -> int:
    """Runs it as `python` would, and returns its exit status."""
    from .._simulator import SimulationError

    saved = sys.argv, list(sys.path)
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.getcwd() if is_module else os.path.dirname(os.path.realpath(script)))
    try:
        if not is_module:
            runpy.run_path(script, run_name="__main__")
        elif importlib.util.find_spec(script.partition(".")[0]):
            runpy.run_module(script, run_name="__main__", alter_sys=True)
        else:
            raise UserError(f"no such module: {script}")
    except UserError:
        raise
    except SimulationError as error:
        if error not in faults:  # from the script's own call of `simulate`
            faults.append(error)
        return 1
    except SystemExit as exit_:
        if exit_.code is None or isinstance(exit_.code, int):
            return int(exit_.code or 0)
        print(exit_.code, file=sys.stderr)
        return 1
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__name__") != "__main__":
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        return 1
    finally:
        sys.argv, sys.path[:] = saved
    return 0
