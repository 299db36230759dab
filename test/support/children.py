"""Starts Python in a child process that finds what pytest's `pythonpath` gives the tests."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def environment(**variables):
    path = [str(ROOT), str(ROOT / "test"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(path), **variables}
