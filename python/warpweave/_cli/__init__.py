"""The `warpweave` command.

Each command is a module whose `register(subparsers)` adds a parser with a `handler` default: a function from the parsed
arguments to the exit status. A command imports what is heavy inside its handler.
"""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from .. import __version__, _settings
from .._errors import SourceError, UserError
from . import check, demo, doctor, opt, run, wheel

_COMMANDS = (demo, run, check, opt, wheel, doctor)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="warpweave", description="Compiler passes that make unchanged Triton kernels run at library speed."
    )
    parser.add_argument("--version", action="version", version=f"warpweave {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.register(subparsers)
    args = parser.parse_args(argv)
    try:
        if not getattr(args, "reports_environment", False):
            _check_environment()
        status: int = args.handler(args)
        sys.stdout.flush()
    except SourceError as error:
        print(error, file=sys.stderr)
        return 1
    except UserError as error:
        print(f"warpweave {args.command}: error: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # As in `warpweave opt ... | head`. Python flushes once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status


def _check_environment() -> None:
    try:
        _settings.from_environment(os.environ)
    except ValueError as error:
        raise UserError(error) from None
