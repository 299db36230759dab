"""A small wheel that installs as the Triton in use: it has that one's `__init__.py` and borrows the rest."""

import base64
import hashlib
import importlib.metadata
import zipfile
from pathlib import Path

import triton
from packaging import tags

TAG = str(next(iter(tags.sys_tags())))


def digest(content):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def files(name="triton", version=triton.__version__, tag=TAG):
    real, info = Path(triton.__file__), f"{name}-{version}.dist-info"
    texts = {
        f"{name}/__init__.py": f"__path__.append({str(real.parent)!r})\n{real.read_text()}",
        f"{name}/tool.sh": "#!/bin/sh\n" + "echo hello\n" * 500,
        f"{info}/METADATA": f"Metadata-Version: 2.4\nName: {name}\nVersion: {version}\nAuthor: Zoë\n"
        f"Summary: {'long ' * 40}line\nLicense-File: LICENSE\n\nFrom the description.\n\n× 2\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: false\nTag: {tag}\n",
        f"{info}/entry_points.txt": importlib.metadata.distribution("triton").read_text("entry_points.txt"),
        f"{info}/licenses/LICENSE": "Triton's licence\n",
    }
    contents = {path: text.encode() for path, text in texts.items()}
    rows = [f"{path},{digest(content)},{len(content)}\n" for path, content in contents.items()]
    return {**contents, f"{info}/RECORD": "".join([*rows, f"{info}/RECORD,,\n"]).encode()}


def write(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.endswith(".sh") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path
