"""A file of IR as text: reading it, splitting it, and what can be told from its brackets."""

from __future__ import annotations

import codecs
import re
import sys
from pathlib import Path
from typing import NamedTuple

from .._errors import SourceError, UserError

SPLIT_MARKER = "// -----"

# MLIR's parser, verifier and printer recurse. Real kernels stay under 20.
MAX_DEPTH = 200

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"?|//[^\n]*|->|>=|<=|[\w$.#!%@^]+|\S')
_OPENERS = frozenset("([{<")
_CLOSERS = frozenset(")]}>")


class Source(NamedTuple):
    """A file, or a piece of one that starts at `first_line`."""

    name: str
    text: str
    first_line: int = 1

    def error(self, line: int, message: str) -> SourceError:
        return SourceError(f"{self.name}:{line}: error: {message}")


def read(path: str) -> Source:
    name = "<stdin>" if path == "-" else path
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from None
    data = b"".join(line + b"\n" for line in data.removeprefix(codecs.BOM_UTF8).splitlines())
    try:
        return Source(name, data.decode())
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Source(name, "").error(line, f"not UTF-8 text (byte {data[error.start]:#04x})") from None


def split(source: Source) -> list[Source]:
    pieces = []
    lines = source.text.split("\n")
    start = 0
    for end in [*(at for at, line in enumerate(lines) if line.strip() == SPLIT_MARKER), len(lines)]:
        pieces.append(Source(source.name, "\n".join(lines[start:end]), source.first_line + start))
        start = end + 1
    return pieces


def check_depth(source: Source) -> None:
    depth = 0
    for token in _TOKEN.finditer(source.text):
        depth = max(0, depth + (token[0] in _OPENERS) - (token[0] in _CLOSERS))
        if depth > MAX_DEPTH:
            line = source.first_line + source.text.count("\n", 0, token.start())
            raise source.error(line, f"nested too deeply: more than {MAX_DEPTH} open brackets")


def without_locations(source: Source) -> Source:
    """Blanks each operation's `loc(...)`, so that diagnostics point into this file and not at the kernel's Python."""
    text = list(source.text)
    previous, start, depth = "", None, 0
    for token in _TOKEN.finditer(source.text):
        if start is None:
            if token[0] == "loc" and previous != "=" and source.text.startswith("(", token.end()):
                start = token.start()
        elif not (depth := depth + (token[0] == "(") - (token[0] == ")")):
            text[start : token.end()] = [c if c == "\n" else " " for c in text[start : token.end()]]
            start = None
        previous = token[0]
    return source._replace(text="".join(text))
