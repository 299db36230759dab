"""Runs Triton's assembler stage and reads what `ptxas` says about the result."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from triton import knobs

from . import stages


class Log(NamedTuple):
    text: str

    @property
    def serialization(self) -> str | None:
        """The code of the note that wgmmas are no longer asynchronous, such as "C7515"."""
        found = re.search(r"\((C\d+)\)[^\n]*wgmma\.mma_async instructions are serialized", self.text)
        return found[1] if found else None

    @property
    def ignores_register_split(self) -> bool:
        return "'setmaxnreg' ignored" in self.text

    @property
    def spilled_bytes(self) -> int:
        return sum(map(int, re.findall(r"(\d+) bytes spill stores", self.text)))


def assemble(backend: Any, ptx: str, *args: Any) -> tuple[bytes, Log]:
    """`backend.make_cubin(ptx, *args)`, and the log that it would print if asked to."""
    printed: list[str] = []
    asking = stages.Overlay(knobs, nvidia=stages.Overlay(knobs.nvidia, dump_ptxas_log=True))
    cubin = stages.call_with(backend.make_cubin, {"knobs": asking, "print": printed.append}, ptx, *args)
    return cubin, Log("\n".join(printed))
