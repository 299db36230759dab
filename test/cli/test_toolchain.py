"""scripts/toolchain.py, against made-up installations and package managers."""

import importlib.util
import os
import shlex
from pathlib import Path

import pytest


@pytest.fixture
def toolchain(tmp_path, monkeypatch):
    """The script, on a machine that has nothing."""
    spec = importlib.util.spec_from_file_location("toolchain", Path(__file__).parents[2] / "scripts/toolchain.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.SYSTEM_PREFIXES = (tmp_path / "old", tmp_path / "usr")
    for name in ("MLIR_DIR", "CONDA_PREFIX", "CXX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return module


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def add_programs(tmp_path, *names):
    """Programs that succeed, and note their name and first argument in `log`."""
    for name in names:
        write(tmp_path / "bin" / name, f'#!/bin/sh\necho found\necho {name} "$1" >> {shlex.quote(str(tmp_path))}/log\n')


def add_mlir(prefix, version):
    write(prefix / "lib/cmake/mlir/MLIRConfig.cmake")
    write(prefix / "lib/cmake/llvm/LLVMConfigVersion.cmake", f'set(PACKAGE_VERSION "{version}.1.8")')
    write(prefix / "bin/mlir-tblgen")
    return prefix / "lib/cmake/mlir"


def test_skips_an_mlir_that_is_too_old(toolchain, tmp_path):
    add_programs(tmp_path, "g++")
    add_mlir(tmp_path / "old", 19)
    wanted = add_mlir(tmp_path / "usr", 21)
    assert toolchain.find() == (wanted, None)


def test_conda_forges_mlir_brings_its_compiler(toolchain):
    prefix = toolchain.conda_prefix()
    add_mlir(prefix, 21)
    for name in ("bin/gcc", "bin/g++", "conda-meta/history"):
        write(prefix / name)
    assert f"-DCMAKE_CXX_COMPILER={prefix}/bin/g++" in toolchain.find().cmake_arguments()


def test_a_missing_toolchain_gets_commands_to_run(toolchain, tmp_path, monkeypatch):
    add_programs(tmp_path, "apt-cache", "mamba")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(toolchain.MissingToolchain, match=r"MLIR 22 or 21 .* and a C\+\+17 compiler") as error:
        toolchain.find()
    apt, conda = (shlex.split(line) for line in str(error.value).splitlines() if line.startswith(" "))
    assert apt[:3] == ["sudo", "apt-get", "install"]
    assert {"libmlir-22-dev", "mlir-22-tools", "llvm-22-dev", "g++"} <= set(apt)
    assert conda[:5] == ["mamba", "create", "-y", "-p", str(tmp_path / "my cache/warpweave/toolchain")]


def test_a_wrong_mlir_dir_is_not_passed_over(toolchain, tmp_path, monkeypatch):
    add_mlir(tmp_path / "usr", 22)
    monkeypatch.setenv("MLIR_DIR", "/")
    with pytest.raises(SystemExit, match="MLIR_DIR=/ is not the lib/cmake/mlir folder"):
        toolchain.find()


@pytest.mark.parametrize(
    ("user", "programs", "expected"),
    [
        (0, ["apt-cache"], ["apt-get update", "apt-cache show", "apt-get install"]),
        (0, [], ["apt-get update", "micromamba create"]),
        (1000, ["apt-cache"], ["micromamba create"]),
    ],
)
def test_installs_from_the_distribution_only_as_root(user, programs, expected, toolchain, tmp_path, monkeypatch):
    add_programs(tmp_path, "apt-get", "micromamba", *programs)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    toolchain.install()
    assert (tmp_path / "log").read_text().splitlines() == expected
