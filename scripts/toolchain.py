"""Finds the C++ compiler and the MLIR that the extension is built with, or installs them.

    python3 scripts/toolchain.py            prints what a build would use, or the command that installs it
    python3 scripts/toolchain.py --install  runs that command if anything is missing

setup.py imports this file, so it uses the standard library only.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Most preferred first.
MLIR_VERSIONS = (22, 21)
SYSTEM_PREFIXES = (
    *(f"/usr/lib/llvm-{version}" for version in MLIR_VERSIONS),
    *(f"/usr/lib64/llvm{version}" for version in MLIR_VERSIONS),
    "/usr/local",
    "/usr",
)


class MissingToolchain(Exception):
    pass


class Toolchain(NamedTuple):
    # The folder of MLIRConfig.cmake.
    mlir_dir: Path
    # None leaves the choice to CMake, which reads CC and CXX.
    compilers: tuple[Path, Path] | None

    def cmake_arguments(self) -> list[str]:
        arguments = [f"-DMLIR_DIR={self.mlir_dir}", f"-DCMAKE_PREFIX_PATH={self.mlir_dir.parents[2]}"]
        if self.compilers:
            arguments += [f"-DCMAKE_C_COMPILER={self.compilers[0]}", f"-DCMAKE_CXX_COMPILER={self.compilers[1]}"]
            # By the time the extension loads, Triton has brought in the system's C++ library, which may be older.
            arguments.append("-DCMAKE_MODULE_LINKER_FLAGS=-static-libstdc++ -static-libgcc")
        return arguments


def find() -> Toolchain:
    """Raises MissingToolchain, whose message has the command to run."""
    mlir_dir = _find_mlir()
    compilers = _bundled_compilers(mlir_dir.parents[2]) if mlir_dir else None
    missing = []
    if mlir_dir is None:
        missing.append("MLIR 22 or 21 with its headers and mlir-tblgen")
    if not (compilers or os.environ.get("CXX") or any(map(shutil.which, ("c++", "g++", "clang++")))):
        missing.append("a C++17 compiler")
    if mlir_dir is None or missing:
        raise MissingToolchain(_advice(missing))
    return Toolchain(mlir_dir, compilers)


def conda_prefix() -> Path:
    """Outside the checkout, so that `pip install` of a git URL finds it too."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpweave" / "toolchain"


def _find_mlir() -> Path | None:
    if chosen := os.environ.get("MLIR_DIR"):
        if not _is_usable(Path(chosen).resolve()):
            sys.exit(
                f"MLIR_DIR={chosen} is not the lib/cmake/mlir folder of an MLIR 22 or 21 with mlir-tblgen. "
                "Correct it, or unset it to let the build search."
            )
        return Path(chosen).resolve()
    return next(filter(_is_usable, _candidates()), None)


def _candidates() -> Iterator[Path]:
    for prefix in filter(None, (conda_prefix(), *SYSTEM_PREFIXES, os.environ.get("CONDA_PREFIX"))):
        for lib in ("lib", "lib64"):
            yield Path(prefix, lib, "cmake", "mlir")


def _is_usable(mlir_dir: Path) -> bool:
    try:
        version = re.search(r'PACKAGE_VERSION "(\d+)', (mlir_dir.parent / "llvm/LLVMConfigVersion.cmake").read_text())
        needed = (mlir_dir / "MLIRConfig.cmake", mlir_dir.parents[2] / "bin/mlir-tblgen")
    except (OSError, IndexError):
        return False
    return version is not None and int(version[1]) in MLIR_VERSIONS and all(path.exists() for path in needed)


def _bundled_compilers(prefix: Path) -> tuple[Path, Path] | None:
    """conda-forge's MLIR needs a newer C++ library than many systems have, so its own compiler comes first."""
    compilers = (prefix / "bin/gcc", prefix / "bin/g++")
    usable = (prefix / "conda-meta").is_dir() and all(path.exists() for path in compilers)
    return compilers if usable and not os.environ.get("CXX") else None


def _apt_commands() -> list[list[str]]:
    """Empty unless the distribution has MLIR."""
    for version in MLIR_VERSIONS if shutil.which("apt-cache") else ():
        packages = [f"libmlir-{version}-dev", f"mlir-{version}-tools", f"llvm-{version}-dev"]
        known = subprocess.run(["apt-cache", "show", packages[0]], capture_output=True, check=False)
        if known.returncode == 0 and known.stdout:
            packages += ["g++", "zlib1g-dev", "libzstd-dev"]
            if not Path(sysconfig.get_path("include"), "Python.h").exists():
                packages.append(f"python{sysconfig.get_python_version()}-dev")
            return [["apt-get", "install", "-y", "--no-install-recommends", *packages]]
    return []


def _conda_program() -> str | None:
    return next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)


def _conda_command() -> list[str]:
    place = ["-y", "-p", str(conda_prefix()), "--override-channels", "-c", "conda-forge"]
    mlir = f"mlir>={min(MLIR_VERSIONS)},<{max(MLIR_VERSIONS) + 1}"
    return [_conda_program() or "micromamba", "create", *place, mlir, "gxx=14", "zlib", "zstd"]


def _advice(missing: list[str]) -> str:
    lines = [f"warpweave cannot be built: it needs {' and '.join(missing)}."]
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    for command in _apt_commands():
        lines += ["From the distribution:", f"    {shlex.join(sudo + command)}"]
    first = "" if _conda_program() else ", after installing micromamba (https://mamba.readthedocs.io)"
    lines += [f"From conda-forge, with no need for root{first}:", f"    {shlex.join(_conda_command())}"]
    return "\n".join([*lines, "For an MLIR that is installed elsewhere, set MLIR_DIR to its lib/cmake/mlir folder."])


def install() -> None:
    """Takes the distribution's packages as root, and conda-forge's otherwise. Never asks for more rights."""
    if os.geteuid() == 0 and shutil.which("apt-get"):
        _run(["apt-get", "update"])
        commands = _apt_commands()
        if commands and all(map(_run, commands)):
            return
    if _conda_program():
        _run(_conda_command())


def _run(command: list[str]) -> bool:
    print("+", shlex.join(command), flush=True)
    return subprocess.run(command, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"}, check=False).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description="Finds or installs the toolchain that builds warpweave.")
    parser.add_argument("--install", action="store_true", help="install what is missing")
    if parser.parse_args().install:
        try:
            find()
        except MissingToolchain:
            install()
    try:
        print(f"MLIR: {find().mlir_dir}")
    except MissingToolchain as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
