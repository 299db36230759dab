"""Lets a program that was written for a GPU run unchanged: what it puts on "cuda" lives in the CPU's memory."""

from __future__ import annotations

from collections.abc import Callable

from ...._compat.on_import import when_imported
from . import autocast, cuda, ops, tensors


def redirect(target: str, skips_large_gemm: Callable[[], bool] = lambda: False) -> None:
    """Lasts for the rest of the process."""
    cuda.install(target)
    tensors.install()
    ops.install(skips_large_gemm)
    autocast.install()
    when_imported("torch._inductor.compile_fx", _redirect_inductor)


def _redirect_inductor() -> None:
    from . import inductor

    inductor.install()
