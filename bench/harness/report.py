"""A suite's results: tables that are printed, kept as JSON, and shown in the manual."""

import dataclasses
import json
import re
import sys
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent.parent / "results"
"""The current results: a file for each suite, with its tables by name."""


@dataclasses.dataclass
class Table:
    hardware: str
    method: str
    columns: dict[str, str]  # each title, and the format of its numbers
    rows: list[list[Any]] = dataclasses.field(default_factory=list)  # A cell is a number, text, None, or a list.
    summary: str = ""

    def heading(self) -> str:
        return f"{self.hardware}. {self.method}\n\n| {' | '.join(self.columns)} |\n{'|---' * len(self.columns)}|"

    def line(self, row: list[Any]) -> str:
        cells = (_text(cell, style) for cell, style in zip(row, self.columns.values(), strict=True))
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)

    def markdown(self) -> str:
        return "\n".join([self.heading(), *map(self.line, self.rows), *(["", self.summary] if self.summary else [])])


def _text(cell: Any, style: str) -> str:
    if isinstance(cell, (list, tuple)):
        return ", ".join(_text(each, style) for each in cell)
    return "" if cell is None else cell.replace("|", r"\|") if isinstance(cell, str) else format(cell, style)


def write_json(path: Path, content: Any) -> None:
    """A list of numbers and text keeps to one line. The file is replaced whole, so a kill never leaves half of one."""
    text = json.dumps(content, indent=1, ensure_ascii=False)
    text = re.sub(r"\[\n[^\[\]{}]*\n *\]", lambda found: json.dumps(json.loads(found[0]), ensure_ascii=False), text)
    draft = path.with_name(path.name + ".part")
    draft.write_text(text + "\n", encoding="utf-8")
    draft.replace(path)


class Report:
    """Prints each row as it comes, and rewrites the JSON file, so a run that is stopped loses nothing."""

    def __init__(self, suite: str, path: Path | None, hardware: str = "", *, partial: bool = False) -> None:
        """`partial` says that some cases were left out."""
        self._suite, self._path, self._partial = suite, path, partial
        self.hardware = hardware
        self.tables: dict[str, Table] = {}
        self.details: dict[str, Any] = {}  # all that no table shows
        self.failures: list[str] = []

    def start(self, name: str, columns: dict[str, str], method: str) -> None:
        """Begins a table, which the next rows join."""
        self._table = self.tables[name] = Table(self.hardware, method, columns)
        print(f"\n{self._table.heading()}", flush=True)

    def add(self, *cells: Any) -> None:
        self._table.rows.append(list(cells))
        print(self._table.line(list(cells)), flush=True)
        self.save()

    def summarise(self, text: str) -> None:
        self._table.summary = text
        print(f"\n{text}", flush=True)

    def fail(self, text: str) -> None:
        self.failures.append(text)
        print(text, file=sys.stderr, flush=True)
        self.save()

    def finish(self) -> int:
        """Returns the exit code. Only a run of all cases with no failure is complete, and fit for the manual."""
        self.save(complete=not self._partial and not self.failures)
        return int(bool(self.failures))

    def save(self, complete: bool = False) -> None:
        if self._path:
            tables = {name: dataclasses.asdict(table) for name, table in self.tables.items()}
            outcome = {"suite": self._suite, "complete": complete, "failures": self.failures}
            write_json(self._path, {**outcome, "tables": tables, "details": self.details})
