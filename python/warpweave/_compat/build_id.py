"""A digest of this warpweave build, for the keys of Triton's disk caches."""

from __future__ import annotations

import functools
import hashlib
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from .driver_version import cuda_major


@functools.cache
def build_id() -> str:
    package = Path(__file__).parents[1]
    extensions = [path for suffix in EXTENSION_SUFFIXES if (path := package / f"_C{suffix}").exists()]
    digest = hashlib.sha256()
    for path in [*extensions, *sorted(package.rglob("*.py"))]:
        digest.update(path.relative_to(package).as_posix().encode())
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def cache_key() -> str:
    """The driver decides which `ptxas` may stand in for a faulty one, and machines can share a cache."""
    return f"{build_id()}-cuda{cuda_major()}"
