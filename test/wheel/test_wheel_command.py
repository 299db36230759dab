import csv
import errno
import random
import zipfile
from pathlib import Path

import pytest
import triton
from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename
from support import stand_in

from warpweave._wheel import archive, payload

INFO = f"triton-{triton.__version__}.dist-info"


@pytest.fixture
def patch(command, tmp_path):
    def run(contents):
        source = contents if isinstance(contents, Path) else stand_in.write(tmp_path / "in.whl", contents)
        return command("wheel", source, "-o", tmp_path / "out put")

    return run


@pytest.fixture
def refused(patch, tmp_path):
    def run(contents):
        result = patch(contents)
        assert (result.returncode, result.stdout) == (1, "")
        assert not list((tmp_path / "out put").glob("*"))
        return result.stderr

    return run


def test_the_wheel_is_valid(patch):
    original = stand_in.files()
    path = Path(patch(original).stdout.strip())
    assert list(path.parent.iterdir()) == [path]
    name, version, _, (tag,) = parse_wheel_filename(path.name)
    assert name == "triton" and version.local.startswith("warpweave.") and tag in set(tags.sys_tags())
    assert version in SpecifierSet(f"=={triton.__version__}")
    info = f"triton-{version}.dist-info"
    with zipfile.ZipFile(path) as wheel:
        contents = {name: wheel.read(name) for name in wheel.namelist()}
        assert wheel.getinfo("triton/tool.sh").external_attr >> 16 == 0o100755
    assert {name.partition("/")[0] for name in contents} == {"triton", info}
    rows = list(csv.reader(contents.pop(f"{info}/RECORD").decode().splitlines()))
    expected = [[name, stand_in.digest(content), str(len(content))] for name, content in contents.items()]
    assert rows == [*expected, [f"{info}/RECORD", "", ""]]
    assert contents["triton/tool.sh"] == original["triton/tool.sh"]
    assert f"Tag: {tag}\n" in contents[f"{info}/WHEEL"].decode()

    lines = contents[f"{info}/METADATA"].decode().splitlines()
    licences = [line.removeprefix("License-File: ") for line in lines if line.startswith("License-File")]
    texts = [contents[f"{info}/licenses/{name}"] for name in licences]
    for text, words in zip(texts, (b"Triton's", b"warpweave", b"LLVM Exceptions", b"Redistribution"), strict=True):
        assert words in text
    kept = [line.replace(str(version), triton.__version__) for line in lines if "License-File: warpweave" not in line]
    assert kept == original[f"{INFO}/METADATA"].decode().splitlines()


def test_it_is_reproducible(patch):
    first, second = (Path(patch(stand_in.files()).stdout.strip()).read_bytes() for _ in range(2))
    assert first == second


def test_a_local_version_is_kept(patch):
    assert "/triton-3.6.0+git1a2b.warpweave." in patch(stand_in.files(version="3.6.0+git1a2b")).stdout


@pytest.mark.parametrize(("ours", "expected"), [(24, 27), (34, 34)])
def test_the_tag_is_the_stricter_one(tmp_path, monkeypatch, ours, expected):
    (tmp_path / "warpweave-1.dist-info").mkdir()
    (tmp_path / "warpweave-1.dist-info" / "WHEEL").write_text(f"Tag: cp312-cp312-manylinux_2_{ours}_x86_64\n")
    monkeypatch.setattr(payload, "_PACKAGE", tmp_path / "warpweave")
    tag = payload.tag(tags.parse_tag("cp310-abi3-manylinux_2_27_x86_64.manylinux_2_28_x86_64"))
    assert tag.platform == f"manylinux_2_{expected}_x86_64" and tag.abi != "abi3"


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"name": "numpy"}, "a wheel of numpy, not of Triton"),
        ({"version": "3.5.1"}, "is Triton 3.5.1; warpweave supports 3.6.0"),
        ({"version": "three"}, "is damaged"),
        ({"tag": "cp27-cp27m-win32"}, "is for cp27-cp27m-win32"),
    ],
)
def test_a_wrong_wheel(refused, wrong, message):
    assert message in refused(stand_in.files(**wrong))


def test_a_patched_wheel(patch, refused, tmp_path):
    patched = Path(patch(stand_in.files()).stdout.strip()).rename(tmp_path / "renamed.whl")
    assert "already patched" in refused(patched)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"triton/tool.sh": b"other"}, "triton/tool.sh does not match its RECORD"),
        ({"triton/tool.sh": None}, "it has no triton/tool.sh"),
        ({"triton/more.py": b""}, "does not list triton/more.py"),
        ({"../more.py": b""}, "lies outside"),
        ({f"{INFO}/RECORD": None}, f"it has no {INFO}/RECORD"),
        ({f"{INFO}/METADATA": b""}, "no name or no version"),
        ({f"{INFO}/METADATA": b"\xff"}, "is damaged"),
        ({f"{INFO}/WHEEL": b""}, "has no tag"),
        ({"other-1.dist-info/METADATA": b""}, "is not a wheel"),
    ],
)
def test_a_damaged_wheel(refused, change, message):
    contents = {name: content for name, content in {**stand_in.files(), **change}.items() if content is not None}
    assert message in refused(contents)


def test_what_is_no_wheel(refused, tmp_path):
    assert "No such file" in refused(tmp_path / "missing.whl")
    assert "Is a directory" in refused(tmp_path)
    path = stand_in.write(tmp_path / "cut.whl", stand_in.files())
    path.write_bytes(path.read_bytes()[:1000])
    assert "is damaged, or is not a wheel" in refused(path)


def test_a_changed_byte_is_refused_or_harmless(patch, tmp_path, monkeypatch):
    monkeypatch.setattr(payload, "package_files", dict)  # Compressing the extension is most of the time.
    path = stand_in.write(tmp_path / "flipped.whl", stand_in.files())
    whole, generator = path.read_bytes(), random.Random(0)
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] ^= 1 << generator.randrange(8)
        path.write_bytes(damaged)
        result = patch(path)
        if result.returncode:
            assert "flipped.whl" in result.stderr
        else:
            with zipfile.ZipFile(result.stdout.strip()) as wheel:
                assert wheel.read("triton/tool.sh") == stand_in.files()["triton/tool.sh"]


def test_a_full_disk_leaves_nothing(refused, monkeypatch):
    def finish(self, dist_info):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(archive.Writer, "finish", finish)
    assert "No space left on device" in refused(stand_in.files())
