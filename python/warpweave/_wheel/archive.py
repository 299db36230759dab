"""Reads and writes wheel files. Nothing here knows about Triton."""

from __future__ import annotations

import base64
import copy
import csv
import hashlib
import io
import struct
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO

from .._errors import UserError

# What `zipfile` and the readers of text raise on bad bytes.
DAMAGE = (zipfile.BadZipFile, zlib.error, csv.Error, EOFError, NotImplementedError, RuntimeError, ValueError)

_CHUNK = 1 << 20
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and of the extra field.
_HAS_DATA_DESCRIPTOR = 0x08


class Wheel:
    """A wheel that is open for reading."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self.path = path
        self._file = file
        self._zip = zipfile.ZipFile(file)
        entries = [entry for entry in self._zip.infolist() if not entry.filename.endswith("/")]
        self.files = {entry.filename: entry for entry in entries}
        if len(self.files) != len(entries):
            raise self.damaged("it has two files of one name")
        for name in self.files:
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise self.damaged(f"{name!r} lies outside it")
        folders = {top for name in self.files if (top := name.partition("/")[0]).endswith(".dist-info")}
        if len(folders) != 1:
            raise UserError(f"{path} is not a wheel: it has {len(folders)} .dist-info folders, not one")
        (self.dist_info,) = folders

    def damaged(self, reason: str) -> UserError:
        return UserError(f"{self.path} is damaged: {reason}")

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise self.damaged(f"it has no {name}")
        return self._zip.read(name)

    def verify(self) -> dict[str, Sequence[str]]:
        """Checks every file against RECORD. Gives the row of each, but for RECORD itself and its signatures."""
        record = f"{self.dist_info}/RECORD"
        unhashed = (record, f"{record}.jws", f"{record}.p7s")
        lines = io.StringIO(self.read(record).decode("utf-8-sig"), newline="")
        listed = {row[0]: row for row in csv.reader(lines) if row and not row[0].endswith("/")}
        if missing := sorted(listed.keys() - self.files.keys()):
            raise self.damaged(f"it has no {missing[0]}, which its RECORD lists")
        rows: dict[str, Sequence[str]] = {}
        for name in self.files:
            if name in unhashed:
                continue
            if len(listed.get(name, ())) != 3:
                raise self.damaged(f"its RECORD does not list {name}")
            algorithm = listed[name][1].partition("=")[0]
            with self._zip.open(name) as stream:
                rows[name] = _row(name, stream, algorithm if algorithm in ("sha384", "sha512") else "sha256")
            if rows[name][1] != listed[name][1].rstrip("="):
                raise self.damaged(f"{name} does not match its RECORD")
        return rows

    def compressed(self, name: str) -> Iterable[bytes]:
        entry = self.files[name]
        self._file.seek(entry.header_offset)
        self._file.seek(sum(_LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
        for start in range(0, entry.compress_size, _CHUNK):
            yield self._file.read(min(_CHUNK, entry.compress_size - start))


class Writer:
    """Writes a wheel and its RECORD. The same calls give the same bytes."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self._rows: list[Sequence[str]] = []

    def add(self, name: str, content: bytes) -> None:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = 0o100644 << 16
        self._zip.writestr(entry, content, zipfile.ZIP_DEFLATED)
        self._rows.append(_row(name, io.BytesIO(content), "sha256"))

    def copy(self, source: Wheel, row: Sequence[str]) -> None:
        """Takes a file over still compressed. `zipfile` has no call for that, and deflating Triton is slow."""
        assert self._zip.fp is not None
        entry = copy.copy(source.files[row[0]])
        entry.flag_bits &= ~_HAS_DATA_DESCRIPTOR
        entry.extra = b""
        entry.header_offset = self._zip.fp.tell()
        self._zip.fp.write(entry.FileHeader())
        self._zip.fp.writelines(source.compressed(entry.filename))
        self._zip.filelist.append(entry)
        self._zip.start_dir = self._zip.fp.tell()
        self._rows.append(row)

    def finish(self, dist_info: str) -> None:
        record, text = f"{dist_info}/RECORD", io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([*self._rows, (record, "", "")])
        self.add(record, text.getvalue().encode())


def _row(name: str, stream: IO[bytes], algorithm: str) -> Sequence[str]:
    digest, size = hashlib.new(algorithm), 0
    while chunk := stream.read(_CHUNK):
        digest.update(chunk)
        size += len(chunk)
    return name, f"{algorithm}={base64.urlsafe_b64encode(digest.digest()).decode().rstrip('=')}", str(size)
