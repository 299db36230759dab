"""`warpweave check`: runs a script's launches in the simulator."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import runpy
import sys
import traceback
from typing import Any

from .. import _settings
from .._errors import UserError
from .._on_import import when_imported


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="run a script's kernels on the CPU, and find their races and deadlocks",
        description="Runs a Python script with no GPU. Its Triton kernels are compiled for the target and simulated. "
        "Exits with 1 at the first race, deadlock or access out of bounds.",
        usage="%(prog)s SCRIPT [OPTION ...] [--] [ARG ...]",
        allow_abbrev=False,
    )
    _add_options(parser)
    parser.add_argument("script", metavar="SCRIPT")
    parser.add_argument("rest", nargs=argparse.REMAINDER, metavar="ARG", help="the script's own arguments")
    parser.set_defaults(handler=_check)


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", default="sm_90", help="sm_90 (the default), sm_100, gfx942, gfx950 or gfx1250")
    add("--passes", metavar="LIST", help="1, 0 or a comma-separated list (default: as WARPWEAVE and the script say)")
    add("--seed", type=int, default=0, help="varies the order of warps and programs")
    add("--max-steps", type=int, metavar="N", help="ops after which a program counts as a runaway (default: a million)")
    add("--timeline", metavar="FILE", help="write the warps' work and waits, for https://ui.perfetto.dev")


def _script_arguments(args: argparse.Namespace) -> list[str]:
    """Our options may also follow the script, up to the first word that is not one of them."""
    parser = argparse.ArgumentParser(prog="warpweave check", add_help=False, allow_abbrev=False)
    _add_options(parser)
    ours = {f"--{name.replace('_', '-')}" for name in vars(parser.parse_args([]))}
    count = 0
    while count < len(args.rest) and args.rest[count].partition("=")[0] in ours:
        count += 1 if "=" in args.rest[count] else 2
    parser.parse_args(args.rest[:count], args)
    rest: list[str] = args.rest[count:]
    return rest[1:] if rest[:1] == ["--"] else rest


def _check(args: argparse.Namespace) -> int:
    from .._simulator import driver
    from .._simulator.devices import DEVICES
    from .._simulator.host import torch_on_cpu
    from .._simulator.host.checker import Checker
    from .._simulator.launch import MAX_STEPS
    from .private_caches import private_caches

    arguments = _script_arguments(args)
    if args.target not in DEVICES:
        raise UserError(f"unknown target {args.target!r}; the targets are {', '.join(DEVICES)}")
    if not os.path.isfile(args.script):
        raise UserError(f"no such script: {args.script}")
    if args.max_steps is not None and args.max_steps < 1:
        raise UserError(f"--max-steps must be positive, not {args.max_steps}")
    if os.environ.get("TRITON_INTERPRET", "0") not in ("", "0"):
        raise UserError("TRITON_INTERPRET is set, so no kernel would be compiled")
    with contextlib.ExitStack() as stack:
        stack.enter_context(_settings.scope(_chosen_settings(args.passes)))
        timeline = stack.enter_context(_open_timeline(args.timeline, args.script)) if args.timeline else None
        checker = Checker(sys.stderr, args.seed, args.max_steps or MAX_STEPS, timeline)
        stack.enter_context(private_caches())
        stack.enter_context(driver.simulating(args.target, checker))
        when_imported("torch", functools.partial(torch_on_cpu.redirect, args.target))
        status = _run_script(args.script, arguments, checker.faults)
    for fault in checker.faults:
        print(f"{type(fault).__name__}: {fault}", file=sys.stderr)
    if checker.faults or status:
        return status or 1
    if not checker.launches:
        raise UserError(f"{args.script} launched no Triton kernel, so nothing was checked")
    count = checker.launches.total()
    print(f"no fault in {count} launch{'es' * (count > 1)} for {args.target}", file=sys.stderr)
    return 0


def _chosen_settings(passes: str | None) -> _settings.Settings:
    if passes is None:
        return _settings.current
    try:
        return _settings.current._replace(passes=_settings.parse_passes(passes))
    except ValueError as error:
        raise UserError(error) from None


def _open_timeline(path: str, script: str) -> Any:
    from .._simulator.execution.timeline import Timeline

    if path.endswith(".py") or (os.path.exists(path) and os.path.samefile(path, script)):
        raise UserError(f"--timeline would overwrite {path}; name a .json file")
    try:
        return Timeline(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def _run_script(script: str, arguments: list[str], faults: list[Any]) -> int:
    """Runs it as `python` would, and returns its exit status."""
    from .._simulator import SimulationError

    saved = sys.argv, list(sys.path)
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    try:
        runpy.run_path(script, run_name="__main__")
    except SimulationError as error:
        if error not in faults:  # from the script's own call of `simulate`
            faults.append(error)
        return 1
    except SystemExit as exit_:
        if exit_.code is None or isinstance(exit_.code, int):
            return exit_.code or 0
        print(exit_.code, file=sys.stderr)
        return 1
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != script:
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        return 1
    finally:
        sys.argv, sys.path[:] = saved
    return 0
