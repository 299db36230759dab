"""`warpweave doctor`: prints the versions, the target, and whatever keeps the passes from running."""

from __future__ import annotations

import argparse
import importlib.metadata
import os
import platform
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__, _hooks, _inductor, _settings
from .._compat import self_test, versions
from .._compat.availability import extension_problem, triton_problem
from .._compat.build_id import build_id
from .._table import format_table
from .._wheel import triton_is_patched
from .run import _loads_at_startup

_PROBLEM, _NOTE = "problem", "note"


class _Line(NamedTuple):
    subject: str
    text: str


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "doctor",
        help="say whether the passes can run here",
        description="Prints the versions, the target, and whatever keeps the passes from running. "
        "The exit status is 1 if something does.",
    )
    parser.set_defaults(handler=_doctor, reports_environment=True)


def _doctor(args: argparse.Namespace) -> int:
    lines = list(_examine())
    facts = [line for line in lines if line.subject not in (_PROBLEM, _NOTE)]
    problems = [line for line in lines if line.subject == _PROBLEM]
    print(format_table(facts), end="\n\n")
    for subject, text in [*problems, *(line for line in lines if line.subject == _NOTE)]:
        print(f"{subject}: {text}")
    if not problems:
        print("Nothing keeps the passes from running.")
    return 1 if problems else 0


def _examine() -> Iterator[_Line]:
    yield _Line("warpweave", f"{__version__}, build {build_id()[:8]}, in {Path(__file__).parents[1]}")
    yield _Line("Python", f"{platform.python_version()} on {platform.machine()}, {sys.executable}")
    if problem := extension_problem():
        yield _Line(_PROBLEM, problem)
    yield from _pytorch()
    try:
        _settings.from_environment(os.environ)
    except ValueError as error:
        yield _Line(_PROBLEM, f"{error}. Triton cannot be imported until that is put right.")
        return
    yield from _attempt("Triton cannot be imported", _triton)
    if sys.modules.get("triton") is not None and versions.is_supported():
        yield from _switch()
        yield from _attempt("Triton finds no GPU", _target)


def _attempt(failure: str, check: Callable[[], Iterator[_Line]]) -> Iterator[_Line]:
    try:
        yield from check()
    except Exception as error:  # Whatever it is, it is the finding.
        yield _Line(_PROBLEM, f"{failure} ({type(error).__name__}: {error})")


def _installed(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def _pytorch() -> Iterator[_Line]:
    version = _installed("torch")
    yield _Line("PyTorch", version or "not installed")
    if version and ".".join(version.split(".")[:2]) not in _inductor.TESTED:
        oldest, *_, newest = _inductor.TESTED
        yield _Line(_NOTE, f"torch.compile is tested with PyTorch {oldest} to {newest}, not {version}")


def _triton() -> Iterator[_Line]:
    import triton

    version = _installed("triton") if triton_is_patched() else None
    yield _Line("Triton", f"{version or versions.triton_version()}, in {Path(triton.__file__).parent}")
    if not versions.is_supported():
        supported = f"{', '.join(versions.TESTED)} and their patch releases"
        yield _Line(_PROBLEM, f"the passes run on Triton {supported}, not {triton.__version__}")
    elif problem := triton_problem():
        yield _Line(_PROBLEM, problem)
    elif versions.is_tested_build():
        yield _Line("self-test", "not needed for a tested release")
    elif not extension_problem():
        # Afresh, which replaces a verdict that was the machine's fault.
        failure = self_test.verdict(afresh=True)
        yield _Line("self-test", "failed" if failure else "passed")
        if failure:
            yield _Line(_PROBLEM, f"this build of Triton fails the self-test: {failure}")


def _switch() -> Iterator[_Line]:
    from triton import knobs

    settings = _settings.current
    names = ", ".join(name for name in _settings.PASSES if name in settings.passes)
    modes = ", strict" * settings.strict + ", tuning" * settings.tune + ", fast numerics" * settings.is_fast
    yield _Line("passes", names + modes if names else "off")
    if not names:
        yield _Line(_NOTE, "the passes are off: call warpweave.enable(), set WARPWEAVE=1, or use `warpweave run`")
    if not triton_is_patched() and not _loads_at_startup():
        yield _Line(_NOTE, "Python does not find warpweave.pth, so WARPWEAVE=1 alone does nothing; use `warpweave run`")
    if knobs.runtime.interpret:
        yield _Line(_PROBLEM, "TRITON_INTERPRET is set, so Triton compiles nothing")
    if mode := getattr(knobs.compilation, "instrumentation_mode", ""):
        yield _Line(_PROBLEM, f"Triton instruments kernels ({mode}), and the passes leave such kernels alone")


def _target() -> Iterator[_Line]:
    from triton.runtime import driver

    target = driver.active.get_current_target()
    name = f"sm_{target.arch}" if target.backend == "cuda" else str(target.arch)
    yield _Line("target", f"{target.backend} {name}")
    if name == "sm_100":
        yield _Line(_NOTE, "on sm_100 there are TLX and membar; warp-pipeline leaves kernels alone")
    elif target.backend not in _hooks._BUILT or (target.backend == "cuda" and target.arch != 90):
        yield _Line(_PROBLEM, f"no pass is written for {name}; its kernels compile as with stock Triton")
