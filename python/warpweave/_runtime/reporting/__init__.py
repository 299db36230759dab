"""The report of a whole program. Each process `count`s into a `ledger`, and the command adds these up in a `table`."""

from __future__ import annotations

import functools


@functools.cache
def install() -> bool:
    """Only under `--report`, so that other programs' launches pay nothing. False if launches cannot be counted."""
    from . import count

    return count.install()
