"""Rewrites the manual's tables from the current results, which are in bench/results/.

A page shows the table NAME of SUITE.json between the lines `<!-- results SUITE/NAME -->` and `<!-- end -->`.
"""

import argparse
import json
import re
import textwrap
from pathlib import Path
from typing import Any

from .harness.report import RESULTS, Table, write_json

ROOT = RESULTS.parent.parent
_MARK = "<!-- results "
_BLOCK = re.compile(rf"^({_MARK}(\S+)/(\S+) -->\n)(?:(?!{_MARK}).*\n)*?(<!-- end -->)$", re.MULTILINE)
_WIDTH = 130


def _tables(results: Path, suite: str) -> dict[str, Any]:
    path = results / f"{suite}.json"
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def rewritten(page: Path, results: Path = RESULTS) -> str:
    """The page's text, with its tables as the results have them."""

    def block(found: re.Match[str]) -> str:
        start, suite, name, end = found.groups()
        if name not in (tables := _tables(results, suite)):
            raise ValueError(f"{page} shows {suite}/{name}, which is not among the results")
        lines = Table(**tables[name]).markdown().splitlines()
        wrapped = (line if line[:1] == "|" else textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)
        return start + "\n".join(wrapped) + f"\n\n{end}"

    text, count = _BLOCK.subn(block, page.read_text(encoding="utf-8"))
    if count != text.count(f"\n{_MARK}"):
        raise ValueError(f"{page} has a line that starts with `{_MARK}`, but no SUITE/NAME or no `<!-- end -->`")
    return text


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def adopt(run: Path, results: Path = RESULTS) -> None:
    """Makes a run's tables the current ones. Its suite's other tables stay."""
    try:
        found = json.loads(run.read_bytes())
        suite, complete, tables = found["suite"], found["complete"], found["tables"]
        for table in tables.values():
            Table(**table).markdown()
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{run} is not what a suite's --json writes: {error!r}") from None
    if not complete:
        raise ValueError(f"{run} is of a run that failed, was stopped, or left cases out")
    path = results / f"{Path(suite).name}.json"
    write_json(path, {**_tables(results, path.stem), **tables})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="*", type=Path, metavar="FILE", help="a suite's --json, to make current first")
    try:
        for run in parser.parse_args().runs:
            adopt(run)
        texts = {page: rewritten(page) for page in pages()}
    except (OSError, ValueError) as error:
        parser.error(str(error))
    for page, text in texts.items():
        if text != page.read_text(encoding="utf-8"):
            page.write_text(text, encoding="utf-8")
            print(f"rewrote {page.relative_to(ROOT)}")
    return 0
