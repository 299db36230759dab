"""Which chip has which kernel.

A kernel is a module, imported when it is first needed. It has a `plan` that returns a `Launch`, and these:

    matmul      Settings, with `block` and `persistent` among its fields
                choose(settings, m, n, processors, transposed) -> schedule
                alternatives(settings, m, n, processors, transposed) -> schedules to time
                plan(a, b, c, schedule, processors, or None unless persistent)
    attention   Settings, with `variant` among its fields; VARIANTS
                choose(settings, depth, causal, ((batch, heads, queries), keys, processors) or None) -> schedule
                plan(q, k, v, o, lse, scale, schedule, processors)

`Settings` is a named tuple whose fields default to None. `choose` raises ValueError for those that no kernel has.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any, NamedTuple

from triton.backends.compiler import GPUTarget

from .._compat.versions import TESTED, triton_minor, triton_version


class Source(NamedTuple):
    module: str
    oldest_triton: str = TESTED[0]


class Chip(NamedTuple):
    target: Any
    processors: int  # of a usual card, for when there is none to ask
    kernels: dict[str, Source]


CHIPS = {
    "sm_90": Chip(
        GPUTarget("cuda", 90, 32),
        132,
        {
            "matmul": Source("._matmul_launch"),
            "attention": Source("._attention_launch"),
            "layer_norm": Source("._layer_norm_launch"),
        },
    ),
    "sm_100": Chip(GPUTarget("cuda", 100, 32), 148, {"matmul": Source("._matmul_sm100")}),
    "gfx1250": Chip(
        GPUTarget("hip", "gfx1250", 32),
        256,
        {"matmul": Source("._gfx1250.matmul", "3.7.1"), "attention": Source("._gfx1250.attention", "3.7.1")},
    ),
}


def chips_with(name: str) -> list[str]:
    return [chip for chip in CHIPS if name in CHIPS[chip].kernels]


@functools.cache
def find(name: str, chip: str) -> Any:
    """The module of a chip's kernel. Raises RuntimeError if there is none, or if Triton is too old for it."""
    if chip not in chips_with(name):
        raise RuntimeError(f"warpweave.kernels has {name} for {' and '.join(chips_with(name))}, not for {chip}")
    module, oldest = CHIPS[chip].kernels[name]
    if triton_minor() < int(oldest.split(".")[1]):
        raise RuntimeError(f"{name} for {chip} needs Triton {oldest} or later, and this is {triton_version()}")
    return importlib.import_module(module, __package__)
