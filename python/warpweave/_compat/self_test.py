"""Decides whether the passes hold on a build of Triton that is not a tested release.

The cases run in a process of their own: another Triton may crash on our IR, and this process's hooks, knobs and driver
must neither see them nor sway them. The verdict is kept in Triton's cache.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from .build_id import cache_key

# In the process that runs the cases, the file for its verdict.
VERDICT_VARIABLE = "WARPWEAVE_SELF_TEST_VERDICT"
_MOST_SECONDS = 600
# Triton's switches for debugging and caching. Those that name a tool or a library stay.
_SWITCHES = ("WARPWEAVE", "TRITON_", "MLIR_", "LLVM_", "NVPTX_", "AMDGCN_", "USE_IR_LOC", "DISABLE_LLVM", "PTXAS_")
_KEPT = ("_PATH", "_IN_TREE")


class _NoVerdict(Exception):
    """The cases did not end, or there is no record of it. That says nothing of Triton, so it is not stored."""


@functools.cache
def failure() -> str | None:
    """What failed, if anything did."""
    return None if VERDICT_VARIABLE in os.environ else verdict(afresh=False)


def verdict(afresh: bool) -> str | None:
    """Of several processes that start at once, one runs the cases and the others wait for it."""
    path = _path()
    with contextlib.suppress(_NoVerdict):
        if not afresh:
            return _read(path)
    with _locked(path.with_suffix(".lock")):
        with contextlib.suppress(_NoVerdict):
            if not afresh:
                return _read(path)
        try:
            found = _run_cases()
        except _NoVerdict as error:
            return str(error)
        with contextlib.suppress(OSError):
            write(path, found)
        return found


def write(path: Path, found: str | None) -> None:
    """A reader that meets half of it takes that for no verdict, and waits for the lock."""
    path.write_text(json.dumps({"failure": found}))


def _read(path: Path) -> str | None:
    try:
        found = json.loads(path.read_bytes())["failure"]
    except (OSError, ValueError, LookupError, TypeError):
        raise _NoVerdict from None
    return None if found is None else str(found)


def _path() -> Path:
    from triton import knobs
    from triton.runtime.cache import triton_key

    digest = hashlib.sha256(f"{triton_key()}-{cache_key()}".encode()).hexdigest()
    return Path(knobs.cache.dir, "warpweave-self-test", f"{digest}.json")


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """In a cache that cannot be written or locked, each process runs the cases for itself."""
    import fcntl

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(path.open("a"))
            fcntl.flock(file, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, file, fcntl.LOCK_UN)  # Closing would not do if another thread has forked.
        yield


def _run_cases() -> str | None:
    import subprocess
    import tempfile

    try:
        with tempfile.TemporaryDirectory(prefix="warpweave-self-test-") as folder:
            path = Path(folder, "verdict.json")
            ended = subprocess.run(
                [sys.executable, "-m", "warpweave._self_test.cases"],
                cwd=folder,
                env={**_environment(), "TRITON_CACHE_DIR": folder, VERDICT_VARIABLE: str(path)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_MOST_SECONDS,
            )
            with contextlib.suppress(_NoVerdict):
                return _read(path)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _NoVerdict(f"it could not run ({error})") from None
    last_words = "".join(f": {line}" for line in ended.stderr.strip().splitlines()[-1:])
    case = "".join(f" in {line}" for line in ended.stdout.splitlines()[-1:])
    raise _NoVerdict(f"it ended with status {ended.returncode}{case}{last_words}")


def _environment() -> dict[str, str]:
    """It finds the modules that this process finds."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_SWITCHES) or name.endswith(_KEPT)}
    paths = [*map(os.path.abspath, sys.path), str(Path(__file__).parents[2])]
    return {**kept, "WARPWEAVE": "0", "PYTHONPATH": os.pathsep.join(paths)}
