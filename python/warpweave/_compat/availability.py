"""Whether the passes can run in this process."""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any

from . import patches, versions
from .on_import import when_imported


@functools.cache
def extension_problem() -> str | None:
    try:
        importlib.import_module(".._C", __package__)
    except ImportError as error:
        return f"warpweave's extension does not load ({error}); install warpweave again, or run `make` in a checkout"
    return None


@functools.cache
def triton_problem() -> str | None:
    """How Triton differs from what the passes patch. A build may lack a whole backend."""
    from triton.backends import backends

    absent = set(patches.BACKENDS) - {backend.compiler.__module__ for backend in backends.values()}
    return patches.first_problem({name: each for name, each in patches.TRITON.items() if each.module not in absent})


def self_test_problem() -> str | None:
    """Why this build of a supported Triton does not get the passes. A tested release is not tested again."""
    if versions.is_tested_build():
        return None
    from . import self_test

    found = self_test.failure()
    return found and f"this build of Triton {versions.triton_version()} fails warpweave's self-test: {found}"


def is_unchanged(problem: str | None, consequence: str, strict: bool) -> bool:
    """Whether the functions that are to be patched have no `problem`. Else it warns once, or raises with `strict`."""
    if problem and strict:
        raise RuntimeError(f"warpweave cannot attach itself: {problem}")
    if problem:
        _warn_once(f"warpweave cannot attach itself: {problem}. {consequence}")
    return not problem


def patch_on_import(function: patches.Function, wrap: Callable[[Any], Any], consequence: str) -> None:
    """For a module of PyTorch's. If the function has changed there is a warning, as an error would fail the import."""

    def patch() -> None:
        if is_unchanged(function.problem(), consequence, strict=False):
            function.patch(wrap)

    when_imported(function.module, patch)


def passes_can_run(strict: bool) -> bool:
    """Warns once if they cannot. A broken installation is an internal failure, so with `strict` it raises."""
    if not versions.is_supported():
        _warn_once(
            f"warpweave is not tested with Triton {versions.triton_version()}, so its passes stay off and kernels "
            f"compile as usual. It supports Triton {', '.join(versions.TESTED)} and their patch releases."
        )
        return False
    if problem := extension_problem():
        if strict:
            raise ImportError(problem)
        _warn_once(f"{problem}. Until then, kernels compile as usual.")
        return False
    if not is_unchanged(triton_problem(), "Its passes stay off, and kernels compile as usual.", strict):
        return False
    if problem := self_test_problem():
        _warn_once(f"warpweave's passes stay off and kernels compile as usual, because {problem}")
    return not problem


@functools.cache
def _warn_once(message: str) -> None:
    # No line of the user's is at fault.
    warnings.warn_explicit(message, RuntimeWarning, filename="warpweave", lineno=0)
