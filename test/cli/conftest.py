import os
import subprocess
import sys

import pytest

from warpweave._cli import main


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, which saves importing Triton each time."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run


@pytest.fixture
def python(tmp_path):
    """Runs a new Python in `tmp_path`. Keywords are environment variables; warpweave's own start unset."""

    def run(*arguments, stdin="", **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WARPWEAVE")}
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            input=stdin,
            cwd=tmp_path,
            env={**environment, **variables},
            capture_output=True,
            text=True,
            check=False,
        )

    return run
