"""Runs Triton's assembler stage, with its own `ptxas` or another, and reads what that says about the result."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
from typing import Any, NamedTuple

from triton import knobs
from triton.backends.nvidia import compiler

from .. import stages

# The first release that compiles wgmmas rightly, as far as is known.
FIXED = (13, 3)
# The first that does not derive one wgmma's descriptor from that of another which may be skipped.
KEEPS_DESCRIPTORS_APART = (12, 9)
# The first that moves the wait for a deferred dot up into the softmax that is to run under it.
HOISTS_WAITS = (13, 0)


class Assembler(NamedTuple):
    path: str
    version: tuple[int, ...]

    def __str__(self) -> str:
        return f"ptxas {'.'.join(map(str, self.version))}"


def _assembler(tool: Any) -> Assembler:
    return Assembler(tool.path, tuple(map(int, tool.version.split("."))))


def in_use(arch: int) -> Assembler:
    """Triton's own, or the one that `TRITON_PTXAS_PATH` names."""
    return _assembler(compiler.get_ptxas(arch))


def newer_than(current: Assembler) -> list[Assembler]:
    """Triton's other one, that of the package `nvidia-cuda-nvcc`, and the toolkit's.

    Those whose binaries need no newer driver come first, and then the newest.
    """
    nvidia = importlib.util.find_spec("nvidia")
    folders = [os.path.join(root, "cu13") for root in (nvidia and nvidia.submodule_search_locations) or ()]
    folders.append(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    paths = [*(os.path.join(folder, "bin", "ptxas") for folder in folders), shutil.which("ptxas")]
    tools = [knobs.NvidiaTool.from_path(path) for path in paths if path and os.access(path, os.X_OK)]
    found = {tool.version: _assembler(tool) for tool in (*tools, knobs.nvidia.ptxas_blackwell) if tool}
    newer = [assembler for assembler in found.values() if assembler.version > current.version]
    return sorted(newer, key=lambda each: (each.version[0] == current.version[0], each.version), reverse=True)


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
        return self._total(r"(\d+) bytes spill stores")

    @property
    def registers(self) -> int:
        return self._total(r"Used (\d+) registers")

    @property
    def static_shared(self) -> int:
        return self._total(r"(\d+) bytes smem")

    def _total(self, pattern: str) -> int:
        return sum(map(int, re.findall(pattern, self.text)))


def assemble(backend: Any, ptx: str, *args: Any, assembler: Assembler | None = None) -> tuple[bytes, Log]:
    """`backend.make_cubin(ptx, *args)`, and the log that it would print if asked to."""
    printed: list[str] = []
    asking = stages.Overlay(knobs, nvidia=stages.Overlay(knobs.nvidia, dump_ptxas_log=True))
    overrides: dict[str, Any] = {"knobs": asking, "print": printed.append}
    if assembler:
        overrides["get_ptxas"] = lambda arch: assembler
    cubin = stages.call_with(backend.make_cubin, overrides, ptx, *args)
    return cubin, Log("\n".join(printed))
