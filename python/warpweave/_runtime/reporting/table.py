"""Adds up the ledgers of a program's processes, as data and as text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..._report import Decision, cells_of
from ..._table import format_table
from ..summary import Summary
from . import ledger

Row = dict[str, Any]


def gather(folder: str) -> dict[str, Any]:
    """Binaries of one name share a row if the same was chosen for them."""
    summaries: dict[str, Summary] = {}
    totals: dict[str, list[float]] = {}
    launchers = set()
    for process, summary, counts in ledger.read(folder):
        key = summary["hash"]
        summaries.setdefault(key, summary)
        totals[key] = [a + b for a, b in zip(totals.get(key, [0.0] * len(counts)), counts, strict=True)]
        if counts[ledger.LAUNCHES] or counts[ledger.REPLAYED]:
            launchers.add(process)
    rows: dict[str, Row] = {}
    for key, summary in summaries.items():
        choice = {name: value for name, value in summary.items() if name != "hash"}
        empty = {**choice, "binaries": 0, "launches": 0, "replayed": 0, "milliseconds": None, "share": None}
        _add(rows.setdefault(json.dumps(choice, sort_keys=True), empty), totals[key])
    launched = {row["name"] for row in rows.values() if row["launches"]}
    kernels = [row for row in rows.values() if row["launches"] or row["name"] not in launched]
    if total := sum(row["milliseconds"] or 0.0 for row in kernels):
        for row in kernels:
            row["share"] = row["milliseconds"] and row["milliseconds"] / total
    kernels.sort(key=lambda row: (-(row["milliseconds"] or 0.0), -row["launches"], row["name"]))
    return {"processes": len(launchers), "kernels": kernels}


def _add(row: Row, counts: list[float]) -> None:
    launches = int(counts[ledger.LAUNCHES] + counts[ledger.REPLAYED])
    row["binaries"] += 1
    row["launches"] += launches
    row["replayed"] += int(counts[ledger.REPLAYED])
    if counts[ledger.WEIGHT]:
        mean = counts[ledger.WEIGHTED_MILLISECONDS] / counts[ledger.WEIGHT]
        row["milliseconds"] = (row["milliseconds"] or 0.0) + launches * mean


def as_text(report: dict[str, Any]) -> str:
    kernels = report["kernels"]
    if not kernels:
        return "warpweave report: no Triton kernel was compiled or launched"
    launches = sum(row["launches"] for row in kernels)
    counts = {"kernel": len({row["name"] for row in kernels}), "launch": launches, "process": report["processes"]}
    heading = ", ".join(f"{n:,} {noun}{('s' if noun == 'kernel' else 'es') * (n != 1)}" for noun, n in counts.items())
    lines = [("kernel", "launches", "time", "schedule", "pass", "result", "where", "reason")]
    lines += [line for row in kernels for line in _lines(row)]
    if all(row["share"] is None for row in kernels):
        lines = [(*line[:2], *line[3:]) for line in lines]  # type: ignore[misc]
    return f"warpweave report: {heading}\n{format_table(lines)}"


def _lines(row: Row) -> Iterator[Any]:
    share = "-" if row["share"] is None else f"{row['share']:.1%}"
    first = row["name"], f"{row['launches']:,}", share, row["schedule"] or "-"
    decisions = [cells_of(Decision(*(entry[name] for name in Decision._fields))) for entry in row["decisions"]]
    why = "nothing for the passes to work on" if row["passes"] else "compiled by stock Triton alone"
    for at, cells in enumerate(dict.fromkeys(decisions) or [("-", "-", "-", why)]):
        yield (*(("",) * len(first) if at else first), *cells)
