"""Takes one piece of IR through Triton's parser, the passes and Triton's printer."""

from __future__ import annotations

import bisect
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend

from .. import _C
from .._compat import versions
from .._compat.availability import passes_can_run
from .._compiler import exchange
from .._errors import SourceError, UserError
from . import isolation
from .source import Source, check_depth, without_locations

_DIAGNOSTIC = re.compile(r'loc\("(?P<file>[^"]*)":(?P<line>\d+):(?P<column>\d+)\): (?P<message>.*)')
_TARGETS = (GPUTarget("cuda", 90, 32), GPUTarget("hip", "gfx942", 64))
_BAD_INPUT = "Triton cannot read this IR"


class Job(NamedTuple):
    pipeline: str
    report: bool = False
    print_locations: bool = False
    generic: bool = False


def available_passes() -> dict[str, str]:
    return dict(_C.passes())


def process(source: Source, job: Job) -> str:
    """The text to print for `source`. Raises SourceError if it is not valid IR."""
    if job.pipeline and not passes_can_run(strict=True):
        job = job._replace(pipeline="")
    check_depth(source)
    outcome = _attempt(source, job)
    if outcome.failed:
        raise _explain(source, job, outcome)
    sys.stderr.write(outcome.stderr)
    return outcome.text


def _attempt(source: Source, job: Job) -> isolation.Outcome:
    with tempfile.TemporaryDirectory() as folder:
        # Triton parses files only. The blank lines keep a piece's line numbers.
        Path(folder, _scratch_name(source)).write_bytes(b"\n" * (source.first_line - 1) + source.text.encode())
        return isolation.call(lambda: _transform(_scratch_name(source), job), folder)


def _scratch_name(source: Source) -> str:
    """The file's name in locations: its own, unless MLIR would print that with escapes."""
    name = os.path.basename(source.name)
    return name if re.fullmatch(r"\w[\w.+-]*", name, re.ASCII) else "input.mlir"


def _transform(path: str, job: Job) -> str:
    context = ir.context()
    ir.load_dialects(context)
    for target in _TARGETS:
        make_backend(target).load_dialects(context)
    if job.generic:
        result = _C.run(Path(path).read_text(encoding="utf-8"), job.pipeline, versions.triton_minor())
    else:
        try:
            module = ir.parse_mlir_module(path, context)
        except RuntimeError:
            raise UserError(_BAD_INPUT) from None
        if not job.pipeline:
            return _print(module, job)
        module.context = context
        result = _C.run(exchange.to_generic(module), job.pipeline, versions.triton_minor())
    text = (
        result.text.rstrip("\n") + "\n"
        if result.uses_pipe
        else _print(exchange.from_generic(result.text, context), job)
    )
    found = (" ".join(["// found:", name, *map(str, numbers)]) for name, numbers in result.findings.items())
    return text + "".join(f"{line}\n" for line in (*map(_comment, result.decisions), *found) if job.report)


def _print(module: Any, job: Job) -> str:
    text: str = str(module) if job.print_locations else module.str_nodebug()
    return text.rstrip("\n") + "\n"


def _comment(decision: Any) -> str:
    verdict = "applied" if decision["applied"] else "declined"
    place = f" at {decision['file']}:{decision['line']}" if decision["file"] else ""
    return " ".join(f"// {decision['pass_name']}: {verdict}{place}: {decision['reason']}".splitlines())


def _explain(source: Source, job: Job, outcome: isolation.Outcome) -> SourceError:
    if job.generic and not outcome.crash:
        return source.error(source.first_line, (outcome.text + outcome.stderr).strip())
    # Without locations, Triton's diagnostics point into this file.
    bare = without_locations(source)
    reading = _attempt(bare, Job(""))
    if not reading.failed:
        bare, reading = source, _attempt(source, job._replace(pipeline=""))
    if reading.crash:
        message = f"the IR up to here is malformed or too deeply nested, and stopped Triton's parser ({reading.crash})"
        return source.error(_crashing_line(bare, job), f"{message}\n{reading.stderr}".strip())
    if reading.failed:
        return _diagnostics(source, reading)
    cause = f"stopped on {outcome.crash}" if outcome.crash else "failed"
    details = "\n".join(filter(None, [outcome.text.strip(), outcome.stderr.strip()]))
    return source.error(source.first_line, f"{job.pipeline} {cause}: {details}".rstrip(": "))


def _diagnostics(source: Source, outcome: isolation.Outcome) -> SourceError:
    lines = outcome.stderr.strip().splitlines() or [outcome.text]
    found = [
        match if (match := _DIAGNOSTIC.match(line)) and match["file"] == _scratch_name(source) else None
        for line in lines
    ]
    text = "\n".join(
        f"{source.name}:{max(int(match['line']), source.first_line)}:{match['column']}: {match['message']}"
        if match
        else line
        for line, match in zip(lines, found, strict=True)
    )
    return SourceError(text) if any(found) else source.error(source.first_line, text)


def _crashing_line(source: Source, job: Job) -> int:
    """The line that ends the shortest head of `source` that also crashes."""
    lines = source.text.rstrip("\n").split("\n")

    def crashes(last: int) -> bool:
        head = source._replace(text="\n".join(lines[: last + 1]))
        return _attempt(head, job._replace(pipeline="")).crash is not None

    return source.first_line + bisect.bisect_left(range(len(lines) - 1), True, key=crashes)
