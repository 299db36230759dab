"""Turns an official Triton wheel into one with the passes built in and on."""

from __future__ import annotations

import contextlib
import email
import email.policy
import os
import platform
import secrets
import zipfile
from collections.abc import Iterator, Sequence
from email.message import Message
from pathlib import Path
from typing import BinaryIO

from packaging import tags
from packaging.utils import canonicalize_name
from packaging.version import Version

from .. import __version__
from .._compat import versions
from .._compat.availability import extension_problem
from .._compat.build_id import build_id
from .._errors import UserError
from . import payload
from .archive import DAMAGE, Wheel, Writer

# Not a top-level package, so that no file belongs both to this wheel and to warpweave's own.
_HOME = "triton/_warpweave"
_INIT = "triton/__init__.py"
_HOOK = b"\n\nfrom . import _warpweave  # Added by `warpweave wheel`. WARPWEAVE=0 turns the passes off.\n"
_MAIN = b"import runpy\n\nrunpy.run_module('warpweave', run_name='__main__')\n"
# Leaves each header as it is written.
_HEADERS = email.policy.default.clone(utf8=True, refold_source="none", max_line_length=0)


def patch(source: Path, folder: Path) -> Path:
    """Writes the patched wheel into `folder`, whole or not at all, and gives its path."""
    if problem := extension_problem():
        raise UserError(problem)
    with contextlib.ExitStack() as stack:
        try:
            wheel = Wheel(stack.enter_context(source.open("rb")), source)
            metadata, layout = _headers(wheel, "METADATA"), _headers(wheel, "WHEEL")
            version, tag = _version_for(wheel, metadata), _tag_for(wheel, layout)
            rows = wheel.verify()
        except OSError as error:
            raise UserError(f"cannot read {source}: {error.strerror}") from None
        except DAMAGE as error:
            raise UserError(f"{source} is damaged, or is not a wheel: {error}") from None
        dist_info = f"triton-{version}.dist-info"
        package = {
            _INIT: wheel.read(_INIT) + _HOOK,
            f"{_HOME}/__init__.py": Path(__file__).with_name("startup.py").read_bytes(),
            f"{_HOME}/__main__.py": _MAIN,
            **{f"{_HOME}/warpweave/{name}": content for name, content in payload.package_files().items()},
        }
        description = _describe(metadata, layout, version, tag)
        destination = folder / f"triton-{version}-{tag}.whl"
        try:
            with _whole_or_nothing(destination) as file, zipfile.ZipFile(file, "w") as archive:
                _write(Writer(archive), wheel, rows, package, dist_info, description)
        except OSError as error:
            raise UserError(f"cannot write {destination}: {error.strerror}") from None
    return destination


def _headers(wheel: Wheel, name: str) -> Message:
    return email.message_from_string(wheel.read(f"{wheel.dist_info}/{name}").decode("utf-8-sig"), policy=_HEADERS)


def _version_for(wheel: Wheel, metadata: Message) -> str:
    """A local version, which satisfies `triton==3.6.0`. It names the build, so that pip sees a new one as new."""
    name, version = metadata["Name"], metadata["Version"]
    if name is None or version is None:
        raise wheel.damaged("its METADATA has no name or no version")
    if canonicalize_name(name) != "triton":
        raise UserError(f"{wheel.path} is a wheel of {name}, not of Triton; `pip download --no-deps triton` gets one")
    if any(file.startswith(f"{_HOME}/") for file in wheel.files):
        raise UserError(f"{wheel.path} is already patched; start from the official wheel")
    parsed = Version(version)
    if parsed.public not in versions.TESTED:
        raise UserError(f"{wheel.path} is Triton {version}; warpweave supports {', '.join(versions.TESTED)}")
    return str(Version(f"{parsed}{'.' if parsed.local else '+'}warpweave.{__version__}.b{build_id()[:8]}"))


def _tag_for(wheel: Wheel, layout: Message) -> tags.Tag:
    theirs = {tag for text in layout.get_all("Tag", []) for tag in tags.parse_tag(text)}
    if not theirs:
        raise wheel.damaged("its WHEEL has no tag")
    if theirs.isdisjoint(tags.sys_tags()):
        raise UserError(
            f"{wheel.path} is for {min(map(str, theirs))}, but this warpweave is built for Python "
            f"{platform.python_version()} on {platform.machine()}; run it with the Python that will use the wheel"
        )
    return payload.tag(theirs)


def _describe(metadata: Message, layout: Message, version: str, tag: tags.Tag) -> dict[str, bytes]:
    """The files of .dist-info that are new or change."""
    licences = {f"warpweave/{name}": text for name, text in payload.licences().items()}
    metadata.replace_header("Version", version)
    for name in licences:
        metadata["License-File"] = name
    del layout["Tag"], layout["Build"]
    layout["Tag"] = str(tag)
    return {
        "METADATA": metadata.as_string().encode(),
        "WHEEL": layout.as_string().encode(),
        **{f"licenses/{name}": text for name, text in licences.items()},
    }


def _write(
    writer: Writer,
    wheel: Wheel,
    rows: dict[str, Sequence[str]],
    package: dict[str, bytes],
    dist_info: str,
    description: dict[str, bytes],
) -> None:
    # The names of these folders hold the version.
    old, new = (name.removesuffix(".dist-info") for name in (wheel.dist_info, dist_info))
    versioned = {}
    for name, row in rows.items():
        if name.startswith((f"{old}.dist-info/", f"{old}.data/")):
            versioned[new + name.removeprefix(old)] = wheel.read(name)
        elif name not in package:
            writer.copy(wheel, row)
    versioned.update({f"{dist_info}/{name}": content for name, content in description.items()})
    for name, content in {**package, **versioned}.items():
        writer.add(name, content)
    writer.finish(dist_info)


@contextlib.contextmanager
def _whole_or_nothing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with partial.open("xb") as file:
            yield file
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
