"""Creates the virtual environment that `make` works in, or says what this Python lacks for that."""

import importlib.util
import os
import shutil
import subprocess
import sys
import venv


def main(folder):
    version = ".".join(map(str, sys.version_info[:2]))
    if not (3, 10) <= sys.version_info[:2] <= (3, 13):
        sys.exit(f"warpweave needs Python 3.10 to 3.13, not {version}. Name another one: make PYTHON=python3.12")
    if os.path.exists(os.path.join(folder, "bin", "pip")):
        return
    # Debian and Ubuntu package these two apart from Python.
    if importlib.util.find_spec("ensurepip") is None:
        command = ["apt-get", "install", "-y", f"python{version}-venv", f"python{version}-dev"]
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            sys.exit(f"This Python cannot create a virtual environment. Run: sudo {' '.join(command)}")
        subprocess.run(["apt-get", "update"], check=False)
        subprocess.run(command, check=True)
    venv.create(folder, with_pip=True, symlinks=True)


if __name__ == "__main__":
    main(sys.argv[1])
