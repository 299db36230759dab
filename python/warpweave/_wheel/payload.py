"""What of this installation goes into a patched wheel, and where that can run."""

from __future__ import annotations

import importlib
import importlib.metadata
import re
import sysconfig
from collections.abc import Iterable
from email.parser import HeaderParser
from pathlib import Path

from packaging import tags

from .._errors import UserError

_PACKAGE = Path(__file__).resolve().parents[1]
# Ours, and those of the code that is linked into the extension.
_LICENCES = ("LICENSE", "LICENSES/LLVM.txt", "LICENSES/pybind11.txt")


def package_files() -> dict[str, bytes]:
    extension = _PACKAGE / Path(str(importlib.import_module("warpweave._C").__file__)).name
    paths = sorted([extension, *_PACKAGE.rglob("*.py")])
    return {path.relative_to(_PACKAGE).as_posix(): path.read_bytes() for path in paths}


def licences() -> dict[str, bytes]:
    distribution = _distribution()
    texts = {}
    for name in _LICENCES:
        if distribution:
            text = distribution.read_text(f"licenses/{name}")
        else:
            path = _PACKAGE.parents[1] / name
            text = path.read_text(encoding="utf-8") if path.exists() else None
        if text is None:
            raise UserError(f"this copy of warpweave has no {name} to put into the wheel; install warpweave with pip")
        texts[name] = text.encode()
    return texts


def tag(triton_tags: Iterable[tags.Tag]) -> tags.Tag:
    """Where both Triton and the extension run: this Python only, and the newer of the two C libraries."""
    native = next(iter(tags.cpython_tags()))
    distribution = _distribution()
    wheel = HeaderParser().parsestr((distribution and distribution.read_text("WHEEL")) or "")
    ours = _oldest_glibc(one for text in wheel.get_all("Tag", []) for one in tags.parse_tag(text))
    theirs = _oldest_glibc(triton_tags)
    # Nobody has checked what an extension needs that did not come in a manylinux wheel.
    platform = max(ours, theirs)[1] if ours and theirs else re.sub("[-.]", "_", sysconfig.get_platform())
    return tags.Tag(native.interpreter, native.abi, platform)


def _oldest_glibc(candidates: Iterable[tags.Tag]) -> tuple[int, str] | None:
    found = (re.fullmatch(r"manylinux_2_(\d+)_\w+", candidate.platform) for candidate in candidates)
    return min(((int(match[1]), match[0]) for match in found if match), default=None)


def _distribution() -> importlib.metadata.Distribution | None:
    """The installed wheel that this package came from. A checkout has none."""
    found = importlib.metadata.distributions(name="warpweave", path=[str(_PACKAGE.parent)])
    return next((distribution for distribution in found if distribution.read_text("WHEEL")), None)
