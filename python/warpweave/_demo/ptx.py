"""Reads off the PTX how often a kernel's hot loop stops all of its warp groups."""

from __future__ import annotations

import re
from collections import defaultdict

_WARP_GROUP = 128
_LABEL = re.compile(r"\$L__BB\w+")
_BARRIER = re.compile(r"\b(?:bar|barrier)(?:\.cta)?\.sync\S*\s+[^,;]+(?:,\s*(?P<threads>[^;\s]+))?;")

_Edges = dict[int, set[int]]


def hot_loop_barriers(ptx: str) -> int | None:
    """How many barriers wider than a warp group the innermost loop around an MMA has; None without such a loop."""
    lines = [line.partition("//")[0].strip() for line in ptx.splitlines()]
    successors, predecessors = _flow(lines)
    loops = [
        loop
        for at, line in enumerate(lines)
        if "wgmma.mma_async" in line and (loop := _innermost_loop(at, len(lines), successors, predecessors))
    ]
    return sum(_is_wide(lines[at]) for at in min(loops, key=len)) if loops else None


def _is_wide(line: str) -> bool:
    barrier = _BARRIER.search(line)
    if barrier is None:
        return False
    threads = barrier["threads"] or "all"
    return not threads.isdigit() or int(threads) > _WARP_GROUP


def _flow(lines: list[str]) -> tuple[_Edges, _Edges]:
    """The control flow between lines, without jump tables and inline spin loops: neither closes a loop of MMAs."""
    labels = {line[:-1]: at for at, line in enumerate(lines) if line.endswith(":")}
    successors: _Edges = defaultdict(set)
    predecessors: _Edges = defaultdict(set)
    for at, line in enumerate(lines):
        target = _LABEL.search(line) if re.search(r"\bbra\b", line) else None
        if target:
            successors[at].add(labels[target[0]])
        if not (line.startswith(("ret;", "brx.idx")) or (target and line.startswith("bra"))):
            successors[at].add(at + 1)
        for successor in successors[at]:
            predecessors[successor].add(at)
    return successors, predecessors


def _innermost_loop(line: int, count: int, successors: _Edges, predecessors: _Edges) -> set[int]:
    """Peels loops from the outside in: without its entries, a loop's remaining cycles are its inner loops."""
    loop: set[int] = set()
    allowed = set(range(count))
    while cycle := _reachable(line, successors, allowed) & _reachable(line, predecessors, allowed):
        loop = cycle
        allowed = loop - ({at for at in loop if predecessors[at] - loop} or {min(loop)})
    return loop


def _reachable(start: int, edges: _Edges, allowed: set[int]) -> set[int]:
    seen: set[int] = set()
    pending = [start]
    while pending:
        fresh = (edges[pending.pop()] & allowed) - seen
        seen |= fresh
        pending += fresh
    return seen
