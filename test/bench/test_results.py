"""The way from a suite's results to the manual's tables."""

import subprocess
import sys

import pytest
from bench import docs
from bench.__main__ import COMMANDS
from bench.harness.report import Report
from support import children


def test_the_manual_shows_the_current_results():
    stale = [page.name for page in docs.pages() if docs.rewritten(page) != page.read_text(encoding="utf-8")]
    assert not stale, "run python -m bench docs"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_starts(name):
    command = [sys.executable, "-m", "bench", name, "--help"]
    done = subprocess.run(command, env=children.environment(), capture_output=True, text=True)
    assert f"usage: python -m bench {name}" in done.stdout or "which is not installed" in done.stderr, done.stderr


def run(path, name, *, partial=False):
    report = Report("suite", path, "Some GPU", partial=partial)
    report.start(name, {"case": "", "speed": ".2f", "per config": ".1f"}, "Timed.")
    report.add("a | b", 1.256, ["=", 2])
    report.add("c", 1, None)
    return report


def test_a_run_replaces_its_own_table_and_no_other(tmp_path):
    for name in "kept", "new":
        run(tmp_path / "run.json", name).finish()
        docs.adopt(tmp_path / "run.json", tmp_path)
    page = tmp_path / "page.md"
    page.write_text("".join(f"{name}\n<!-- results suite/{name} -->\nold\n<!-- end -->\n" for name in ("kept", "new")))
    rows = "| a \\| b | 1.26 | =, 2.0 |\n| c | 1.00 | |\n"
    table = f"Some GPU. Timed.\n\n| case | speed | per config |\n|---|---|---|\n{rows}\n"
    assert docs.rewritten(page, tmp_path) == page.read_text().replace("old\n", table)

    page.write_text("\n<!-- results suite/kept -->\nprose\n<!-- results suite/new -->\n<!-- end -->\n")
    with pytest.raises(ValueError, match="no `<!-- end -->`"):
        docs.rewritten(page, tmp_path)


@pytest.mark.parametrize("ending", ["stopped", "failed", "partial"])
def test_only_a_whole_run_becomes_current(tmp_path, ending):
    report = run(tmp_path / "run.json", "new", partial=ending == "partial")
    if ending == "failed":
        report.fail("wrong")
    if ending != "stopped":
        report.finish()
    with pytest.raises(ValueError, match="failed, was stopped, or left cases out"):
        docs.adopt(tmp_path / "run.json", tmp_path)
    assert not (tmp_path / "suite.json").exists()
