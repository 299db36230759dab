"""Puts a step of ours ahead of the launcher that a compiled kernel gives as `run`."""

from __future__ import annotations

from typing import Any


class Launcher:
    """It has the attributes of the launcher within, which callers read. A subclass defines the call."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "inner"), name)
