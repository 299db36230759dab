"""Starts Python in a child process that finds what pytest's `pythonpath` gives the tests."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def path(*first):
    return os.pathsep.join(map(str, filter(None, [*first, ROOT, ROOT / "test", os.environ.get("PYTHONPATH")])))


def environment(**variables):
    return {**os.environ, "PYTHONPATH": path(), **variables}
