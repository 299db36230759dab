"""A digest of this warpweave build, for the keys of Triton's disk caches."""

from __future__ import annotations

import functools
import hashlib
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


@functools.cache
def build_id() -> str:
    package = Path(__file__).parent
    extensions = [path for suffix in EXTENSION_SUFFIXES if (path := package / f"_C{suffix}").exists()]
    digest = hashlib.sha256()
    for path in [*extensions, *sorted(package.rglob("*.py"))]:
        digest.update(path.relative_to(package).as_posix().encode())
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
