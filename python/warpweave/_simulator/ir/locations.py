"""Where an op came from in the user's Python."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from .syntax import STRING, split, unquote

_FILE = re.compile(rf"({STRING}):(\d+)(?::(\d+))?")
_NAMED = re.compile(rf"({STRING})(?:\((.*)\))?")
_CALL = re.compile(rf"callsite\(((?:{STRING}|[^\"])*?) at (.*)\)")
_INTENDED = re.compile(r"#\s*warpweave:\s*intended\b")
_LIBRARY = re.compile(r"/triton/(?:language|experimental|tools)/")


class Location(NamedTuple):
    frames: tuple[tuple[str, int], ...] = ()  # (file, line), innermost first
    name: str = ""  # the variable that the op's result was assigned to
    column: int = 0  # in the innermost frame

    def __str__(self) -> str:
        places = [f"{_short(file)}:{line}" for file, line in self.frames]
        if len(places) > 1:
            return f"{places[0]} (called from {', '.join(places[1:])})"
        return places[0] if places else "an unknown line"

    @property
    def brief(self) -> str:
        return f"{os.path.basename(self.frames[0][0])}:{self.frames[0][1]}" if self.frames else ""

    @property
    def code(self) -> str:
        return linecache.getline(*self.frames[0]).strip() if self.frames else ""

    @property
    def is_intended(self) -> bool:
        """Whether the line, or a call that leads to it, is marked `# warpweave: intended`."""
        return any(_INTENDED.search(linecache.getline(*frame)) for frame in self.frames)


def _short(file: str) -> str:
    return file.removeprefix(os.getcwd() + os.sep)


def parse_location(text: str, aliases: Mapping[str, str]) -> Location:
    """Reads the inside of `loc(...)`. Frames within Triton's own library are dropped, unless there are no others."""
    found = _parse(text, aliases)
    return found._replace(frames=tuple(f for f in found.frames if not _LIBRARY.search(f[0])) or found.frames)


def _parse(text: str, aliases: Mapping[str, str]) -> Location:
    if text in aliases:
        return _parse(aliases[text], aliases)
    if file := _FILE.match(text):
        return Location(((unquote(file[1]), int(file[2])),), column=int(file[3] or 0))
    if named := _NAMED.fullmatch(text):
        return _parse(named[2] or "", aliases)._replace(name=unquote(named[1]))
    if call := _CALL.fullmatch(text):
        callee, caller = _parse(call[1], aliases), _parse(call[2], aliases)
        return Location(callee.frames + caller.frames, callee.name or caller.name, callee.column)
    if text.startswith("fused"):
        return _parse(split(text[text.index("[") + 1 : -1])[0], aliases)
    return Location()
