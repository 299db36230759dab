"""Builds the extension with CMake. Everything else about the package is in pyproject.toml."""

import hashlib
import os
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
toolchain = runpy.run_path(str(ROOT / "scripts" / "toolchain.py"))


class CMakeBuild(build_ext):
    def run(self):
        super().run()
        if self.editable_mode:  # setuptools leaves data files, and so warpweave.pth, out of editable wheels.
            self.run_command("install_data")

    def build_extension(self, extension):
        try:
            import pybind11

            chosen = [*toolchain["find"]().cmake_arguments(), *shlex.split(os.environ.get("CMAKE_ARGS", ""))]
        except ImportError:
            sys.exit(f"warpweave cannot be built without pybind11. Run: {sys.executable} -m pip install pybind11")
        except toolchain["MissingToolchain"] as error:
            sys.exit(str(error))
        cmake = shutil.which("cmake")
        if cmake is None:
            sys.exit(f"warpweave cannot be built without CMake. Run: {sys.executable} -m pip install cmake ninja")
        ninja = shutil.which("ninja")
        folder = self.cmake_folder([*chosen, os.environ.get("CXX", ""), "ninja" if ninja else "make"])
        arguments = [
            *(["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}"] if ninja else []),
            "-DCMAKE_BUILD_TYPE=Release",
            # A warning that only the user's compiler gives must not stop an install.
            f"-DWARPWEAVE_WERROR={os.environ.get('WARPWEAVE_WERROR', 'OFF')}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            f"-DWARPWEAVE_OUTPUT_DIR={folder / 'out'}",
            *chosen,
        ]
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        self.call([cmake, "-S", ROOT, "-B", folder, *arguments])
        self.call([cmake, "--build", folder, "--target", "_C", "--parallel", jobs])
        destination = Path(self.get_ext_fullpath(extension.name))
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / "out" / destination.name, destination)

    @staticmethod
    def cmake_folder(choices):
        """One per Python and toolchain, since CMake cannot change those in a configured folder."""
        digest = hashlib.sha256(repr([str(ROOT), sys.base_prefix, *choices]).encode()).hexdigest()[:8]
        return ROOT / "build" / f"cmake-{sysconfig.get_python_version()}-{digest}"

    @staticmethod
    def call(command):
        if subprocess.run(command, check=False).returncode:
            sys.exit(f"warpweave's build failed in: {shlex.join(map(str, command))}")


setup(
    ext_modules=[Extension("warpweave._C", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
    # A wheel's `platlib` lies beside its `data`, and goes to site-packages.
    data_files=[("../platlib", ["python/warpweave.pth"])],
)
