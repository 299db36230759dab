"""`warpweave opt`: runs passes over a file of TTGIR."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping
from typing import Any

from .._compat.availability import extension_problem
from .._errors import SourceError, UserError


def register(subparsers: Any) -> None:
    # The flags depend on the extension's passes, so everything goes to the handler unparsed.
    parser = subparsers.add_parser("opt", help="run passes over a file of TTGIR", add_help=False, prefix_chars="\0")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    parser.set_defaults(handler=_opt)


def _opt(outer: argparse.Namespace) -> int:
    if problem := extension_problem():
        raise UserError(problem)
    from .._opt import driver, source

    passes = driver.available_passes()
    # With the `=`, a pass does not take the file's name for its options.
    arguments = [f"{word}=" if word.startswith("--") and word[2:] in passes else word for word in outer.arguments]
    args = _parser(passes).parse_args(arguments)
    whole = source.read(args.file)
    job = driver.Job(",".join(args.pipeline), args.report, args.print_locations, args.generic)
    status = 0
    for index, piece in enumerate(source.split(whole) if args.split_input_file else [whole]):
        if index:
            print(source.SPLIT_MARKER)
        try:
            sys.stdout.write(driver.process(piece, job))
        except SourceError as error:
            print(error, file=sys.stderr)
            status = 1
    return status


class _AddPass(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, options: Any, flag: str | None = None) -> None:
        if "{" in options or "}" in options:
            raise UserError(f"the options of {flag} are NAME=VALUE pairs between spaces, not {options!r}")
        namespace.pipeline.append(f"{self.const}{{{options}}}" if options else self.const)


def _parser(passes: Mapping[str, str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="warpweave opt",
        usage="%(prog)s FILE [--PASS[=OPTIONS] ...] [--split-input-file] [--report] [--print-locations] [--generic]",
        description="Reads TTGIR with the installed Triton's parser, runs the passes in order, and prints the result.",
        allow_abbrev=False,
    )
    parser.add_argument("file", metavar="FILE", help="the input, or - for standard input")
    parser.add_argument("--split-input-file", action="store_true", help="treat each piece between `// -----` alone")
    parser.add_argument(
        "--report", action="store_true", help="print decisions and findings as comments after each module"
    )
    parser.add_argument("--print-locations", action="store_true", help="print each operation's source location")
    parser.add_argument("--generic", action="store_true", help="read generic form, which may hold `pipe` ops")
    group = parser.add_argument_group("passes", "OPTIONS are NAME=VALUE pairs between spaces.")
    for name, summary in passes.items():
        text = summary.replace("%", "%%")
        group.add_argument(f"--{name}", action=_AddPass, nargs="?", const=name, metavar="=OPTIONS", help=text)
    parser.set_defaults(pipeline=[])
    return parser
