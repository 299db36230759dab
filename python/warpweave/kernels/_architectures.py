"""Which architecture has which kernel.

A kernel is a module, imported when it is first needed. It has a `plan` that returns a `Launch`, and these:

    matmul      Settings, with `block` and `persistent` among its fields
                choose(settings, m, n, num_sms, transposed) -> schedule
                alternatives(settings, m, n, num_sms, transposed) -> schedules to time
                plan(a, b, c, schedule, num_sms, or None unless persistent)
    attention   Settings, with `variant` among its fields; VARIANTS
                choose(settings, depth, causal, ((batch, heads, queries), keys, num_sms) or None) -> schedule
                plan(q, k, v, o, lse, scale, schedule, num_sms)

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


class Architecture(NamedTuple):
    target: Any
    num_sms: int  # of a usual card, for when there is none to ask
    kernels: dict[str, Source]


ARCHITECTURES = {
    "sm_90": Architecture(
        GPUTarget("cuda", 90, 32),
        132,
        {
            "matmul": Source("._sm90.matmul"),
            "attention": Source("._sm90.attention"),
            "layer_norm": Source("._sm90.layer_norm"),
        },
    ),
    "sm_100": Architecture(GPUTarget("cuda", 100, 32), 148, {"matmul": Source("._sm100.matmul")}),
    "gfx1250": Architecture(
        GPUTarget("hip", "gfx1250", 32),
        256,
        {"matmul": Source("._gfx1250.matmul", "3.7.1"), "attention": Source("._gfx1250.attention", "3.7.1")},
    ),
}


def with_kernel(name: str) -> list[str]:
    return [arch for arch in ARCHITECTURES if name in ARCHITECTURES[arch].kernels]


@functools.cache
def find(name: str, arch: str) -> Any:
    """The module of an architecture's kernel. Raises RuntimeError if there is none, or if Triton is too old for it."""
    if arch not in with_kernel(name):
        raise RuntimeError(f"warpweave.kernels has {name} for {' and '.join(with_kernel(name))}, not for {arch}")
    module, oldest = ARCHITECTURES[arch].kernels[name]
    if triton_minor() < int(oldest.split(".")[1]):
        raise RuntimeError(f"{name} for {arch} needs Triton {oldest} or later, and this is {triton_version()}")
    return importlib.import_module(module, __package__)
